"""The project as it is installed and started."""

import ast
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import psutil
import pytest

from tests.support.harness import ROOT, Process, Server, fresh, ok, refused
from tests.support.planted import line_rows


def command_in(environment):
    script = environment / "bin" / "fitserve"
    script.write_text(f"#!{script.with_name('python')}\nfrom app.cli.main import cli\ncli()\n")
    script.chmod(0o755)
    return script


def test_the_wheel_serves_from_a_folder_with_clashing_names(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = (tmp_path / "env").glob("lib/python*/site-packages")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(packages)
    # Compiling the kernels anew would take half a minute. Numba knows a source by its stamp.
    kernels = Path("models", "kernels")
    for file in (packages / kernels).glob("*.py"):
        shutil.copystat(ROOT / kernels / file.name, file)
    shutil.copytree(ROOT / kernels / "__pycache__", packages / kernels / "__pycache__")
    # The libraries are borrowed. A path in a .pth file does not bring in the editable checkout.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    for name in ("app", "models", "migrations"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s own module')")
    with Server(tmp_path, command=command_in(tmp_path / "env")) as server:
        assert server.client.get("/console/console.js").status_code == 200
        assert (packages / "fitserve" / "client.py").exists()
        assert {x.name for x in (packages / "app/console").glob("[!_]*")} == {"static"}
        server.client.train("linear", "m", rows=line_rows(), target="y")
        assert round(server.client.predict("m", [{"x": 1}])["predictions"][0], 6) == 3.25


def without_libraries(folder, *names):
    """A `fitserve` command in an environment that has all of this one's libraries but these."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith(names):
            (packages / entry.name).symlink_to(entry)
    return command_in(folder)


def test_a_family_whose_library_is_absent_or_crashes_is_refused_or_fails_once(tmp_path):
    absent = ("tensorflow", "keras", "xgboost", "sklearn", "scikit_learn", "implicit", "optuna")
    command = without_libraries(tmp_path / "env", *absent)
    (packages,) = (tmp_path / "env").glob("lib/python*/site-packages")
    body = {"rows": line_rows(), "target": "y"}
    with Server(tmp_path, None, "--no-worker", command=command) as server:
        api = server.client
        refused(api.submit("neural", "m", **body), 409, "library_missing", "tensorflow")
        assert ok(api.get("/v1/jobs"))["items"] == []
        with Process(tmp_path, None, "worker", command=command) as worker:
            api.train("tree", "m", **body)
            crashing = packages / "tensorflow.py"
            crashing.write_text("import os; print('importing tensorflow', flush=True); os.abort()")
            error = ok(api.submit("neural", "m", wait=60, **body))["error"]
            assert (error["code"], "load" in error["detail"]) == ("crashed", True)
            assert worker.log.read_text().count("importing tensorflow") == 1
            crashing.unlink()

            before = worker.log.read_text().count('"job failed"')
            needed = {"neural": "tensorflow", "xgboost": "xgboost", "linear": "sklearn"}
            for family, library in needed.items():
                error = ok(api.submit(family, "m", wait=60, **body))["error"]
                assert (error["code"], library in error["detail"]) == ("library_missing", True)
            assert worker.log.read_text().count('"job failed"') == before + 3
            assert not server.errors() + worker.errors()


@pytest.mark.skipif(platform.system() != "Linux", reason="other systems spawn some processes")
def test_no_process_forks_with_a_second_thread_alive(shared_server):
    server = shared_server("sqlite")
    for family in ("xgboost", "neural"):
        server.client.train(family, fresh(), rows=line_rows(), target="y")
    serve = psutil.Process(server.process.pid)
    forking = [serve, *(x for child in serve.children() for x in child.children())]
    # A prediction log that another test has turned on adds a fork server.
    assert len(forking) >= 4
    assert {process.num_threads() for process in forking} == {1}
    assert "DeprecationWarning" not in server.log.read_text()


def test_whatever_the_source_imports_is_installed_with_it():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = project["dependencies"] + project["optional-dependencies"]["dask"]
    declared = {re.match(r"[\w-]+", entry)[0] for entry in required}
    own, imported = {"app", "models", "migrations", "client", "fitserve"}, set()
    for path in (path for folder in own for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported.update(alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.split(".")[0])
    providers = packages_distributions()
    undeclared = [
        module
        for module in imported - own - sys.stdlib_module_names
        if declared.isdisjoint(x.lower().replace("_", "-") for x in providers.get(module, [module]))
    ]
    assert undeclared == []


@pytest.mark.skipif(platform.system() != "Linux", reason="reads a process's memory map")
def test_the_api_process_loads_no_training_library(shared_server):
    server = shared_server("sqlite")
    server.client.train("xgboost", model := fresh(), rows=line_rows(), target="y")
    server.client.predict(model, [{"x": 1}])
    (api,) = server.api_processes()
    mapped = " ".join(region.path for region in api.memory_maps())
    assert f"{os.sep}numpy{os.sep}" in mapped
    assert not re.search("xgboost|sklearn|tensorflow", mapped)
