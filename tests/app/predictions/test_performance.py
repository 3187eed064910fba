"""Outcomes as users send them, and the figures, verdicts and alerts that follow."""

import gzip
import io
import time
from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from app.db.database import Database
from app.db.schema import log_blocks, models
from app.predictions.blocks import to_blocks
from app.predictions.state import DAY, count_change
from app.settings import Settings
from tests.conftest import on_second_database
from tests.support.harness import eventually, fresh, ok, refused, to_csv
from tests.support.orders import Orders, order_rows
from tests.support.planted import blob_rows, tagged_rows


def open_alerts(orders):
    alerts = ok(orders.api.get("/v1/alerts", params={"model": orders.model}))["items"]
    return {x["kind"]: x for x in alerts if x["state"] == "open" and x["kind"] != "drift"}


def test_outcomes_come_early_late_twice_and_out_of_order(api):
    orders, rows = Orders(api, "late"), order_rows(400, 1)
    orders.tell(rows[:100])
    assert orders.performance()["log"]["waiting_outcomes"] == 100
    answer = orders.predict(rows)
    orders.predict(rows[:50])
    wrong = [{"key": x["order"], "actual": "No" if x["late"] == "Yes" else "Yes"} for x in rows]
    ok(orders.try_outcomes(wrong[100:]))
    orders.tell(rows[:99:-1])
    orders.tell(rows[100:200])
    ok(orders.try_outcomes([x | {"time": "2020-01-01T00:00:00Z"} for x in wrong]))
    found, truth = orders.once_measured(400), [x["late"] for x in rows]
    chances = np.array(answer["probabilities"])[:, 1]
    assert found["metrics"]["accuracy"] == metrics.accuracy_score(truth, answer["predictions"])
    assert found["metrics"]["auc"] == pytest.approx(metrics.roc_auc_score(truth, chances))
    assert found["metrics"]["log_loss"] == pytest.approx(metrics.log_loss(truth, chances))
    assert all(low <= found["metrics"][x] <= high for x, (low, high) in found["intervals"].items())
    assert found["expected"] == orders.version["metrics"]["test"]
    assert (found["state"], found["predictions"]) == ("ok", 450)
    (period,) = orders.performance(days=1)["periods"]
    assert (period["rows"], period["metrics"]) == (400, found["metrics"])


def test_a_file_of_outcomes_in_any_format_or_none_of_it(client):
    orders = Orders(client)
    keys, path = ["007", "17", "9007199254740993"], f"{orders.base}/outcomes"
    orders.predict([{"order": x, "x": 0, "region": "east"} for x in ("007", 17.0, int(keys[2]))])

    def actuals():
        return [x["actual"] for x in orders.logged()[::-1]]

    parquet = io.BytesIO()
    pl.DataFrame({"key": keys, "actual": [7, 8, None]}).write_parquet(parquet)
    for request, expected in (
        (
            {"content": b"Order;AMOUNT;x\n007;1,5;0\n17.0;2,25;0\n9007199254740993;3;0\n"},
            [1.5, 2.25, 3],
        ),
        ({"files": {"file": b'key,actual\n007,"$1,004.50"\n7,9\n17,NA\n'}}, [1004.5, 2.25, 3]),
        ({"content": parquet.getvalue()}, [7, 8, 3]),
        (
            {"content": gzip.compress(b'{"key": 17, "actual": 1}\n{"key": 17, "actual": 2}')},
            [7, 2, 3],
        ),
    ):
        ok(client.post(path, **request))
        assert actuals() == expected
    for content, code, cause in (
        (b"key,actual\n007,1\n17,soon\n", "invalid_value", "Line 3"),
        (b"key,actual\n007,1\n,2\n", "invalid_value", "key is missing"),
        (b"key,result\n007,1\n", "unknown_column", "'actual' or 'amount'"),
        (b"number,actual\n007,1\n", "unknown_column", "'key' or 'order'"),
    ):
        refused(client.post(path, content=content), 422, code, cause)
    assert ok(orders.try_outcomes([]))["accepted"] == 0
    assert actuals() == [7, 2, 3]

    labelled = Orders(client, "late")
    refused(labelled.try_outcomes([{"key": "a", "actual": "Yess"}]), 422, "unknown_labels", "'Yes'")
    rows = [{"key": "a", "actual": x} for x in ("Yes", "No", "Cancelled", "NA", None)]
    answer = ok(labelled.try_outcomes(rows))
    assert (answer["accepted"], answer["without_actual"]) == (3, 2)
    assert "Cancelled" in answer["warnings"][0]


