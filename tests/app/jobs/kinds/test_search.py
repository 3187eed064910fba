"""Searches over params, on one worker and on several."""

import numpy as np
import pytest
import sqlalchemy as sa

from app.db import schema
from tests.conftest import SECOND_DATABASE
from tests.support.drill import open_database
from tests.support.harness import Process, Server, eventually, fresh, ok, refused
from tests.support.planted import ENDLESS, line_rows
from tests.support.shop import Shop

#: Each trial takes about half a second.
SLOW_SEARCH = {
    "rows": line_rows(),
    "target": "y",
    "params": ENDLESS | {"max_iterations": 12_000},
    "search": {"params": {"l2": list(range(12))}},
    "split": {"folds": 0},
    "refit": False,
}


def cubic_rows():
    random = np.random.default_rng(0)
    return [
        {"t": t, "x": x, "y": x**3 - x + random.normal(0, 0.3)}
        for t, x in enumerate(random.normal(size=300))
    ]


def test_a_grid_is_judged_on_validation_alone(api):
    search = {"params": {"degree": [1, 2, 3], "l2": [0, 1_000]}}
    request = {"target": "y", "features": ["x"], "search": search, "split": {"time": "t"}}
    version = api.train("linear", fresh(), rows=cubic_rows(), **request)
    trials = version["search"]["trials"]
    assert (len(trials), trials[0]["params"]) == (6, {"degree": 3, "l2": 0})
    assert version["params"].items() >= trials[0]["params"].items()
    assert trials[0]["validation"] == version["metrics"]["validation"]

    spoiled = [row | {"y": 99} if row["t"] >= 240 else row for row in cubic_rows()]
    again = api.train("linear", fresh(), rows=spoiled, **request)["search"]["trials"]
    assert [x["validation"] for x in again] == [x["validation"] for x in trials]


def test_ranges_and_budgets(client):
    ranges = {"degree": {"low": 1, "high": 4}, "l2": {"low": 0.001, "high": 1000, "log": True}}
    request = {"rows": cubic_rows(), "target": "y", "features": ["x"]}
    search = {"params": ranges, "trials": 15, "metric": "r2"}
    board = client.train("linear", fresh(), **request, search=search)["search"]
    scores = [trial["validation"]["r2"] for trial in board["trials"]]
    assert (len(scores), scores) == (15, sorted(scores, reverse=True))
    assert board["trials"][0]["params"]["degree"] in (3, 4)
    timed = client.train("linear", fresh(), **request, search={"params": ranges, "seconds": 1})
    assert 1 <= len(timed["search"]["trials"]) < 1_000

    for params, mention in (
        ({"depth": [1]}, "depth"),
        ({"degree": {"low": 0, "high": 3}}, "degree"),
    ):
        refused(
            client.submit("linear", fresh(), **request, search={"params": params}),
            422,
            "invalid_request",
            mention,
        )


def test_a_failed_trial_is_listed_and_passed_over(client):
    request = {"rows": line_rows(), "target": "y", "params": {"solver": "gradient_descent"}}
    good, bad = client.train(
        "linear", fresh(), **request, search={"params": {"learning_rate": [9, 0.5]}}
    )["search"]["trials"]
    assert (good["params"], "diverged" in bad["error"]) == ({"learning_rate": 0.5}, True)
    job = ok(
        client.submit("linear", fresh(), 60, **request, search={"params": {"learning_rate": [9]}})
    )
    assert job["error"]["code"] == "search_failed"


@pytest.mark.parametrize("database_url", [SECOND_DATABASE], indirect=True)
def test_a_search_spreads_over_workers_and_outlives_one(tmp_path, database_url):
    with (
        Server(tmp_path, database_url, worker_slots=1) as server,
        Process(tmp_path, database_url, "worker", worker_slots=1) as other,
    ):
        api = server.client
        # Both workers must be warm, or one could take every trial.
        endless = {"rows": line_rows(), "target": "y", "params": ENDLESS}
        warming = [ok(api.submit("linear", fresh(), **endless), 202) for _ in range(4)]
        eventually(lambda: server.fits() and other.fits(), 90)
        for job in warming:
            ok(api.post(f"/v1/jobs/{job['id']}/cancel"))
        eventually(lambda: not server.fits() and not other.fits())
        job = ok(api.submit("linear", "m", **SLOW_SEARCH), 202)
        database = open_database(server)
        ended = sa.select(schema.trials.c.runner_id).where(schema.trials.c.outcome.is_not(None))
        eventually(lambda: len(set(database.query(ended).scalars())) == 2, 60)
        assert other.fits()
        other.kill()
        database.engine.dispose()
        assert api.job(job, wait=120)["version"] == 1
        trials = ok(api.get("/v1/models/m/versions/1"))["search"]["trials"]
        assert sorted(trial["params"]["l2"] for trial in trials) == list(range(12))
        assert len({trial["job"] for trial in trials}) == 2


def test_a_search_of_a_recommender(client):
    board = (
        Shop(client)
        .train(search={"params": {"l2": [100, 0.3]}, "metric": "rmse"})
        .version["search"]
    )
    assert board["trials"][0]["params"] == {"l2": 0.3}
