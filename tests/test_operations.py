"""Metrics, logs, draining, limits, backups, retention, canaries, schedules and drift."""

import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests import drill
from tests.conftest import new_database
from tests.harness import ADMIN_KEY, Process, Server, eventually, fresh, ok, refused
from tests.planted import ENDLESS, FEATURES, line_rows, mixed_rows
from tests.shop import Shop

AMOUNT = {"target": "amount", "features": FEATURES}


def metric(api, name, **labels):
    samples = (
        x
        for family in text_string_to_metric_families(api.get("/metrics").text)
        for x in family.samples
    )
    return sum(x.value for x in samples if x.name == name and x.labels.items() >= labels.items())


def test_metrics_add_up_across_processes_and_logs_keep_secrets(tmp_path, connect):
    with Server(tmp_path, None, "--workers", "2", log_predictions=True) as server:
        api = server.client
        drill.train_slopes(api, "m", 1)
        with ThreadPoolExecutor(8) as pool:
            callers = [connect(server.url, ADMIN_KEY) for _ in range(40)]
            list(pool.map(lambda caller: caller.predict("m", [{"x": 1}] * 3), callers))
        server.api_processes()[0].kill()
        fresh_api = connect(server.url, ADMIN_KEY)
        response = fresh_api.post(
            "/v1/models/m/predict",
            json={"rows": [{"x": "s3cret"}]},
            headers={"X-Request-ID": "abc-1"},
        )
        assert (response.status_code, response.headers["x-request-id"]) == (422, "abc-1")
        fresh_api.delete("/v1/models/m/users/s3cret")
        eventually(
            lambda: (
                metric(fresh_api, "fitserve_request_seconds_count", model="m", status="422") == 1
            )
        )
        assert (
            metric(
                fresh_api, "fitserve_request_seconds_count", model="m", version="1", status="200"
            )
            == 40
        )
        assert metric(fresh_api, "fitserve_predicted_rows_total", model="m") == 120
        assert (
            metric(fresh_api, "fitserve_jobs", state="succeeded")
            == metric(fresh_api, "fitserve_workers")
            == 1
        )
    log = server.log.read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    assert [x["status"] for x in lines if x.get("request_id") == "abc-1"] == [422]
    assert any(x["message"] == "job succeeded" and x["job_id"] for x in lines)
    assert "s3cret" not in log
    assert ADMIN_KEY not in log


def test_sigterm_drains(tmp_path, connect):
    with Server(tmp_path, drain_seconds=2) as server, ThreadPoolExecutor(1) as pool:
        api = server.client
        drill.train_slopes(api, "m", 1)
        waiting = pool.submit(
            connect(server.url, ADMIN_KEY).submit,
            "linear",
            "m",
            600,
            rows=line_rows(),
            target="y",
            params=ENDLESS,
        )
        eventually(server.fits)
        server.process.terminate()
        eventually(lambda: api.get("/readyz").status_code == 503)
        assert api.predict("m", [{"x": 1}])["version"] == 1
        assert waiting.result(10).status_code == 202
        assert server.process.wait(20) == 0
        with pytest.raises(httpx.ConnectError):
            api.get("/healthz")


def test_a_keys_rate_limit(client, connect):
    limited = connect(client.base_url, client.new_key("train", requests_per_minute=3)["key"])
    responses = [limited.get("/v1/models") for _ in range(5)]
    assert [x.status_code for x in responses[:3]] == [200] * 3
    refused(responses[-1], 429, "rate_limited", "3 a minute")
    assert responses[-1].headers["retry-after"]


def test_short_jobs_do_not_wait_behind_long_ones(tmp_path):
    with Server(tmp_path, worker_slots=1) as server:
        api, quick = server.client, {"rows": line_rows(), "target": "y"}
        # The second looks small too, and takes the lane for small jobs until it is found out.
        long = [ok(api.submit("linear", "long", **quick, params=ENDLESS), 202) for _ in range(2)]
        assert api.train("linear", "short", **quick)["version"] == 1
        assert [api.job(job)["state"] for job in long] == ["running", "queued"]
        ok(api.post(f"/v1/jobs/{long[0]['id']}/cancel"))
        eventually(lambda: api.job(long[1])["state"] == "running")


