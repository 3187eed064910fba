"""Retraining on a schedule."""

import pytest

from app.db.schema import now, schedules, versions
from app.operations.status import schedule_states
from tests.support.drill import open_database
from tests.support.harness import eventually, fresh, ok, refused
from tests.support.planted import line_rows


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


def test_a_schedule_keeps_the_params_that_its_search_uses(shared_server):
    server, model, name = shared_server("sqlite"), fresh(), fresh()
    api, search = server.client, {"params": {"solver": ["direct", "gradient_descent"]}}
    request = {"target": "y", "params": {"learning_rate": 0.5}, "search": search}
    first = api.train("linear", model, dataset=api.upload(line_rows())["id"], **request)
    # As an earlier release could store it: no variant has a text for `max_terms` to limit.
    stored = first["request"] | {"params": first["request"]["params"] | {"max_terms": 5}}
    database = open_database(server)
    database.execute(versions.update().filter_by(job_id=first["job"]).values(request=stored))
    database.engine.dispose()

    api.upload(line_rows(90), name=name)
    path = f"/v1/models/{model}/schedule"
    ok(api.put(path, json={"cron": "* * * * * *", "dataset": name}))
    job = api.job({"id": eventually(lambda: ok(api.get(path))["last_job"])}, wait=60)
    ok(api.delete(path), 204)
    second = ok(api.get(f"/v1/models/{model}/versions/{job['version']}"))
    assert second["request"]["params"] == first["request"]["params"]


@pytest.mark.parametrize("cause", ["revoked", "five fields"])
def test_a_stopped_schedule_says_so(server, connect, cause):
    api, model, key = server.client, fresh(), server.client.new_key("train")
    api.train("linear", model, rows=line_rows(), target="y")
    api.upload(line_rows(90), name=model)
    path, request = f"/v1/models/{model}/schedule", {"cron": "0 3-3 29 2 *", "dataset": model}
    assert ok(connect(api.base_url, key["key"]).put(path, json=request))["stopped_reason"] is None
    database, this = open_database(server), schedules.update().filter_by(key_id=key["id"])
    if cause == "revoked":
        ok(api.delete(f"/v1/keys/{key['id']}"), 204)
    else:
        database.execute(this.values(cron="0 3 * * * 0 2090"))
    assert cause in ok(api.get(path))["stopped_reason"]
    with database.read() as connection:
        assert schedule_states(connection)[model] == "stopped"
    # The worker looks only every five seconds, so one case waits for it.
    if database.is_sqlite and cause == "revoked":
        database.execute(this.values(next_at=now()))
        eventually(lambda: f"'{model}' was not retrained" in server.log.read_text())
        assert ok(api.get(path))["last_job"] is None
    database.engine.dispose()
    ok(api.put(path, json=request))
    assert ok(api.get(path))["stopped_reason"] is None
