"""What every family in the catalog promises."""

from functools import cache

import jsonschema
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from models.catalog import FAMILIES
from models.metrics import find_metric
from tests.conftest import SECOND_DATABASE
from tests.support.harness import eventually, fresh, ok, refused, to_csv
from tests.support.planted import PLANTED

each_family = pytest.mark.parametrize("case", PLANTED, ids=lambda case: case.id)
#: One task of each family, where a second fit is needed.
REPEATED = list({case.family: case for case in PLANTED}.values())


@pytest.fixture(scope="module")
def trained(client):
    versions = {}

    def get(case):
        if case.id not in versions:
            versions[case.id] = client.train(case.family, fresh(), **case.body(client))
        return versions[case.id]

    return get


@pytest.fixture(scope="module")
def other(shared_server):
    """A client of the second database, so that each family trains on both without more fits."""
    return shared_server(SECOND_DATABASE).client


@pytest.fixture(scope="module")
def repeated(client, other, trained):
    """The version that the recorded request gives on the second database."""
    versions = {}

    def get(case):
        if case.id not in versions:
            request = trained(case)["request"]
            if other is not client:
                request = request | {"dataset": None} | case.data(other)
            versions[case.id] = other.train(case.family, fresh(), **request)
        return versions[case.id]

    return get


@pytest.fixture(scope="module")
def evaluated(client):
    """A model's evaluation on rows that it has not seen."""
    return cache(lambda model, rows: client.evaluate(model, rows=rows(seed=1)))


def queries(case):
    return case.rows(seed=1)[:70]


def per_row(answer):
    shared = ("model", "version", "warnings", "classes", "actions")
    return {name: values for name, values in answer.items() if name not in shared}


def test_every_family_and_task_has_planted_data(trained):
    covered = {(case.family, trained(case)["task"]) for case in PLANTED}
    assert covered == {(x.name, task.name) for x in FAMILIES.values() for task in x.tasks}


@each_family
def test_beats_the_baseline(trained, evaluated, case):
    version = trained(case)
    reported, naive = (case.shortfall(version[x]["test"]) for x in ("metrics", "baseline"))
    assert reported < case.share * naive
    result = evaluated(version["model"], case.rows)
    assert case.shortfall(result["metrics"]) < case.share * case.shortfall(result["baseline"])


@pytest.fixture(scope="module")
def conforms(client):
    """Checks a value against a schema of the OpenAPI document, and allows no undeclared key."""

    def closed(schema):
        return (
            schema | {"additionalProperties": False}
            if "title" in schema and "properties" in schema
            else schema
        )

    components = client.get("/openapi.json").json(object_hook=closed)["components"]

    def check(value, name):
        jsonschema.validate(
            value, {"$ref": f"#/components/schemas/{name}", "components": components}
        )

    return check


@each_family
def test_its_version_and_jobs_have_their_declared_types(client, trained, evaluated, conforms, case):
    version = trained(case)
    conforms(version, f"{case.family.title()}Version")
    metrics = evaluated(version["model"], case.rows)["metrics"]
    for name, value in (metrics | version["metrics"]["test"]).items():
        assert value is None or find_metric(name).low <= value <= find_metric(name).high
    conforms(ok(client.get("/v1/jobs", params={"model": version["model"]})), "Page_Job_")


@pytest.mark.parametrize("case", REPEATED, ids=lambda case: case.id)
def test_its_recorded_request_repeats_it(client, other, trained, repeated, case):
    first, second, rows = trained(case), repeated(case), queries(case)
    assert second["metrics"] == first["metrics"]
    expected = per_row(client.predict(first["model"], rows))
    assert per_row(other.predict(second["model"], rows)) == expected


@each_family
def test_its_settled_params_can_be_sent_again(client, trained, case):
    version = trained(case)
    body = version["request"] | {"params": version["params"]}
    job = ok(client.submit(case.family, fresh(), **body), 202)
    client.post(f"/v1/jobs/{job['id']}/cancel")


@each_family
def test_a_row_answers_alike_alone_and_in_any_batch(client, trained, case):
    model, rows = trained(case)["model"], queries(case)
    together = per_row(client.predict(model, rows))
    backwards = per_row(client.predict(model, rows[::-1]))
    assert {name: values[::-1] for name, values in backwards.items()} == together
    for i in (0, 1, len(rows) - 1):
        alone = per_row(client.predict(model, [rows[i]]))
        assert alone == {name: [values[i]] for name, values in together.items()}
    assert client.predict(model, [])["predictions"] == []


