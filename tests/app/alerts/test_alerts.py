"""Alerts through a running service."""

from datetime import timedelta

import sqlalchemy as sa
from standardwebhooks.webhooks import Webhook

from app.alerts.drift import check_drift
from app.alerts.records import open_alert, resolve_alert
from app.db import schema
from tests.support import drill
from tests.support.harness import Server, eventually, fresh, ok, refused
from tests.support.planted import mixed_rows
from tests.support.receiver import SECRET

AMOUNT = {"target": "amount", "features": ["x", "noise", "color"]}


def listed(api, **params):
    return ok(api.get("/v1/alerts", params=params))["items"]


def serve(api, model, seed, shift=0):
    api.predict(model, [x | {"x": x["x"] + shift} for x in mixed_rows(1_000, seed)])
    # This writes the counts, which otherwise takes ten seconds.
    ok(api.get(f"/v1/models/{model}/drift"))


def test_the_list_and_its_metric(server, api, connect, request):
    request.addfinalizer((database := drill.open_database(server)).engine.dispose)
    first, second = (drill.train_slopes(api, fresh(), 1) for _ in range(2))
    with database.exclusive() as connection:
        for name in (first, second):
            model_id = connection.scalar(sa.select(schema.models.c.id).filter_by(name=name))
            for kind in ("decay", "schedule_failed"):
                open_alert(connection, model_id, kind, "A cause.", 1)
            resolve_alert(connection, model_id, "decay")
    own = connect(server.url, api.new_key("train", models=[first])["key"])
    newer, older = listed(own)
    assert (newer["model"], newer["state"], newer["resolved_at"]) == (first, "open", None)
    assert (older["kind"], older["state"], older["version"]) == ("decay", "resolved", 1)
    assert listed(own, model=second) == []
    assert listed(api, model=first, state="open") == [newer]
    assert listed(own, state="resolved") == listed(own, kind="decay") == [older]
    assert listed(own, cursor=ok(own.get("/v1/alerts?limit=1"))["next"]) == [older]
    refused(api.get("/v1/alerts?kind=other"), 422, "invalid_request", "kind")
    caller = connect(server.url, api.new_key("predict")["key"])
    refused(caller.get("/v1/alerts"), 403, "role_too_low")
    metric = f'fitserve_open_alerts{{kind="schedule_failed",model="{first}"}} 1'
    assert metric in api.get("/metrics").text
    for name in (first, second):
        ok(api.delete(f"/v1/models/{name}"), 204)
    assert listed(own) == []
    assert metric not in api.get("/metrics").text


def test_a_drift_alert_follows_the_rows_and_the_version(server, api, request):
    request.addfinalizer((database := drill.open_database(server)).engine.dispose)
    api.train("linear", model := fresh(), rows=mixed_rows(1_000), **AMOUNT)
    seeds = iter(range(1, 99))

    def states(shift=None):
        if shift is not None:
            serve(api, model, next(seeds), shift)
        check_drift(database)
        return [x["state"] for x in listed(api, model=model)]

    assert states(0) == []
    assert states(3) == states(3) == ["open"]
    detail = listed(api, model=model)[0]["detail"]
    assert [x in detail for x in ("'x'", "predictions", "noise", "color")] == [1, 1, 0, 0]
    assert states(0) == ["resolved"]
    # Back so soon, it stays open until a day has passed without it.
    assert states(3) == states(0) == ["open", "resolved"]
    yesterday = schema.now() - timedelta(hours=25)
    database.execute(schema.drift_windows.update().values(drifted_at=yesterday))
    assert states(0) == ["resolved"] * 2
    assert states(3)[0] == "open"
    api.train("linear", model, rows=mixed_rows(), promote=True, **AMOUNT)
    assert states() == ["resolved"] * 3


def test_a_drift_reaches_the_webhook_through_a_kill(tmp_path, receiver):
    receiver.answer_with(500)
    with Server(tmp_path, webhook_url=receiver.url, webhook_secret=SECRET) as server:
        api = server.client
        api.train("linear", "m", rows=mixed_rows(), **AMOUNT)
        serve(api, "m", 1, shift=3)
        eventually(lambda: "webhook failed" in server.log.read_text())
        assert 'fitserve_undelivered_webhooks{state="waiting"} 1' in api.get("/metrics").text
        server.kill()
        receiver.answer_with(200)
        server.start()
        eventually(lambda: "webhook delivered" in server.log.read_text())
        _, headers, body = receiver.requests[-1]
        assert [Webhook(SECRET).verify(body, headers)["data"]] == listed(api)
    assert len(receiver.ids()) > len(set(receiver.ids())) == 1
    assert not any(x in server.log.read_text() for x in ("hidden", SECRET[6:]))
    assert not server.errors()