@pytest.mark.parametrize(
    ("source", "target"), [("sqlite", "sqlite"), ("sqlite", "postgres"), ("postgres", "sqlite")]
)
def test_backup_while_serving_and_restore(tmp_path, connect, source, target):
    def command(folder, url, *arguments):
        run = Process(tmp_path / folder, url, *arguments).launch()
        return run.process.wait(90), run.log.read_text()

    file = str(tmp_path / "backup.db")
    with new_database(source) as old_url, new_database(target) as new_url:
        with Server(tmp_path / "old", old_url) as old, ThreadPoolExecutor(1) as pool:
            api = old.client
            drill.train_slopes(api, "m", 2)
            shop, key = Shop(api, "films").train(), api.new_key("predict")["key"]
            ok(shop.tell("u1", shop.items(user="u1")[0], rating=5))
            expected = (api.predict("m", [{"x": 1}]), ok(shop.get(user="u1")))
            job = ok(api.submit("linear", "m", rows=line_rows(), target="y", params=ENDLESS), 202)
            backing_up = pool.submit(command, "old", old_url, "backup", file)
            while not backing_up.done():
                api.upload(line_rows(2_000), name="meanwhile")
            assert backing_up.result() == (0, "")
        assert command("new", new_url, "restore", file) == (0, "")
        assert "has data" in command("new", new_url, "restore", file)[1]
        with Server(tmp_path / "new", new_url) as new:
            api, caller = new.client, connect(new.url, key)
            assert (
                caller.predict("m", [{"x": 1}]),
                ok(Shop(caller, "films").get(user="u1")),
            ) == expected
            newest = ok(api.get("/v1/datasets", params={"name": "meanwhile"}))["items"][0]
            assert api.rows_of(newest) == line_rows(2_000)
            ok(api.put("/v1/models/m/aliases/live", json={"version": 2}))
            eventually(lambda: api.job(job)["state"] == "running")


def test_retention(tmp_path, database_url):
    with Server(tmp_path, database_url) as server:
        api = server.client
        drill.train_slopes(api, "m", 4)
        server.settings |= {"keep_versions": 2, "keep_jobs_days": 1e-9}
        server.restart()
        eventually(lambda: ok(api.get("/v1/models/m"))["versions"] == [1, 3, 4])
        assert ok(api.get("/v1/jobs"))["items"] == []


def test_export_and_import(api, client):
    version = client.train("xgboost", source := fresh(), rows=(rows := mixed_rows()), **AMOUNT)
    exported = client.get(f"/v1/models/{source}/versions/live/export").content
    path = f"/v1/models/{(copy := fresh())}/versions"
    imported = ok(api.post(path, content=exported), 201)
    assert (imported["metrics"], imported["dataset"]) == (version["metrics"], None)
    assert api.predict(copy, rows)["predictions"] == client.predict(source, rows)["predictions"]
    assert api.evaluate(copy, rows=rows)["rows_seen_in_training"] == len(rows)
    refused(api.post(path, content=exported[:-100]), 422, "unreadable_file")
    refused(api.get(f"{path}/1/onnx"), 404, "no_onnx", "conv")


def test_a_version_that_holds_an_erased_user_is_not_exported(client):
    shop = Shop(client).train()
    ok(client.delete(f"{shop.base}/users/u1"))
    refused(shop.get("versions/1/export"), 409, "holds_erased_user")
    assert b'"u1"' not in shop.train().get("versions/2/export").content


def test_a_canary(api):
    base = f"/v1/models/{(model := drill.train_slopes(api, fresh(), 2))}"

    def versions(share):
        ok(
            api.put(
                f"{base}/aliases/live",
                json={"version": 1, "canary": {"version": 2, "share": share}},
            )
        )
        asked = (
            api.post(f"{base}/predict", json={"rows": []}, headers={"X-Routing-Key": str(i)})
            for i in range(300)
        )
        return np.array([ok(x)["version"] for x in asked])

    few, again, more = versions(0.2), versions(0.2), versions(0.6)
    assert (few == again).all()
    assert (more >= few).all()
    assert ((few == 2).mean(), (more == 2).mean()) == pytest.approx((0.2, 0.6), abs=0.13)
    assert Counter(api.predict(model, [])["version"] for _ in range(50)).keys() == {1, 2}
    assert metric(api, "fitserve_request_seconds_count", model=model, version="2") > 200
    refused(api.delete(f"{base}/versions/2"), 409, "version_in_use")
    ok(api.post(f"{base}/aliases/live/rollback"))
    assert (
        ok(api.get(base))["canaries"],
        {api.predict(model, [])["version"] for _ in range(20)},
    ) == ({}, {1})


