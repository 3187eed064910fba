"""The project as it is installed, started and described."""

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
from openapi_spec_validator import validate

from models.errors import InputError
from models.parsing import decode_json
from tests.harness import ADMIN_KEY, ROOT, Server, fresh, ok, refused
from tests.planted import line_rows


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
    # The libraries are borrowed. A path in a .pth file does not bring in the editable checkout.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    for name in ("app", "models", "migrations"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s own module')")
    with Server(tmp_path, command=command_in(tmp_path / "env")) as server:
        assert server.client.get("/console/vendor/preact.js").status_code == 200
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


def test_a_family_without_its_library_is_refused_or_fails_once(tmp_path):
    absent = ("tensorflow", "keras", "xgboost", "sklearn", "scikit_learn", "implicit", "optuna")
    command = without_libraries(tmp_path / "env", *absent)
    body = {"rows": line_rows(), "target": "y"}
    with Server(tmp_path, None, "--no-worker", command=command) as server:
        refused(server.client.submit("neural", "m", **body), 409, "library_missing", "tensorflow")
        assert ok(server.client.get("/v1/jobs"))["items"] == []
    with Server(tmp_path, command=command) as server:
        server.client.train("tree", "m", **body)
        needed = {"neural": "tensorflow", "xgboost": "xgboost", "linear": "sklearn"}
        for family, library in needed.items():
            error = ok(server.client.submit(family, "m", wait=60, **body))["error"]
            assert (error["code"], library in error["detail"]) == ("library_missing", True)
        assert server.log.read_text().count('"job failed"') == 3
        assert not server.errors()


def test_a_library_that_crashes_on_import_fails_the_job_once(tmp_path):
    command = without_libraries(tmp_path / "env", "keras")
    (packages,) = (tmp_path / "env").glob("lib/python*/site-packages")
    (packages / "keras.py").write_text(
        "import os; print('importing keras', flush=True); os.abort()"
    )
    with Server(tmp_path, command=command) as server:
        server.client.train("tree", "m", rows=line_rows(), target="y")
        job = ok(server.client.submit("neural", "m", wait=60, rows=line_rows(), target="y"))
        assert (job["error"]["code"], "load" in job["error"]["detail"]) == ("crashed", True)
        assert server.log.read_text().count("importing keras") == 1


@pytest.mark.skipif(platform.system() != "Linux", reason="other systems spawn some processes")
def test_no_process_forks_with_a_second_thread_alive(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONWARNINGS", "default::DeprecationWarning")
    with Server(tmp_path) as server:
        for family in ("xgboost", "neural"):
            server.client.train(family, family, rows=line_rows(), target="y")
        serve = psutil.Process(server.process.pid)
        forking = [serve, *(x for child in serve.children() for x in child.children())]
        assert [process.num_threads() for process in forking] == [1, 1, 1]
    assert "DeprecationWarning" not in server.log.read_text()


def test_json_is_read_up_to_its_limit_of_nesting():
    def nested(levels):
        return b'{"a": "[[\\"[", "b": ' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}"

    assert decode_json(nested(128))["a"] == '[["['
    assert decode_json(b'["' + b"[" * 500 + b'"]') == ["[" * 500]
    with pytest.raises(InputError, match="128 levels"):
        decode_json(nested(129))


def test_whatever_the_source_imports_is_installed_with_it():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = project["dependencies"] + project["optional-dependencies"]["dask"]
    declared = {re.match(r"[\w-]+", entry)[0] for entry in required}
    own, imported = {"app", "models", "migrations"}, set()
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


def test_openapi_is_valid_and_typed(client):
    document = ok(client.get("/openapi.json"))
    validate(document)
    operations = [x for methods in document["paths"].values() for x in methods.values()]
    assert len({x["operationId"] for x in operations}) == len(operations)
    for operation in operations:
        for status, response in operation["responses"].items():
            schemas = [x["schema"] for x in response.get("content", {}).values()]
            assert status == "204" or (schemas and all(schemas)), operation["operationId"]
    params = document["components"]["schemas"]["XgboostParams"]
    assert params["additionalProperties"] is False
    assert "max_depth" in params["properties"]


def test_the_reference_page_needs_no_other_host(client, connect):
    anonymous = connect(client.base_url, None)
    links = re.findall(r'(?:src|href)="([^"]+)"', anonymous.get("/docs").text)
    assert len(links) >= 2
    assert all(x.startswith("/") and anonymous.get(x).status_code == 200 for x in links)


def test_any_wrong_request_gets_a_problem_document(api):
    refused(api.get("/v1/nothing"), 404, "not_found")
    refused(api.get("/v1/models/m/predict"), 405, "method_not_allowed")
    refused(api.get("/v1/models/a%00b"), 422, "invalid_request", "model")
    refused(api.get("/v1/models/m/versions?cursor=fffffffffff"), 404, "model_not_found")
    for body in (b"{", b"\xff", b'{"rows": [{"a": NaN}]}', b"[" * 99_999, b'{"target": "\\ud800"}'):
        refused(api.post("/v1/linear/m/train", content=body), 422, "invalid_json")
    rows = [{"a\0": "x\0y"[: i % 3 + 1], "y": i} for i in range(9)]
    assert api.train("linear", fresh(), rows=rows, target="y")["inputs"][0]["name"] == "a\0"


@pytest.mark.skipif(platform.system() != "Linux", reason="reads a process's memory map")
def test_the_api_process_loads_no_training_library(shared_server):
    server = shared_server("sqlite")
    server.client.train("xgboost", model := fresh(), rows=line_rows(), target="y")
    server.client.predict(model, [{"x": 1}])
    (api,) = server.api_processes()
    mapped = " ".join(region.path for region in api.memory_maps())
    assert f"{os.sep}numpy{os.sep}" in mapped
    assert not re.search("xgboost|sklearn|tensorflow", mapped)


TYPESCRIPT = """
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

const [baseUrl, key] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });
const path = { model: "typed" };
const job = await client.POST("/v1/linear/{model}/train", {
  params: { path, query: { wait: 60 } },
  body: { rows: [{ x: 1, y: 300 }, { x: 2, y: 500 }], target: "y", params: { degree: 1 } },
});
const version: number | undefined = job.data?.result?.version;
const answer = await client.POST("/v1/linear/{model}/predict", {
  params: { path },
  body: { rows: [{ x: 1.2 }] },
});
const predictions = answer.data as Exclude<typeof answer.data, string>;
console.log(version, predictions?.predictions[0].toFixed(0));
// @ts-expect-error: the types know that `linear` has no such param.
const wrong: components["schemas"]["LinearParams"] = { depth: 1 };
"""


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js: install npm")
def test_a_generated_typescript_client_trains_and_predicts(client, tmp_path):
    def run(command):
        done = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "openapi.json").write_bytes(client.get("/openapi.json").content)
    (tmp_path / "main.ts").write_text(TYPESCRIPT)
    run(
        "npm install --ignore-scripts --no-audit openapi-typescript@7.13 openapi-fetch@0.17 "
        # The generator calls the compiler API of TypeScript 5. The latest one checks the result.
        "typescript@5 compiler@npm:typescript@7 @types/node@26"
    )
    run("npx openapi-typescript openapi.json --default-non-nullable false -o schema.ts")
    run(
        "node node_modules/compiler/bin/tsc --strict --module nodenext --target es2025 "
        "--types node --skipLibCheck main.ts"
    )
    assert run(f"node main.js {str(client.base_url).rstrip('/')} {ADMIN_KEY}").split() == [
        "1",
        "340",
    ]
