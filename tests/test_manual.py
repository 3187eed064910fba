"""The manual's examples run as they are written, and its links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from app.settings import Settings
from tests.support.harness import FITSERVE, ROOT, Server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_every_example_runs(tmp_path):
    # The commands of `make` start the service and the tests, as this test does itself.
    examples = [x for page in PAGES for x in blocks(page, "sh") if not x.startswith("make ")]
    assert len(examples) >= 6
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / ".venv").symlink_to(Path(FITSERVE).parent.parent)
    with Server(tmp_path, admin_key=None) as server:
        script = "\n".join(examples).replace("localhost:8000", f"127.0.0.1:{server.port}")
        # Two pages begin with the demo, which is the slowest example.
        assert script.index("\nfitserve demo\n") < script.index(".venv/bin/fitserve demo\n")
        script = script.replace(".venv/bin/fitserve demo\n", "")
        own = {"FITSERVE_URL": server.url, "PATH": f"{Path(FITSERVE).parent}:{os.environ['PATH']}"}
        run = subprocess.run(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env=server.environment() | own,
            capture_output=True,
            text=True,
        )
    assert run.returncode == 0, run.stderr
    assert not re.search(r'"about:blank"|"state":"(?!succeeded)', run.stdout), run.stdout
    shown = json.loads(blocks(PAGES[0], "json")[0])
    answer = json.loads(
        re.search(r'\{"model":"penguins","version":1,"predictions".*?\}', run.stdout)[0]
    )
    answer["probabilities"] = [[round(x, 2) for x in row] for row in answer["probabilities"]]
    assert answer == shown


def test_every_setting_is_documented():
    documented = re.findall(r"^\| `FITSERVE_(\w+)`", (ROOT / "docs/settings.md").read_text(), re.M)
    assert set(documented) == {name.upper() for name in Settings.model_fields} | {"URL", "KEY"}


def test_links_lead_somewhere():
    links = [
        (page, x) for page in PAGES for x in re.findall(r"\]\(((?!http)[^)#]+)", page.read_text())
    ]
    assert len(links) > 15
    assert [link for page, link in links if not (page.parent / link).exists()] == []
