"""Requests that arrive together share a model call, and each gets its own answer."""

import asyncio
import json
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import numpy as np
import pytest

from app.serving.batching import Batcher
from models.features.rows import Rows
from tests.support.harness import ADMIN_KEY, fresh, ok
from tests.support.planted import FEATURES, line_rows, mixed_rows

KEY = {"Authorization": f"Bearer {ADMIN_KEY}"}


def at_once(server, model, requests):
    """The answers to (query, rows), which all wait in the paused API process's sockets."""
    (process,) = server.api_processes()
    with ExitStack() as stack:
        address = server.url.removeprefix("http://")
        connections = [stack.enter_context(closing(HTTPConnection(address))) for _ in requests]
        for connection in connections:
            connection.request("GET", "/healthz")
            connection.getresponse().read()
        process.suspend()
        try:
            for connection, (query, rows) in zip(connections, requests, strict=True):
                path, body = f"/v1/models/{model}/predict?{query}", json.dumps({"rows": rows})
                connection.request("POST", path, body, KEY)
        finally:
            process.resume()
        return [json.load(x.getresponse()) for x in connections]


def alone(client, model, query, rows):
    return client.post(f"/v1/models/{model}/predict?{query}", json={"rows": rows}).json()


def test_requests_with_one_key_share_a_call_and_get_their_own_rows():
    calls = []

    def call(rows, size):
        calls.append((rows.objects, size))
        return {"predictions": rows.values[:, 0].tolist(), "classes": [0, 1]}

    async def run():
        batcher = Batcher()
        parts = [("a", [1.0, 2.0]), ("b", [3.0]), ("a", [4.0])]
        rows = [(key, Rows(np.array(x)[:, None], [list(map(str, x))])) for key, x in parts]
        return await asyncio.gather(*(batcher.predict(key, x, 10, call) for key, x in rows))

    first, other, second = asyncio.run(run())
    assert calls == [([["1.0", "2.0", "4.0"]], 20)]
    assert first == {"predictions": [1.0, 2.0], "classes": [0, 1]}
    assert (other, second["predictions"]) == (None, [4.0])


@pytest.mark.parametrize(
    ("target", "queries"),
    [("amount", ["", "interval=0.5", "interval=0.9"]), ("label", ["", "threshold=0.01"])],
)
def test_answers_counts_and_faults_stay_with_their_request(client, shared_server, target, queries):
    params = {"n_estimators": 20}
    request = {"rows": mixed_rows(600), "target": target, "features": FEATURES, "params": params}
    client.train("xgboost", model := fresh(), **request)
    rows = mixed_rows(40, seed=1)
    rows[4]["color"], rows[9]["x"] = "pink", "a lot"
    requests = [(queries[i % len(queries)], rows[i : i + 1 + i % 3]) for i in range(0, 36, 2)]
    requests += [("threshold=0.5&interval=0.5", rows[:1])] * 2
    # The first calls are slow, and their time decides whether later ones are joined.
    for _ in range(2):
        expected = [alone(client, model, *x) for x in requests]
    assert at_once(shared_server("sqlite"), model, requests) == expected
    assert (
        {bool(x.get("warnings")) for x in expected}
        == {"code" in x for x in expected}
        == {True, False}
    )
    served = sum(len(x.get("predictions", ())) for x in expected)
    assert ok(client.get(f"/v1/models/{model}/drift"))["rows"] == 3 * served


def test_a_client_that_stops_sending_gets_its_answer(client):
    client.train("linear", model := fresh(), rows=line_rows(), target="y")
    rows = line_rows()[:1]
    for _ in range(20):
        expected = client.predict(model, rows)
    for path, body in [
        ("/healthz", None),
        (f"/v1/models/{model}/predict", json.dumps({"rows": rows})),
    ]:
        with closing(HTTPConnection(client.base_url.host, client.base_url.port)) as connection:
            connection.request("POST" if body else "GET", path, body, KEY)
            connection.sock.shutdown(socket.SHUT_WR)
            answer = json.load(connection.getresponse())
    assert answer == expected


def test_a_warning_of_the_model_reaches_only_its_request(client, shared_server):
    rows = [{"a": i % 17 + 1, "b": i % 5 + 1, "y": i % 17 / (i % 5 + 1)} for i in range(200)]
    params = {"transforms": [{"op": "ratio", "columns": ["a", "b"]}]}
    client.train("linear", model := fresh(), rows=rows, target="y", params=params)
    requests = [("", [{"a": 3, "b": i % 4}]) for i in range(30)]
    expected = [alone(client, model, *x)["warnings"] for x in requests]
    assert [x["warnings"] for x in at_once(shared_server("sqlite"), model, requests)] == expected
    assert expected[0] != expected[1] == []
