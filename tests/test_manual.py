"""The manual's examples run as they are written, and its links lead somewhere."""

import json
import re

from app.settings import Settings
from tests.support.harness import ROOT
from tests.support.manual import TUTORIALS, blocks, fresh_clone, needs_curl, run_script

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "examples/README.md"]


@needs_curl
def test_every_example_runs(tmp_path):
    # The walk-throughs have tests of their own.
    pages = [x for x in PAGES if x.parent != TUTORIALS]
    # The commands of `make` start the service and the tests, as this test does itself.
    examples = [x for page in pages for x in blocks(page, "sh") if not x.startswith("make ")]
    assert len(examples) >= 6
    script = "\n".join(examples)
    # Two pages begin with the demo, which is the slowest example.
    assert script.index("\nfitserve demo\n") < script.index(".venv/bin/fitserve demo\n")
    with fresh_clone(tmp_path) as server:
        printed = run_script(server, script.replace(".venv/bin/fitserve demo\n", ""))
    shown = json.loads(blocks(PAGES[0], "json")[0])
    answer = json.loads(
        re.search(r'\{"model":"penguins","version":1,"predictions".*?\}', printed)[0]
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
