"""The command line, as a real process against a real service."""

import json
import os
import subprocess
import sys

import polars as pl
import pytest

from tests.support.harness import FITSERVE, PENGUINS, free_port, fresh, ok


@pytest.fixture
def fitserve(shared_server):
    server = shared_server("sqlite")

    def run(*arguments, code=0, **settings):
        own = {
            f"FITSERVE_{name.upper()}": value
            for name, value in ({"url": server.url} | settings).items()
        }
        command = [FITSERVE, *map(str, arguments)]
        done = subprocess.run(
            command, env=server.environment() | own, capture_output=True, text=True
        )
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return (
            done.stderr
            if code
            else json.loads(done.stdout)
            if "--json" in arguments
            else done.stdout
        )

    return run


def test_from_a_file_to_predictions(fitserve, client, tmp_path):
    printed = fitserve(
        "train", model := fresh(), PENGUINS, "--target", "species", "--family", "logistic"
    )
    assert all(
        word in printed
        for word in ("version 1 is live", "accuracy", "baseline", "Verdict: good fit")
    )
    second = fitserve(
        "train",
        model,
        PENGUINS,
        "--target",
        "species",
        "--param",
        "max_depth=2",
        "--no-diagnose",
        "--json",
    )
    assert (second["version"], second["live"]) == (2, False)
    assert fitserve("promote", model, 2) == "live is now version 2.\n"
    assert [x["params"].get("max_depth") for x in fitserve("models", model, "--json")] == [2, None]
    assert fitserve("rollback", model, "--json")["version"] == 1

    before = ok(client.get("/v1/datasets"))
    fitserve("predict", model, PENGUINS, output := tmp_path / "out.parquet", "--keep", "species")
    scored = pl.read_parquet(output)
    assert (scored["species"] == scored["prediction"]).mean() > 0.98
    assert fitserve("predict", model, PENGUINS).splitlines()[1].startswith("Adelie,")
    assert fitserve("evaluate", model, PENGUINS, "--json")["rows"] == 344
    assert ok(client.get("/v1/datasets")) == before
    assert fitserve("jobs", "--json")[0]["kind"] == "evaluate"


def test_exit_codes(fitserve):
    assert "Did you mean 'species'" in fitserve(
        "train", "m", PENGUINS, "--target", "specie", code=1
    )
    assert "NAME=VALUE" in fitserve("train", "m", PENGUINS, "--param", "deep", code=2)
    assert "fitserve serve" in fitserve("models", url=f"http://127.0.0.1:{free_port()}", code=3)
    key = fitserve("keys", "create", "train", "--json")
    fitserve("models", key=key["key"])
    assert "role admin" in fitserve("keys", key=key["key"], code=4)
    fitserve("keys", "revoke", key["id"])
    fitserve("models", key=key["key"], code=4)


def test_completion_and_a_light_start():
    asked = {"_FITSERVE_COMPLETE": "complete_bash", "COMP_WORDS": "fitserve re", "COMP_CWORD": "1"}
    assert set(subprocess.check_output([FITSERVE], env=os.environ | asked, text=True).split()) == {
        "recommend",
        "reapply",
        "removals",
        "restore",
    }
    imported = subprocess.check_output(
        [sys.executable, "-c", "import sys, app.cli.main; print(*sys.modules)"], text=True
    )
    assert not {"httpx", "numpy", "pydantic", "sqlalchemy"} & set(imported.split())


def test_slips_are_named(fitserve, tmp_path):
    (file := tmp_path / "rows.csv").write_text("x,y\n1,2\n")
    assert "overwrite" in fitserve("predict", "m", file, file, code=2)
    assert "folder" in fitserve("predict", "m", file, tmp_path / "absent/out.csv", code=2)
    assert "logistic" in fitserve("train", "m", file, "--family", "lineer", code=1)
