"""The OpenAPI document, and a client that is generated from it."""

import re
import shutil
import subprocess

import pytest
from openapi_spec_validator import validate

from tests.support.harness import ADMIN_KEY, NODE_MODULES, ROOT, fresh, ok, refused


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
if (typeof answer.data === "object") console.log(version, answer.data.predictions[0].toFixed(0));

const id = job.data?.id ?? "";
const { data: read } = await client.GET("/v1/jobs/{id}", { params: { path: { id } } });
if (read?.kind === "train") console.log(read.result?.live);
const { data: stored } = await client.GET("/v1/models/{model}/versions/{version}", {
  params: { path: { ...path, version: 1 } },
});
if (stored?.family === "linear") {
  const { params, details, evaluation } = stored;
  console.log(params.degree?.toFixed(0), details.coefficients?.x.toFixed(0));
  console.log(evaluation.residuals?.points.length);
  // @ts-expect-error: only a tree has leaves.
  details.leaves;
}
// @ts-expect-error: the types know that `linear` has no such param.
const wrong: components["schemas"]["LinearParams"] = { depth: 1 };
"""


@pytest.mark.skipif(not NODE_MODULES.exists(), reason="needs the tools that `make lint` installs")
def test_a_generated_typescript_client_trains_and_predicts(client, tmp_path):
    def run(command):
        done = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "openapi.json").write_bytes(client.get("/openapi.json").content)
    (tmp_path / "main.ts").write_text(TYPESCRIPT)
    (tmp_path / "node_modules").symlink_to(NODE_MODULES)
    run("npx openapi-typescript openapi.json --default-non-nullable false -o schema.ts")
    run(
        "node node_modules/compiler/bin/tsc --strict --module nodenext --target es2025 "
        "--types node --skipLibCheck main.ts"
    )
    # The example shop's script is checked here, where the compiler is installed.
    shutil.copy(ROOT / "examples" / "recommendations.js", tmp_path)
    run(
        "node node_modules/compiler/bin/tsc --strict --module nodenext --target es2025 "
        "--allowJs --noEmit recommendations.js"
    )
    printed = run(f"node main.js {str(client.base_url).rstrip('/')} {ADMIN_KEY}")
    assert printed.split() == ["1", "340", "true", "1", "200", "2"]
