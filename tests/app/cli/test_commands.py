"""The command line, against a real service. The manual's test runs it as a process."""

import json
import logging
import os
import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from app.cli.main import cli
from tests.support.harness import FITSERVE, PENGUINS, eventually, free_port, fresh, ok, to_csv
from tests.support.planted import film_rows, line_rows, rating_rows


@pytest.fixture
def fitserve(shared_server, monkeypatch):
    server = shared_server("sqlite")
    monkeypatch.setattr(logging.getLogger("fitserve.client"), "handlers", [])

    def run(*arguments, code=0, **settings):
        own = {
            f"FITSERVE_{name.upper()}": value
            for name, value in ({"url": server.url} | settings).items()
        }
        environment = server.environment() | own
        done = CliRunner().invoke(
            cli, list(map(str, arguments)), env=environment, catch_exceptions=False
        )
        assert done.exit_code == code, done.stderr
        if code:
            return done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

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


def test_the_verdict_says_why_its_figures_are_not_the_tables(fitserve):
    options = "--target", "species", "--family", "logistic", "--diagnose"
    table, verdict = fitserve("train", model := fresh(), PENGUINS, *options).split("Verdict:")
    _, source, figures, baselines, *_ = verdict.splitlines()
    assert "log_loss" in table
    assert figures.startswith("The log loss is")
    assert "means of 4 new fits" in source
    assert "differ from the table's" in source
    assert "best model tried" in baselines
    alone = fitserve("diagnose", model)
    assert "means of 4 new fits" in alone
    assert "table" not in alone


def test_performance_counts_outcomes_that_match_no_prediction(fitserve, client, tmp_path):
    rows = [x | {"id": f"o{i}"} for i, x in enumerate(line_rows(40))]
    client.train("linear", model := fresh(), rows=rows, target="y", features=["x"])
    fitserve("log", "on", model, "--key", "id")
    (file := tmp_path / "outcomes.csv").write_bytes(to_csv(rows))
    client.predict(model, rows[:10])
    fitserve("outcomes", model, file)
    eventually(lambda: "30 outcome(s) match no prediction" in fitserve("performance", model))
    client.predict(model, rows[10:])
    eventually(lambda: "on 40 outcomes" in fitserve("performance", model))
    assert "outcome(s)" not in fitserve("performance", model)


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


def test_a_predict_key_gets_the_file_that_a_scoring_job_writes(fitserve, client, tmp_path):
    rows = [
        {"id": f"00{i}", "fee": i / 4, "day": f"2024-{i % 12 + 1:02}-{i % 28 + 1:02}"}
        | {"phone": ["Yes", "No", "No line"][i % 3], "y": "=1+1" if i % 3 else "b"}
        for i in range(60)
    ]
    client.train(
        "logistic", model := fresh(), rows=rows, target="y", features=["fee", "day", "phone"]
    )
    # Here `phone` looks like a yes or no, and only the last row tells the order of the dates.
    lines = ["Export of March", "ID;Fee;Day;Phone", "007;1,5;02/03/2024;Yes", "008;;13/03/2024;No"]
    (file := tmp_path / "rows.csv").write_text("\r\n".join(lines), "utf-16")
    key = client.new_key("predict", models=[model])["key"]
    by_job, by_key = (
        fitserve("predict", model, file, "--keep", "ID", **x) for x in ({}, {"key": key})
    )
    assert by_key == by_job
    assert by_key.splitlines()[1].startswith("007,b,")
    assert by_key.splitlines()[2].startswith("008,'=1+1,")
    written = fitserve("predict", model, file, out := tmp_path / "out.parquet", "--json", key=key)
    assert pl.read_parquet(out).columns == written["columns"]
    for slip, mention in ((["--keep", "IDs"], "'ID'"), (["--read", "headr=true"], "headr")):
        assert mention in fitserve("predict", model, file, *slip, key=key, code=1)


def test_a_models_second_month(fitserve, tmp_path):
    model, rows = fresh(), [x | {"order_id": f"o{i}"} for i, x in enumerate(line_rows(150))]
    (first := tmp_path / "first.csv").write_bytes(to_csv(rows[::2]))
    (second := tmp_path / "second.csv").write_bytes(to_csv(rows[1::2]))
    for family in ("tree", "linear"):
        fitserve("train", model, first, "--target", "y", "--family", family, "--no-diagnose")
    assert "Version 2 is better" in fitserve("compare", model, second, "live", 2)
    fitserve("log", "on", model, "--key", "order_id")
    assert "version 2 as its shadow" in fitserve("promote", model, 2, "--shadow")
    fitserve("predict", model, second, key=fitserve("keys", "create", "predict").strip())
    assert fitserve("outcomes", model, second) == "75 outcomes are stored.\n"
    assert "on 75 outcomes" in fitserve("performance", model, "--by", "x")
    assert "75 rows" in fitserve("drift", model)
    assert fitserve("alerts", model, "--resolved") == "There are none.\n"
    logged = fitserve("log", "dataset", model).strip()
    assert fitserve("upload", first, "--append-to", logged, "--json")["rows"] == 150
    fitserve("log", "off", model)
    assert "version 2 as its canary" in fitserve("promote", model, 2, "--canary", 0.1)
    assert "does not lead to version 2" in fitserve("rollback", model, "--to", 2, code=1)

    assert "-02-29" in fitserve("schedule", "set", model, "0 0 29 2 *", "--dataset", model)
    assert fitserve("schedule", "show", model, "--json")["dataset"] == model
    fitserve("schedule", "accept", model, code=1)
    fitserve("schedule", "delete", model)
    fitserve("export", model, exported := tmp_path / "export", "--version", 2)
    assert fitserve("import", model, exported) == f"It is version 3 of {model}.\n"
    fitserve("delete", model, code=1)
    fitserve("delete", model, "--version", 3, "--yes")
    assert len(fitserve("models", model, "--json")) == 2
    fitserve("datasets", "delete", logged)
    assert fitserve("datasets", "--search", logged, "--json") == []


def test_a_recommender(fitserve, tmp_path):
    model, files = fresh(), {}
    events = [{"user": (user := fresh()), "item": "f1", "rating": 5}]
    catalog = [{"item": "f2", "title": "Renamed"}]
    for name, rows in {"r": rating_rows(), "f": film_rows(), "e": events, "c": catalog}.items():
        (files.setdefault(name, tmp_path / f"{name}.csv")).write_bytes(to_csv(rows))
    fields = ["--set", "rating=rating", "--set", "refit=false", "--param", "iterations=2"]
    fitserve(
        "train", model, files["r"], "--family", "collaborative", "--items", files["f"], *fields
    )
    assert fitserve("feedback", model, files["e"], "--json")["accepted"] == 1
    fitserve("catalog", model, files["c"])
    fitserve("rules", "set", model, "home", '{"pins": [{"item": "f2", "position": 1}]}')
    assert "home" in fitserve("rules", "list", model)
    listed = fitserve("recommend", model, user, "--rules", "home", "--field", "title", "--json")
    assert (listed["source"], listed["items"][0]["attributes"]) == (
        "personal",
        {"title": "Renamed"},
    )
    assert fitserve("recommend", model, "--similar", "f1", "--json")["source"] == "similar"
    fitserve("lists", model, out := tmp_path / "lists.csv", "-n", 1, "--rules", "home")
    assert user in pl.read_csv(out)["user"]
    fitserve("rules", "delete", model, "home")
    assert json.loads(fitserve("erase", model, user))["feedback_deleted"] == 1