@pytest.mark.parametrize(
    ("family", "table", "request_"),
    [
        ("neural", tagged_rows, {"target": ["member", "large"], "params": {"epochs": 2}}),
        ("tree", tagged_rows, {"target": "color", "features": ["amount", "x", "note"]}),
        ("anomaly", blob_rows, {"target": "odd"}),
    ],
)
def test_live_figures_are_those_of_an_evaluation(client, family, table, request_):
    model = client.train(family, fresh(), rows=table(), split={"folds": 0}, **request_)["model"]
    base, rows = f"/v1/models/{model}", [x | {"key": i} for i, x in enumerate(table(200, 1))]
    ok(client.patch(base, json={"log": {"key": "key"}}))
    client.predict(model, rows)
    ok(client.post(f"{base}/outcomes", content=to_csv(rows)))
    expected = pytest.approx(client.evaluate(model, rows=rows)["metrics"])
    assert ok(client.get(f"{base}/performance"))["versions"][0]["metrics"] == expected
    logged = ok(client.get(f"{base}/log?limit=200"))["items"]
    ok(
        client.post(
            f"{base}/outcomes",
            json={"rows": [{x: y[x] for x in ("key", "actual")} for y in logged]},
        )
    )
    assert ok(client.get(f"{base}/performance"))["versions"][0]["metrics"] == expected
    assert (
        client.evaluate(model, dataset=client.run(model, "log/dataset")["dataset"])["metrics"]
        == expected
    )


def test_decay_shows_in_the_latest_rows_and_in_a_group_and_raises_an_alert(api):
    orders = Orders(api)
    assert orders.live()["state"] == "unknown"
    rows = [x | {"shop": f"s{i % 40}"} for i, x in enumerate(order_rows(10_000, 1))]
    orders.serve([x | {"amount": x["amount"] + 1.5 * (x["shop"] == "s7")} for x in rows])
    found = orders.once_measured(10_000)
    assert found["state"] == "ok"
    groups = orders.live(by="Shop")["groups"]
    assert [x["value"] for x in groups if x["state"] == "worse"] == ["s7"]
    assert (sum(x["rows"] for x in groups), groups[-1]["is_rest"]) == (10_000, True)
    ranges = [x["range"] for x in orders.live(by="x")["groups"]]
    assert (len(ranges), ranges[0][0]) == (10, min(x["x"] for x in rows))
    refused(api.get(f"{orders.base}/performance?by=regio"), 422, "unknown_column", "'region'")

    orders.serve(order_rows(1_000, 2, noise=1.4))
    assert "latest 1,000" in orders.once_measured(11_000)["reason"]
    assert eventually(lambda: open_alerts(orders))["decay"]["version"] == 1
    orders.train()
    ok(api.put(f"{orders.base}/aliases/live", json={"version": 2}))
    eventually(lambda: not open_alerts(orders))
    ok(api.delete(f"{orders.base}/versions/1"), 204)
    assert orders.live()["expected"] == found["expected"]


