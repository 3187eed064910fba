"""Retraining on a schedule."""

from datetime import date, timedelta

import numpy as np
import pytest

from app.alerts.records import open_alert
from app.db.schema import alerts, datasets, jobs, models, now, schedules, segments, versions
from app.operations.status import schedule_states
from tests.conftest import SECOND_DATABASE
from tests.support.drill import open_database
from tests.support.harness import eventually, fresh, ok, refused
from tests.support.planted import line_rows


def sales(month, count=100, factor=1):
    random = np.random.default_rng(month)
    return [
        {"day": str(date(2024, 1, 1) + timedelta(20 * month + i // 5)), "x": x}
        | {"y": round(factor * (3 * x + random.normal()), 3)}
        for i, x in enumerate(random.normal(20, 4, count).round(4).tolist())
    ]


def open_alerts(server, model):
    database, query = open_database(server), alerts.select().filter_by(resolved_at=None)
    found = database.query(query.join(models).where(models.c.name == model)).all()
    database.engine.dispose()
    return {x.kind: x.detail for x in found}


class Scheduled:
    def __init__(self, api, rows, family="linear", **request):
        self.api, self.model, self.seen = api, fresh(), None
        self.base, self.path = f"/v1/models/{self.model}", f"/v1/models/{self.model}/schedule"
        self.first = self.upload(rows)
        api.train(family, self.model, dataset=self.first["id"], **request)

    def upload(self, rows, **options):
        return self.api.upload(rows, **{"name": self.model} | options)

    def set(self, **options):
        request = {"cron": "* * * * * *", "dataset": self.model} | options
        return ok(self.api.put(self.path, json=request))

    def next_run(self):
        def ended():
            run = ok(self.api.get(self.path))["last_run"]
            return run and run["job"] != self.seen and run["outcome"] != "running" and run

        self.seen = (run := eventually(ended, 90))["job"]
        return run

    def run(self, rows, **options):
        self.upload(rows, **options)
        return self.next_run()

    def live(self):
        return ok(self.api.get(f"{self.base}/versions/live"))

    def rows(self):
        return self.api.rows_of({"id": self.live()["dataset"]})


@pytest.fixture
def scheduled():
    """Makes models, and deletes their schedules, which would keep a shared worker busy."""
    made = []
    yield lambda *args, **request: made.append(Scheduled(*args, **request)) or made[-1]
    for each in made:
        ok(each.api.delete(each.path), 204)


@pytest.fixture
def server(shared_server):
    """Each run waits for the clock and a job, so few tests take both databases."""
    return shared_server("sqlite")


def counts(run):
    return [run["history"][x] for x in ("kept", "added", "replaced")]


def test_a_history_outlasts_a_broken_upload_and_a_rollback(shared_server, scheduled):
    api = (server := shared_server(SECOND_DATABASE)).client
    model = scheduled(api, sales(0) + sales(1), target="y", features=["x"])
    corrected = [sales(1)[0] | {"y": 61.5}, *sales(1)[1:]]
    model.upload(corrected + sales(2))
    model.upload(sales(3), append_to=model.first["id"])
    model.set()
    run = model.next_run()
    assert (run["outcome"], counts(run)) == ("live", [199, 200, 1])
    expected = sales(0) + corrected[1:] + corrected[:1] + sales(2) + sales(3)
    assert model.rows() == expected
    database, stored = (
        open_database(server),
        segments.select().join(datasets, datasets.c.blob_id == segments.c.blob_id),
    )
    assert database.query(
        stored.where(datasets.c.id == run["history"]["dataset"])
    ).one().part_rows == [201]
    database.engine.dispose()
    page = ok(api.get(f"/v1/datasets/{model.live()['dataset']}/rows?cursor=99&limit=2"))
    assert page["items"] == expected[99:101]

    run = model.run(sales(4, factor=100))
    assert (run["outcome"], run["version"]) == ("held_back", None)
    assert "other units" in open_alerts(server, model.model)["schedule_held_back"]
    ok(api.post(f"{model.base}/aliases/live/rollback"))
    assert counts(model.run(sales(5))) == [400, 100, 0]
    eventually(lambda: not open_alerts(server, model.model))
    assert model.rows() == expected + sales(5)

    live = model.live()
    again = api.train("linear", fresh(), **live["request"])
    assert again["metrics"] == live["metrics"]
    assert api.run(model.model, "diagnose")
    assert api.upload(sales(6), append_to=live["dataset"], name=fresh())["rows"] == 600


def test_a_window_an_accepted_upload_and_the_newest_alone(client, scheduled):
    model = scheduled(client, sales(0) + sales(1), target="y", features=["x"])
    model.upload(sales(2))
    model.set(window_days=30)
    assert model.next_run()["history"]["outside_window"] == 150
    assert model.rows() == sales(1)[50:] + sales(2)

    refused(client.post(f"{model.path}/accept"), 409, "not_held_back")
    assert model.run(sales(3, factor=100))["outcome"] == "held_back"
    assert len(ok(client.get(model.path))["held_back"]) == 1
    assert not ok(client.post(f"{model.path}/accept", json={"replace_history": True}))["held_back"]
    assert model.next_run()["outcome"] == "live"
    assert model.rows() == sales(3, factor=100)

    model.set(keep_history=False, window_days=30)
    newest = model.upload(sales(4, factor=100))
    assert model.next_run()["history"]["dataset"] == newest["id"]


def test_a_trial_is_not_ended_by_a_promotion(client, scheduled):
    """Both kinds go step by step together, and so share their waits."""
    trials = {"canary": {"version": 2, "share": 0.1}, "shadow": {"version": 2}}
    made = {kind: scheduled(client, sales(0), target="y", features=["x"]) for kind in trials}
    for kind, model in made.items():
        client.train("linear", model.model, **model.live()["request"])
        ok(client.put(f"{model.base}/aliases/live", json={"version": 1, kind: trials[kind]}))
        model.upload(sales(1))
        model.set()
    for kind, model in made.items():
        assert kind in model.next_run()["detail"]
        request = model.live()["request"] | {"promote": True}
        assert client.train("linear", model.model, **request)["aliases"] == ["live"]
        found = ok(client.get(model.base))
        assert [*found["canaries"].values(), *found["shadows"].values()] == [trials[kind]]
        ok(client.post(f"{model.base}/aliases/live/rollback"))
    for model in made.values():
        assert model.next_run()["outcome"] == "live"
        assert len(model.rows()) == 200


def test_outcomes_are_learned_on_decay_and_outlive_the_log(server, scheduled):
    api = server.client
    model = scheduled(api, sales(0), target="y", features=["x"], split={"time": "day"})
    ok(api.patch(model.base, json={"log": {"key": "order"}}))

    def serve(month, **actual):
        rows = {f"o-{month}-{i}": row for i, row in enumerate(sales(month))}
        api.predict(model.model, [{"order": key, "x": row["x"]} for key, row in rows.items()])
        actual = {key: row["y"] for key, row in rows.items()} | actual
        outcomes = [{"key": key, "actual": y} for key, y in actual.items()]
        assert api.post(f"{model.base}/outcomes", json={"rows": outcomes}).is_success

    serve(1)
    model.set(cron=None, dataset=None, on_decay=True)
    eventually(lambda: ok(api.get(f"{model.base}/performance"))["versions"][0]["rows"] == 100)
    assert ok(api.get(model.path))["last_job"] is None
    database = open_database(server)
    with database.exclusive() as connection:
        found = connection.execute(models.select().filter_by(name=model.model)).one()
        open_alert(connection, found.id, "decay", "It is worse.", 1)
    database.engine.dispose()
    assert counts(model.next_run()) == [100, 100, 0]

    serve(2, **{"o-1-0": 60.0})
    eventually(
        lambda: sum(x["rows"] for x in ok(api.get(f"{model.base}/performance"))["versions"]) == 200
    )
    model.set(dataset=None)
    assert counts(model.next_run()) == [199, 100, 1]
    assert api.delete(f"{model.base}/log?all=true").is_success
    assert model.next_run()["outcome"] == "nothing_new"
    assert len(model.rows()) == 300


def test_a_recommender_takes_its_newest_tables_and_no_erased_user(client, scheduled):
    random = np.random.default_rng(0)
    events = [
        {
            "user": f"u{user}",
            "item": f"i{user % 4 * 30 + random.integers(30)}",
            "time": 1_700_000_000 + i,
        }
        for i, user in enumerate(random.integers(0, 100, 1_500))
    ]
    catalog, name = [{"item": f"i{i}", "price": 5 + i % 7} for i in range(120)], fresh()
    items = client.upload(catalog, name=name)["id"]
    model = scheduled(client, events[:1_200], "collaborative", time="time", items=items)
    model.set()
    assert (run := model.run(events[:1_350]))["outcome"] == "live", run
    ok(client.delete(f"{model.base}/users/u7"))
    model.next_run()
    assert model.run(events[1_150:])["outcome"] == "live"
    erased = {x["item"] for x in events[:1_350] if x["user"] == "u7"}
    expected = [x for x in events if x["user"] != "u7" or x["item"] not in erased]
    assert model.rows() == expected

    assert model.run(catalog[:20], name=name)["outcome"] == "held_back"
    newer = model.upload([x | {"price": x["price"] + 1} for x in catalog], name=name)
    assert model.next_run()["outcome"] == "live"
    assert model.live()["request"]["items"] == newer["id"]


def test_a_failed_job_raises_an_alert_until_one_succeeds(server, scheduled):
    model = scheduled(server.client, sales(0), target="y", features=["x"])
    model.set(dataset=fresh("typo"))
    assert "No dataset" in eventually(lambda: open_alerts(server, model.model))["schedule_failed"]
    model.set()
    eventually(lambda: not open_alerts(server, model.model))

    database, live = open_database(server), model.live()
    this = versions.update().filter_by(job_id=live["job"])
    database.execute(this.values(request=live["request"] | {"timeout_seconds": 1e-3}))
    model.upload(sales(1))
    # Mended before a second job can fail, after which the schedule would pause.
    eventually(lambda: ok(server.client.get(model.path))["last_job"])
    database.execute(this.values(request=live["request"]))
    assert "job" in eventually(lambda: open_alerts(server, model.model))["schedule_failed"]
    eventually(lambda: not open_alerts(server, model.model), 60)
    assert len(model.rows()) == 200
    database.engine.dispose()


def test_an_earlier_releases_schedule_regains_its_history(server, scheduled):
    model = scheduled(server.client, sales(0), target="y", features=["x"])
    request = model.live()["request"] | {"dataset": model.upload(sales(1))["id"], "promote": True}
    job = server.client.train("linear", model.model, **request)["job"]
    database = open_database(server)
    found = database.query(models.select().filter_by(name=model.model)).one()
    database.execute(jobs.update().filter_by(id=job).values(idempotency_key=f"{found.id}@2026"))
    database.engine.dispose()
    model.set()
    assert counts(model.next_run()) == [100, 100, 0]

    by_hand = request | {"dataset": model.upload(sales(2), name=fresh())["id"]}
    server.client.train("linear", model.model, **by_hand)
    assert counts(model.run(sales(3))) == [200, 200, 0]


def test_a_schedule_retrains_from_the_newest_upload(client):
    api = client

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
    assert job["error"] is None
    assert (job["result"]["live"], job["result"]["comparison"]["second_is_better"]) == (True, True)
    inputs = ok(api.get(f"/v1/models/{model}/schema"))["inputs"]
    assert [(x["name"], x["type"]) for x in inputs] == [("code", "category"), ("x", "number")]
    eventually(lambda: "no new upload" in (ok(api.get(path))["last_skipped"] or ""))
    ok(api.delete(path), 204)
    assert ok(api.get(f"/v1/models/{model}"))["versions"] == [1, 2]


def test_a_schedule_ignores_uploads_by_a_key_for_other_models(client, connect):
    api, model, name = client, fresh(), fresh()
    api.train("linear", model, dataset=api.upload(line_rows(), name=name)["id"], target="y")
    stranger = connect(api.base_url, api.new_key("train", models=["other"])["key"])
    stranger.upload([{"x": i, "y": -i} for i in range(99)], name=name)
    path = f"/v1/models/{model}/schedule"
    ok(api.put(path, json={"cron": "* * * * * *", "dataset": name}))
    assert "no new upload" in eventually(lambda: ok(api.get(path))["last_skipped"])
    ok(api.delete(path), 204)


def test_a_schedule_keeps_the_params_that_its_search_uses(server):
    model, name = fresh(), fresh()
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


@pytest.mark.parametrize(
    ("cause", "kind"), [("revoked", SECOND_DATABASE), ("five fields", "sqlite")]
)
def test_a_stopped_schedule_says_so(shared_server, connect, cause, kind):
    server = shared_server(kind)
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
    if cause != "revoked":
        database.execute(this.values(next_at=now()))
    assert cause in eventually(lambda: open_alerts(server, model))["schedule_stopped"]
    assert ok(api.get(path))["last_job"] is None
    database.engine.dispose()
    assert ok(api.put(path, json=request))["stopped_reason"] is None
    assert not open_alerts(server, model)
