"""Batch scoring into a file."""

import csv
import io

import polars as pl
import pytest

from tests.conftest import SECOND_DATABASE
from tests.support.harness import fresh, ok, refused
from tests.support.planted import line_rows


# A database stores either format as the same kind of chunks.
@pytest.mark.parametrize(("kind", "database"), [("csv", "sqlite"), ("parquet", SECOND_DATABASE)])
def test_a_large_table_keeps_its_order_and_ids(shared_server, kind, database):
    api = shared_server(database).client
    api.train("linear", model := fresh(), rows=line_rows(), target="y")
    frame = pl.select(x=pl.int_range(400_000)).with_columns(id=pl.col("x").cast(str).str.zfill(90))
    result = api.run(
        model,
        "score",
        dataset=api.upload(frame.write_csv().encode())["id"],
        keep=["ID"],
        format=kind,
    )
    content = api.get(result["url"]).content
    scored = (
        pl.read_csv(content, schema_overrides={"id": pl.String})
        if kind == "csv"
        else pl.read_parquet(content)
    )
    assert (scored.columns, len(content)) == (["id", "prediction"], result["bytes"])
    assert scored["id"].equals(frame["id"])
    assert (scored["prediction"] - (3 * frame["x"] + 0.25)).abs().max() < 1e-6

    job = result["url"].removesuffix("/output")
    ok(api.delete(job), 204)
    refused(api.get(result["url"]), 404, "job_not_found")


def test_text_in_a_csv_cannot_run_as_a_formula(client):
    rows = [{"x": x, "y": "=1+1" if x < 5 else "@cmd"} for x in range(10)]
    client.train("logistic", model := fresh(), rows=rows, target="y")
    notes = ["=HYPERLINK(1)", "+SUM(A1)", "-2+3", "-5", "plain"]
    result = client.run(
        model, "score", rows=[{"x": 0, "=note": note} for note in notes], keep=["=note"]
    )
    header, *lines = csv.reader(io.StringIO(client.get(result["url"]).text))
    assert header == ["'=note", "prediction", "probability_=1+1", "probability_@cmd"]
    assert [line[0] for line in lines] == ["'=HYPERLINK(1)", "'+SUM(A1)", "'-2+3", "-5", "plain"]
    assert lines[0][1] == "'=1+1"


def test_faults_are_named(client):
    client.train("linear", model := fresh(), rows=line_rows(), target="y")
    path = f"/v1/models/{model}/score?wait=60"
    refused(client.post(path, json={"rows": [{"z": 1}]}), 422, "missing_feature", "'x'")
    refused(
        client.post(path, json={"rows": [{"x": 1}], "keep": ["id"]}), 422, "unknown_column", "'id'"
    )
    job = ok(client.post(path, json={"rows": [{"x": 1}] * 1_500 + [{"x": "much"}]}))
    assert "Row 1501, column 'x'" in job["error"]["detail"]
    refused(client.get(f"/v1/jobs/{job['id']}/output"), 404, "no_output")


def scored_lines(client, model, content, **options):
    body = {"dataset": client.upload(content)["id"], **options}
    result = client.run(model, "score", **body)
    return [line.split(",") for line in client.get(result["url"]).text.splitlines()[1:]], result


def test_a_file_that_proves_no_decimal_mark_is_read_as_the_training_file_was(client):
    lines = [f"{i}.{i:03},50;{i * 1001}" for i in range(1, 60)]
    dataset = client.upload("\n".join(["amount;y", *lines]).encode())["id"]
    client.train("linear", model := fresh(), dataset=dataset, target="y")
    lines, _ = scored_lines(client, model, b"ref;amount\na;1.234\nb;2.500\nc;900\n")
    assert [float(x) for (x,) in lines] == pytest.approx([1234, 2500, 900], rel=0.05)


def test_codes_that_look_like_decimals_keep_their_spelling(client):
    worth = {"1.1": 10, "1.10": 50, "2.0": 70, "2.50": 90, "beta": 0}
    rows = [{"code": code, "y": y} for code, y in worth.items()] * 20
    client.train("linear", model := fresh(), rows=rows, target="y")
    content = b"code,n\n1.10,a\n,\n1.1,b\n2.50,c\n"
    lines, result = scored_lines(client, model, content, keep=["code"])
    assert [(code, round(float(y))) for code, y in lines] == [
        ("1.10", 50),
        ("1.1", 10),
        ("2.50", 90),
    ]
    assert result["warnings"] == ["1 empty row(s) were skipped."]
    answer = client.predict(model, [{"code": 2.5}, {"code": 2}])
    assert answer["predictions"] == pytest.approx([90, 70], abs=0.5)