@on_second_database
def test_a_shadow_and_a_canary_end_in_a_verdict(api):
    orders = Orders(api)
    orders.train(features=["x"])
    orders.train()
    alias = f"{orders.base}/aliases/live"

    def trial(rows):
        def found():
            (compared,) = orders.performance()["comparisons"]
            return compared["rows"] >= rows and compared

        return eventually(found)

    refused(api.put(alias, json={"version": 1, "shadow": {"version": 1}}), 422, "invalid_request")
    assert ok(api.put(alias, json={"version": 1, "shadow": {"version": 2}}))["shadow"]
    refused(api.delete(f"{orders.base}/versions/2"), 409, "version_in_use")
    assert trial(0)["verdict"] == "undecided"
    rows = order_rows(600, 1)
    assert orders.serve(rows)["version"] == 1
    compared = trial(600)
    assert (compared["kind"], compared["verdict"], compared["against"]) == ("shadow", "worse", 1)
    assert compared["figures"]["first"] == orders.live()["metrics"]["rmse"]
    (scored,) = orders.logged(version=2, key="o1-5")
    assert scored["is_shadow"]
    assert len(orders.logged()) == 600
    assert [scored["answer"]["predictions"]] == orders.predict(rows[5:6], version=2)["predictions"]

    ok(api.put(alias, json={"version": 1, "shadow": {"version": 3}}))
    orders.serve(order_rows(200, 2))
    assert trial(200)["verdict"] == "same"
    assert ok(api.post(f"{alias}/rollback"))["version"] == 1
    assert ok(api.get(orders.base))["shadows"] == {}

    ok(api.put(alias, json={"version": 1, "canary": {"version": 2, "share": 0.5}}))
    for seed in range(3, 43):
        orders.predict(rows := order_rows(100, seed))
        orders.tell(rows)
    assert (trial(500)["kind"], trial(500)["verdict"]) == ("canary", "worse")
    assert eventually(lambda: open_alerts(orders))["canary_worse"]["version"] == 2


def with_past(server, count, noise_by_age):
    """A model with labelled rows from some days ago, which no route can make."""
    orders = Orders(server.client)
    orders.predict(order_rows(1, 1))
    orders.logged()
    database = Database(Settings(data_dir=server.settings["data_dir"]))
    model_id = database.query(models.select().filter_by(name=orders.model)).one().id
    random = np.random.default_rng(0)
    for age, noise in noise_by_age.items():
        columns = {
            "hash": random.integers(2**64, size=count, dtype=np.uint64),
            "time": (time.time_ns() // DAY - age) * DAY + np.arange(count),
            "actual": pl.Series(random.normal(0, noise, count)).cast(pl.String),
            "answer:predictions": np.zeros(count),
        }
        blocks = to_blocks(model_id, "labelled", pl.DataFrame(columns), {"version": 1})
        database.execute(log_blocks.insert().values(blocks))
    database.execute(count_change(model_id, is_labelled=True))
    database.engine.dispose()
    return orders


def test_days_and_weeks_of_more_rows_than_are_measured(shared_server):
    count, today = 40_000, time.time_ns() // DAY
    orders = with_past(shared_server("sqlite"), count, {1: 1.0, 2: 2.0, 9: 3.0, 40: 4.0})

    def periods(days):
        found = orders.performance(days=days)["periods"]
        ages = (today - (date.fromisoformat(x["start"]) - date(1970, 1, 1)).days for x in found)
        errors = (round(x["metrics"]["rmse"], 1) for x in found)
        return list(zip(ages, (x["days"] for x in found), errors, strict=True))

    assert periods(30) == [(9, 1, 3.0), (2, 1, 2.0), (1, 1, 1.0)]
    assert periods(1) == [(1, 1, 1.0)]
    assert periods(60) == [(41, 7, 4.0), (13, 7, 3.0), (6, 7, 1.6)]
    found = orders.live(days=60)
    assert found["rows"] == 4 * count
    assert found["measured_rows"] == pytest.approx(100_000, rel=0.01)
    assert found["intervals"]["rmse"][0] < 7.5**0.5 < found["intervals"]["rmse"][1]


def test_outcomes_that_take_months_raise_an_alert_too(shared_server):
    orders = with_past(shared_server("sqlite"), 500, {70: 2.0})
    assert orders.live()["state"] == "unknown"
    assert "decay" in eventually(lambda: open_alerts(orders))
