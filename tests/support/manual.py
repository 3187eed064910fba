"""The manual's code blocks, and a reader who runs them."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.harness import FITSERVE, ROOT, Server

TUTORIALS = ROOT / "docs" / "tutorials"
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


def all_blocks(page):
    """Pairs of a language and a block's text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M)


def blocks(page, language):
    return [text for found, text in all_blocks(page) if found == language]


@contextmanager
def fresh_clone(folder):
    """A service as `make run` starts it, in a folder that has only the examples and `.venv`."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / ".venv").symlink_to(Path(FITSERVE).parent.parent)
    with Server(folder, admin_key=None) as server:
        yield server


def run_script(server, script, language="sh"):
    """Run it as a reader would in a second terminal, and return all that they would see."""
    interpreter = {"sh": ["bash", "-ec"], "python": [".venv/bin/python", "-uc"]}[language]
    run = subprocess.run(
        [*interpreter, script.replace("localhost:8000", f"127.0.0.1:{server.port}")],
        cwd=server.folder,
        env=server.environment() | {"FITSERVE_URL": server.url, "PATH": _path_without_venv()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert run.returncode == 0, run.stdout
    assert not re.search(r'"about:blank"|"state":"(?!succeeded)', run.stdout), run.stdout
    return run.stdout


def _path_without_venv():
    """A page must itself tell the reader how to get the `fitserve` command."""
    return os.pathsep.join(x for x in os.get_exec_path() if Path(x) != Path(FITSERVE).parent)