@each_family
def test_json_csv_and_arrow_agree(client, trained, case):
    model, rows = trained(case)["model"], queries(case)
    path, expected = f"/v1/{case.family}/{model}/predict", client.predict(model, rows)
    as_csv = client.post(path, content=to_csv(rows), headers={"Content-Type": "text/csv"})
    assert ok(as_csv) == expected

    table, sink = pa.Table.from_pylist(rows), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    arrow = "application/vnd.apache.arrow.stream"
    headers = {"Content-Type": arrow, "Accept": arrow}
    response = client.post(path, content=sink.getvalue().to_pybytes(), headers=headers)
    assert pa.ipc.open_stream(response.content).read_all().to_pydict() == per_row(expected)


@each_family
def test_contributions_add_up_to_the_output(client, trained, case):
    version, rows = trained(case), queries(case)[:3]
    response = client.try_predict(version["model"], rows, explain=True)
    if version["task"] in ("recommendation", "control") or version["inputs"][0]["type"] == "image":
        refused(response, 422, "not_explainable")
        return
    answer = ok(response)
    for i, explanation in enumerate(answer["explanations"]):
        parts, of, label = (explanation[x] for x in ("contributions", "of", "label"))
        assert parts.keys() == {spec["name"] for spec in version["inputs"]}
        if of in ("probability", "log_odds"):
            served = answer["probabilities"][i][answer["classes"].index(label)]
            served = np.log(served / (1 - served)) if of == "log_odds" else served
        else:
            field = {"distance": "distances", "score": "scores"}.get(of, "predictions")
            served = np.ravel(answer[field][i])[label or 0]
        assert explanation["base"] + sum(parts.values()) == pytest.approx(served, abs=1e-5)


@each_family
def test_a_scored_file_agrees_with_predict(client, trained, case):
    model, rows = trained(case)["model"], queries(case)
    result = client.run(model, "score", rows=rows, format="parquet")
    frame = pl.read_parquet(client.get(result["url"]).content)
    scored = [list(row) for row in frame.select(pl.selectors.starts_with("prediction")).rows()]
    expected = client.predict(model, rows)["predictions"]
    if trained(case)["task"] == "multilabel":
        expected = ["|".join(labels) for labels in expected]
    assert scored == [x if isinstance(x, list) else [x] for x in expected]


@each_family
def test_refuses_bad_input_clearly(client, trained, case):
    version, row = trained(case), queries(case)[0]
    model, (name, value) = version["model"], case.bad_cell
    without = {key: cell for key, cell in row.items() if key != name}
    refused(client.try_predict(model, [row, without]), 422, "missing_feature", "Row 2", name)
    refused(client.try_predict(model, [row | {name: value}]), 422, "invalid_value", name)
    for text in ("NaN", "1e999"):
        body = f'{{"rows": [{{"{name}": {text}}}]}}'
        assert client.post(f"/v1/models/{model}/predict", content=body).status_code == 422
    request = version["request"]
    unknown = client.submit(case.family, model, **request | {"params": {"speed": 1}})
    refused(unknown, 422, "invalid_request", "params.speed")
    absent = client.submit(case.family, model, **request | {"dataset": "absent"})
    refused(absent, 404, "dataset_not_found", "absent")


@pytest.fixture(scope="module")
def many(client):
    """The id of a dataset that has each of the rows 2,000 times."""

    @cache
    def upload(rows):
        header, lines = to_csv(rows()).split(b"\n", 1)
        return client.upload(header + b"\n" + lines * 2_000)["id"]

    return upload


@pytest.mark.parametrize("case", REPEATED, ids=lambda case: case.id)
def test_cancels(shared_server, many, case):
    server, model = shared_server("sqlite"), fresh()
    api = server.client
    body = case.body(api) | {"params": case.slow}
    if not case.slow:
        body |= {"rows": None, "dataset": many(case.rows)}
    job = ok(api.submit(case.family, model, **body), 202)
    eventually(server.fits, 90)
    eventually(lambda: not case.slow or api.job(job)["progress"] > 0, 90)
    assert ok(api.post(f"/v1/jobs/{job['id']}/cancel"))["state"] == "cancelled"
    eventually(lambda: not server.fits(), 5)
    assert api.job(job)["state"] == "cancelled"
    refused(api.get(f"/v1/models/{model}"), 404, "model_not_found")


def test_every_family_answers_alike_in_a_new_process(server, trained, repeated):
    versions, cases = (
        (repeated, REPEATED) if server.settings["database_url"] else (trained, PLANTED)
    )
    asked = [(versions(case)["model"], queries(case)) for case in cases]
    before = [server.client.predict(*x) for x in asked]
    with server.second_api() as new:
        assert [new.client.predict(*x) for x in asked] == before
    assert not new.errors()
    assert all(len(answer["predictions"]) for answer in before)
