"""Seeded Schemathesis over the whole OpenAPI document, with real models for it to reach."""

import subprocess
import sys
from pathlib import Path

from tests.support.harness import ADMIN_KEY, Server, ok
from tests.support.planted import FEATURES, mixed_rows
from tests.support.shop import Shop

CONFIGURATION = """
generation.max-examples = 4

[parameters]
"path.model" = "table"
"path.alias" = "live"

# Another family's routes share their code and their schemas with this model's, and refuse it.
[[operations]]
include-path-regex = "^/v1/(?!models/|logistic/)[a-z]+/[{{]model[}}]/(predict|evaluate)$"
generation.max-examples = 1

[[operations]]
include-tag = "recommendations"
parameters = {{ "path.model" = "films" }}

[[operations]]
include-method = "DELETE"
include-tag = "models"
parameters = {{ "path.model" = "spare" }}

[[operations]]
include-tag = "datasets"
parameters = {{ "path.id" = "{dataset}" }}

[[operations]]
include-tag = "jobs"
parameters = {{ "path.id" = "{job}" }}
"""


def test_no_request_gets_a_5xx_or_an_answer_outside_the_schema(tmp_path):
    # Jobs that the fuzzer submits time out at once, so that it never waits for one.
    with Server(tmp_path) as server:
        api = server.client
        api.train("linear", "spare", rows=mixed_rows(), target="amount")
        version = api.train(
            "logistic", "table", rows=mixed_rows(), target="label", features=FEATURES
        )
        Shop(api, "films").train()
        server.settings["job_timeout_seconds"] = 0.01
        server.restart()
        # The first request builds the document, and Schemathesis would wait only 10 s for it.
        operations = sum(map(len, ok(api.get("/openapi.json"))["paths"].values()))
        (tmp_path / "schemathesis.toml").write_text(CONFIGURATION.format(**version))
        checks = "not_a_server_error,status_code_conformance,"
        checks += "content_type_conformance,response_schema_conformance"
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
        ]
        command += [
            "--checks",
            checks,
            "--phases",
            "fuzzing",
            "--seed",
            "1",
        ]
        command += [
            "--header",
            f"Authorization: Bearer {ADMIN_KEY}",
            "--suppress-health-check",
            "all",
        ]
        run = subprocess.run(
            [*command, "--no-shrink"], cwd=tmp_path, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout[-8_000:]
        assert f"Tested: {operations}" in run.stdout, run.stdout[-3_000:]
        assert not server.errors()