def test_a_schedule_retrains_from_the_newest_upload(api):
    def rows(count, slope, codes):
        return [
            {"code": codes[i % 2], "x": i / 7, "y": slope * i + 9 * (i % 2)} for i in range(count)
        ]

    model, name = fresh(), fresh()
    api.train(
        "linear", model, dataset=api.upload(rows(100, 1, ["1", "x"]), name=name)["id"], target="y"
    )
    path = f"/v1/models/{model}/schedule"
    refused(api.put(path, json={"cron": "soon", "dataset": name}), 422, "invalid_request", "cron")
    ok(api.put(path, json={"cron": "* * * * * *", "dataset": name}))
    assert "no new upload" in eventually(lambda: ok(api.get(path))["last_skipped"])
    # Its codes all look like numbers, and it has a further column.
    api.upload([row | {"extra": 1} for row in rows(300, 2, ["1", "2"])], name=name)
    job = api.job({"id": eventually(lambda: ok(api.get(path))["last_job"])}, wait=60)
    assert (job["result"]["live"], job["result"]["comparison"]["second_is_better"]) == (True, True)
    inputs = ok(api.get(f"/v1/models/{model}/schema"))["inputs"]
    assert [(x["name"], x["type"]) for x in inputs] == [("code", "category"), ("x", "number")]
    eventually(lambda: "no new upload" in (ok(api.get(path))["last_skipped"] or ""))
    ok(api.delete(path), 204)
    assert ok(api.get(f"/v1/models/{model}"))["versions"] == [1, 2]


def test_a_schedule_ignores_uploads_by_a_key_for_other_models(api, connect):
    model, name = fresh(), fresh()
    api.train("linear", model, dataset=api.upload(line_rows(), name=name)["id"], target="y")
    stranger = connect(api.base_url, api.new_key("train", models=["other"])["key"])
    stranger.upload([{"x": i, "y": -i} for i in range(99)], name=name)
    path = f"/v1/models/{model}/schedule"
    ok(api.put(path, json={"cron": "* * * * * *", "dataset": name}))
    assert "no new upload" in eventually(lambda: ok(api.get(path))["last_skipped"])
    ok(api.delete(path), 204)


def test_rows_in_a_pattern_are_no_drift(api):
    rows = [{"g": "ab"[i % 2], "y": i % 2 + i / 999} for i in range(500)]
    api.train("linear", model := fresh(), rows=rows, target="y")
    for _ in range(20):
        api.predict(model, rows)
    assert ok(api.get(f"/v1/models/{model}/drift"))["features"][0]["level"] == "none"


def test_drift(api):
    api.train("linear", model := fresh(), rows=mixed_rows(2_000), **AMOUNT)
    path = f"/v1/models/{model}/drift"
    assert ok(api.get(path))["rows"] == 0
    served = [
        row | {"x": row["x"] + 2, "color": "pink" if i % 3 else row["color"]}
        for i, row in enumerate(mixed_rows(700, seed=1))
    ]
    api.predict(model, served[:600])
    ok(api.get(path))
    for row in served[600:]:
        api.predict(model, [row])
    drift = ok(api.get(path))
    levels = {feature["column"]: feature["level"] for feature in drift["features"]}
    assert drift["rows"] == 700
    assert levels == {
        "x": "large",
        "color": "large",
        "noise": "none",
        "member": "none",
        "joined": "none",
    }


SIGNALLED_IN_A_FORK = """
import functools, os, signal, socket, time
from app.respawn import keep_running

os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM))
keep_running([functools.partial(time.sleep, 25)], socket.socket(), patience=25)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_signal_that_comes_while_a_process_starts_still_stops_the_service():
    subprocess.run([sys.executable, "-c", SIGNALLED_IN_A_FORK], check=True, timeout=20)
