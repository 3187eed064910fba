"""The client installed alone, and the example notebook."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support.harness import ADMIN_KEY, ROOT, fresh

UV = Path(sys.executable).with_name("uv")
SCRIPT = """
import importlib.metadata, importlib.util, sys, fitserve

assert not any(map(importlib.util.find_spec, ["app", "models", "migrations"]))
with fitserve.Client() as client:
    rows = [{"x": x, "y": 2 * x} for x in range(9)]
    client.train(sys.argv[1], rows, target="y", family="linear")
    print(round(client.predict(sys.argv[1], [{"x": 4}])[0].prediction))
print(sum(x.size or 0 for each in importlib.metadata.distributions() for x in each.files))
"""


@pytest.mark.parametrize("python", ["3.14", "3.15"])
def test_it_installs_alone_and_light(tmp_path, url, python):
    def run(*command):
        environment = os.environ | {"FITSERVE_URL": url, "FITSERVE_KEY": ADMIN_KEY}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    if run(UV, "venv", "--python", python, "--no-python-downloads", "env").returncode:
        pytest.skip(f"needs Python {python}")
    installed = run(UV, "pip", "install", "--python", "env/bin/python", ROOT / "client")
    assert installed.returncode == 0, installed.stderr
    used = run(tmp_path / "env/bin/python", "-c", SCRIPT, fresh())
    assert used.returncode == 0, used.stderr
    prediction, size = map(int, used.stdout.split())
    assert (prediction, size < 5_000_000) == (8, True)


def test_no_install_asks_an_index_for_a_name_of_ours():
    for folder in (ROOT, ROOT / "client"):
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        wanted = [project["dependencies"], *project.get("optional-dependencies", {}).values()]
        assert not re.search("fitserve", str(wanted), re.I)


def test_the_example_notebook_runs(url, monkeypatch):
    monkeypatch.setenv("FITSERVE_URL", url)
    monkeypatch.setenv("FITSERVE_KEY", ADMIN_KEY)
    notebook = nbformat.read(ROOT / "examples" / "penguins.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": ROOT / "examples"}}).execute()
    outputs = [x for cell in notebook.cells for x in cell.get("outputs", ())]
    shown = "".join(x.get("data", {}).get("text/html", "") for x in outputs)
    assert all(x in shown for x in ("species version 1", "it is right", "probability_Gentoo"))
