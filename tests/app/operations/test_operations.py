"""Metrics, logs, limits, backups and retention."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.conftest import new_database
from tests.support import drill
from tests.support.harness import ADMIN_KEY, Process, Server, eventually, ok, refused
from tests.support.planted import ENDLESS, line_rows
from tests.support.shop import Shop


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
            ok(shop.tell("u2", "f0", rating=5))
            revoked = api.new_key("predict")
            expected = (api.predict("m", [{"x": 1}]), ok(shop.get(user="u1")))
            job = ok(api.submit("linear", "m", rows=line_rows(), target="y", params=ENDLESS), 202)
            backing_up = pool.submit(command, "old", old_url, "backup", file)
            while not backing_up.done():
                api.upload(line_rows(2_000), name="meanwhile")
            assert backing_up.result() == (0, "")
            token = ok(shop.post("tokens", user="u2"))["token"]
            ok(api.delete(f"{shop.base}/users/u2"))
            ok(api.delete(f"/v1/keys/{revoked['id']}"), 204)
            removals = tmp_path / "removals.json"
            removals.write_text(command("old", old_url, "removals")[1])
        status, said = command("new", new_url, "restore", file)
        assert (status, "erased since are back" in said, "reapply" in said) == (0, True, True)
        assert "has data" in command("new", new_url, "restore", file)[1]
        with Server(tmp_path / "new", new_url) as new:
            api, caller = new.client, connect(new.url, key)
            assert (
                caller.predict("m", [{"x": 1}]),
                ok(Shop(caller, "films").get(user="u1")),
            ) == expected
            shop = Shop(api, "films")
            ok(shop.tell("u2", "f1", rating=5))
            assert {"f0", "f1"} < set(shop.items("history", user="u2", n=100))
            said = command("new", new_url, "reapply", str(removals))[1]
            assert said == "Applied 1 erasure(s) and revoked 1 key(s).\n"
            # Only what came after the erasure stays.
            eventually(lambda: shop.items("history", user="u2") == ["f1"])
            for secret in (revoked["key"], token):
                assert Shop(connect(new.url, secret), "films").get("popular").status_code == 401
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
