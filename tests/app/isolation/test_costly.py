"""A request that would cost much more than its size is refused, and the service goes on."""

import json

import orjson
import pyarrow as pa
import pytest

from tests.support.costly import ARROW, compressed_arrow, costly_requests, train_models
from tests.support.files import arrow
from tests.support.harness import eventually, fresh, ok, refused, to_csv
from tests.support.planted import line_rows

REQUESTS = costly_requests(share=0.08)


@pytest.fixture(scope="module")
def models(client):
    return train_models(client, fresh())


@pytest.mark.parametrize("name", REQUESTS)
def test_a_costly_request_is_refused(shared_server, client, models, name):
    request, (api,) = REQUESTS[name], shared_server("sqlite").api_processes()
    before = api.memory_info().rss
    answer = request.send(client, models, request.body())
    assert answer.status_code in (413, 422), answer.text
    assert request.code in answer.json().values()
    assert api.memory_info().rss - before < 200 * 2**20
    assert client.predict(models["table"], [{"x": 1, "c": "a"}])["version"] == 1


def test_large_bodies_are_not_kept_after_their_answers(shared_server, client, models):
    (api,) = shared_server("sqlite").api_processes()
    rows, before = b'{"rows": [{"x": 1, "c": "a"}]}' + b" " * 2**26, api.memory_info().rss
    for path, status in (("models/{table}/predict", 200), ("linear/{table}/train", 422)):
        ok(client.post(f"/v1/{path}".format(**models), content=rows), status)
        eventually(lambda: api.memory_info().rss - before < 2**25, 5)


def test_a_body_that_a_parser_process_reads_gets_the_same_answer(client, models):
    model, rows = models["table"], [{"x": i / 4, "c": "abz"[i % 3]} for i in range(3_000)]
    expected, path = client.predict(model, rows), f"/v1/models/{model}"
    assert "'z'" in expected["warnings"][0]
    padded = [row | {"unused": "u" * 1_000} for row in rows]
    columns = {name: [row[name] for row in rows] for name in "xc"}
    coded = columns | {"c": pa.array(columns["c"]).dictionary_encode()}
    for body, kind in (
        (orjson.dumps({"rows": padded}), "application/json"),
        (to_csv(padded), "text/csv"),
        (to_csv(rows, delimiter=";"), "text/csv"),
        (arrow(coded), ARROW),
        (compressed_arrow(columns), ARROW),
    ):
        answer = client.post(f"{path}/predict", content=body, headers={"Content-Type": kind})
        assert ok(answer) == expected

    invocation = {"dataframe_records": padded, "params": {"version": 1}}
    answer = ok(client.post(f"{path}/invocations", json=invocation))
    assert answer["predictions"] == expected["predictions"]
    invocation["params"]["version"] = 2
    ok(client.post(f"{path}/invocations", json=invocation), 404)

    tensors = [
        {"name": name, "datatype": kind, "shape": [len(rows)], "data": [x[name] for x in padded]}
        for name, kind in (("x", "FP64"), ("c", "BYTES"), ("unused", "BYTES"))
    ]
    request = {"id": "q", "inputs": tensors, "outputs": [{"name": "predictions"}] * 100}
    answer = ok(client.post(f"/v2/models/{model}/infer", json=request))
    assert (answer["id"], *(x["data"] for x in answer["outputs"])) == ("q", expected["predictions"])

    padded[2_000]["x"] = "many"
    refused(client.try_predict(model, padded), 422, "invalid_value", "Row 2001")


def test_a_long_table_in_a_request_is_stored_whole_and_tells_requests_apart(client):
    rows, model = [row | {"pad": "p" * 50} for row in line_rows(6_000)], fresh()

    def submit(**more):
        body = {"rows": rows, "target": "y", "features": ["x"], **more}
        return client.post(
            f"/v1/linear/{model}/train", json=body, headers={"Idempotency-Key": model}
        )

    job = ok(submit(), 202)
    (stored,) = ok(client.get("/v1/datasets", params={"name": f"{model}-train"}))["items"]
    assert stored["rows"] == 6_000
    assert submit().json()["id"] == job["id"]
    refused(submit(rows=rows[1:]), 422, "idempotency_key_reused")
    refused(submit(rows=[*rows, 3]), 422, "invalid_request", "rows[6000]")
    refused(submit(rows=[]), 422, "invalid_request", "`rows`")
    refused(submit(sead=1), 422, "invalid_request", "`sead`")
    with_nan = json.dumps({"target": "y", "rows": [{"x": 1}] * 70_000 + [{"x": float("nan")}]})
    refused(client.post(f"/v1/linear/{model}/train", content=with_nan), 422, "invalid_json", "null")


def test_long_texts_are_predicted_in_blocks_up_to_a_limit(client):
    rows = [
        {"note": f"{word} or so {i}", "y": len(word)} for i in range(40) for word in ("a", "bcd")
    ]
    model = client.train("linear", fresh(), rows=rows, target="y", types={"note": "text"})["model"]
    long = [
        {"note": text and text + " " * 1_500_000 + "so"} for text in ("a", None, "bcd", "a", "or")
    ]
    short = [{"note": row["note"] and " ".join(row["note"].split())} for row in long]
    assert client.predict(model, long)["predictions"] == pytest.approx(
        client.predict(model, short)["predictions"]
    )
    refused(client.try_predict(model, [{"note": "a " * 2_200_000}]), 413, "too_large", "'note'")
