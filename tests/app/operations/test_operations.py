"""Metrics, logs, limits, backups and retention."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.conftest import SECOND_DATABASE, new_database
from tests.support import drill
from tests.support.harness import ADMIN_KEY, Process, Server, eventually, fresh, ok, refused
from tests.support.planted import ENDLESS, line_rows
from tests.support.shop import Shop, without_id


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


def test_short_jobs_do_not_wait_behind_long_ones(client, request):
    quick = {"rows": line_rows(), "target": "y"}
    # Two fill the slots. The third looks small too, and takes the lane for small jobs until it is
    # found out.
    long = [ok(client.submit("linear", fresh(), **quick, params=ENDLESS), 202) for _ in range(3)]
    request.addfinalizer(lambda: [client.post(f"/v1/jobs/{job['id']}/cancel") for job in long])
    assert client.train("linear", fresh(), **quick)["version"] == 1
    assert [client.job(job)["state"] for job in long] == ["running", "running", "queued"]
    ok(client.post(f"/v1/jobs/{long[0]['id']}/cancel"))
    eventually(lambda: client.job(long[2])["state"] == "running")


def command(server, *arguments):
    run = Process(server.folder, server.settings["database_url"], *arguments).launch()
    return run.process.wait(90), run.log.read_text()


def back_up_and_restore(old, new, connect, user):
    """Stops `old` and starts `new`. `user` is erased after the backup."""
    api, file, removals = old.client, str(old.folder / "backup.db"), old.folder / "removals.json"
    shop, key, revoked = Shop(api, "films"), api.new_key("predict")["key"], api.new_key("predict")
    ok(shop.tell("u1", shop.items(user="u1")[0], rating=5))
    ok(shop.tell(user, "f0", rating=5))
    expected = (api.predict("m", [{"x": 1}]), without_id(shop.get(user="u1")))
    job = ok(api.submit("linear", "m", rows=line_rows(), target="y", params=ENDLESS), 202)
    api.upload(line_rows(2_000), name=(meanwhile := fresh()))
    with ThreadPoolExecutor(1) as pool:
        backing_up = pool.submit(command, old, "backup", file)
        while not backing_up.done():
            api.upload(line_rows(2_000), name=meanwhile)
    assert backing_up.result() == (0, "")
    ok(api.post(f"/v1/jobs/{job['id']}/cancel"))
    token = ok(shop.post("tokens", user=user))["token"]
    ok(api.delete(f"{shop.base}/users/{user}"))
    ok(api.delete(f"/v1/keys/{revoked['id']}"), 204)
    removals.write_text(command(old, "removals")[1])
    old.stop()

    status, said = command(new, "restore", file)
    assert (status, "erased since are back" in said, "reapply" in said) == (0, True, True)
    assert "has data" in command(new, "restore", file)[1]
    api, caller = new.start().client, connect(new.url, key)
    listed = without_id(Shop(caller, "films").get(user="u1"))
    assert (caller.predict("m", [{"x": 1}]), listed) == expected
    shop = Shop(api, "films")
    ok(shop.tell(user, "f1", rating=5))
    assert {"f0", "f1"} < set(shop.items("history", user=user, n=100))
    said = command(new, "reapply", str(removals))[1]
    assert said == "Applied 1 erasure(s) and revoked 1 key(s).\n"
    # Only what came after the erasure stays.
    eventually(lambda: shop.items("history", user=user) == ["f1"])
    for secret in (revoked["key"], token):
        assert Shop(connect(new.url, secret), "films").get("popular").status_code == 401
    newest = ok(api.get("/v1/datasets", params={"name": meanwhile}))["items"][0]
    assert api.rows_of(newest) == line_rows(2_000)
    ok(api.put("/v1/models/m/aliases/live", json={"version": 3 - expected[0]["version"]}))
    eventually(lambda: api.job(job)["state"] == "running")
    ok(api.post(f"/v1/jobs/{job['id']}/cancel"))


def test_backup_while_serving_and_restore(tmp_path, connect):
    """There and back, so that each database is a source and a target."""
    with new_database(SECOND_DATABASE) as url, ExitStack() as stack:
        first = stack.enter_context(Server(tmp_path / "first"))
        drill.train_slopes(first.client, "m", 2)
        Shop(first.client, "films").train()
        second = stack.push(Server(tmp_path / "second", url))
        back_up_and_restore(first, second, connect, "u2")
        back_up_and_restore(second, stack.push(Server(tmp_path / "third")), connect, "u3")


@pytest.mark.parametrize("database_url", [SECOND_DATABASE], indirect=True)
def test_retention(tmp_path, database_url):
    with Server(tmp_path, database_url, keep_versions=2, keep_jobs_days=1e-9) as server:
        api = server.client
        drill.train_slopes(api, "m", 4)
        # The next one tidies up as it starts, and this one would only after a minute.
        server.worker().terminate()
        eventually(lambda: ok(api.get("/v1/models/m"))["versions"] == [1, 3, 4])
        assert ok(api.get("/v1/jobs"))["items"] == []
