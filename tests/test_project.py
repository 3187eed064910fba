"""The project as it is installed, started and described."""

import os
import platform
import re
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import psutil
import pytest
from openapi_spec_validator import validate

from app.settings import Settings
from tests.harness import ROOT, Server, fresh, ok, refused
from tests.planted import line_rows


def test_the_wheel_serves_from_a_folder_with_clashing_names(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = (tmp_path / "env").glob("lib/python*/site-packages")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(packages)
    # The libraries are borrowed. A path in a .pth file does not bring in the editable checkout.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    script = tmp_path / "env" / "bin" / "fitserve"
    script.write_text(f"#!{script.with_name('python')}\nfrom app.cli.main import cli\ncli()\n")
    script.chmod(0o755)
    for name in ("app", "models", "migrations"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s own module')")
    with Server(tmp_path, command=script) as server:
        server.client.train("linear", "m", rows=line_rows(), target="y")
        assert round(server.client.predict("m", [{"x": 1}])["predictions"][0], 6) == 3.25


def test_the_readme_ends_in_a_prediction(tmp_path):
    commands, shown = re.search(
        r"```sh\n(export KEY.*?)```.*?```json\n(.*?)```", (ROOT / "README.md").read_text(), re.S
    ).groups()
    with Server(tmp_path, admin_key=None) as server:
        commands = commands.replace("localhost:8000", f"127.0.0.1:{server.port}")
        commands = commands.replace(".venv/bin", str(Path(sys.executable).parent))
        printed = subprocess.check_output(
            ["bash", "-ec", commands], cwd=ROOT, env=server.environment(), text=True
        )
    expected = re.search(r'"predictions":\s*\[.*?\]', shown)[0].replace(" ", "")
    assert expected in printed


def test_every_setting_is_documented():
    documented = set(
        re.findall(r"^\| `FITSERVE_(\w+)`", (ROOT / "docs/settings.md").read_text(), re.M)
    )
    assert documented == {name.upper() for name in Settings.model_fields}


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
