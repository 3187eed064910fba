"""Versions, aliases and deletion."""

import numpy as np
import pytest

from tests.conftest import on_second_database
from tests.support import drill
from tests.support.harness import ADMIN_KEY, eventually, fresh, ok, refused
from tests.support.planted import ENDLESS, line_rows


def served(api, model, **params):
    answer = api.predict(model, [{"x": 1}], **params)
    assert answer["predictions"] == [pytest.approx(answer["version"])]
    return answer["version"]


def move(api, model, version, alias="live", **body):
    return api.put(f"/v1/models/{model}/aliases/{alias}", json={"version": version, **body})


def test_a_version_records_its_lineage(api):
    dataset = api.upload(line_rows())
    version = api.train("xgboost", fresh(), dataset=dataset["id"], target="y", seed=7)
    assert (version["dataset"], version["seed"], version["family"]) == (dataset["id"], 7, "xgboost")
    assert version["libraries"]["numpy"] == np.__version__
    assert version["libraries"].keys() >= {"fitserve", "python", "xgboost"}
    assert version["request"]["params"]["n_estimators"] is None
    assert version["params"]["n_estimators"] >= 1
    assert version["rows"].items() >= {"train": 36, "validation": 12, "test": 12}.items()


def test_live_moves_only_when_asked(api):
    model = drill.train_slopes(api, fresh(), 2)
    assert (served(api, model), served(api, model, version=2)) == (1, 2)
    ok(move(api, model, 2, "staging"))
    assert (served(api, model), served(api, model, version="staging")) == (1, 2)
    rows = [{"x": x, "y": 3 * x} for x in range(5)]
    assert api.train("linear", model, rows=rows, target="y", promote=True)["aliases"] == ["live"]
    assert served(api, model) == 3
    refused(api.try_predict(model, [], version=9), 404, "version_not_found")


def test_each_rollback_goes_one_move_further_back(api):
    model = drill.train_slopes(api, fresh(), 4)
    path = f"/v1/models/{model}/aliases/live"
    for version in (2, 3, 4):
        ok(move(api, model, version))
    ok(api.delete(f"/v1/models/{model}/versions/2"), 204)
    for expected in (3, 1):
        assert ok(api.post(f"{path}/rollback"))["version"] == served(api, model) == expected
    refused(api.post(f"{path}/rollback"), 409, "nothing_to_roll_back")
    history = [(x["reason"], x["version"]) for x in ok(api.get(f"{path}/history"))["items"]]
    assert history[:3] == [("rollback", 1), ("rollback", 3), ("move", 4)]
    assert history[-1] == ("first", 1)


@pytest.mark.parametrize(
    ("change", "mention"),
    [
        ({"features": ["x", "z"]}, "new input 'z'"),
        ({"target": "w"}, "'w'"),
        ({"positive": "a"}, "positive"),
    ],
)
def test_a_move_that_breaks_callers_needs_force(client, change, mention):
    rows = [{"x": x, "z": x % 3, "y": "ab"[x > 5], "w": "ab"[x > 4]} for x in range(10)]
    request, model = {"rows": rows, "target": "y", "features": ["x"]}, fresh()
    client.train("logistic", model, **request)
    result = ok(client.submit("xgboost", model, 60, **request | change, promote=True))["result"]
    assert not result["live"]
    assert mention in result["warnings"][-1]
    refused(move(client, model, 2), 409, "breaking_change", mention)
    ok(move(client, model, 2, force=True))
    own_route = client.post(f"/v1/logistic/{model}/predict", json={"rows": []})
    refused(own_route, 409, "wrong_family", f"/v1/models/{model}/predict")
    refused(client.submit("linear", model, rows=rows, target="x"), 409, "task_mismatch")


def test_what_is_needed_cannot_be_deleted(api):
    model = drill.train_slopes(api, fresh(), 2)
    base, dataset = f"/v1/models/{model}", ok(api.get(f"/v1/models/{model}/versions/2"))["dataset"]
    ok(move(api, model, 2, "staging"))
    refused(api.delete(f"/v1/datasets/{dataset}"), 409, "dataset_in_use", f"{model}:2")
    refused(api.delete(f"{base}/versions/2"), 409, "version_in_use", "staging")
    refused(api.delete(f"{base}/aliases/live"), 409, "live_is_required")
    ok(api.delete(f"{base}/aliases/staging"), 204)
    ok(api.delete(f"{base}/versions/2"), 204)

    job = ok(api.submit("linear", model, dataset=dataset, target="y", params=ENDLESS), 202)
    refused(api.delete(base), 409, "model_in_use", job["id"])
    refused(api.delete(f"/v1/datasets/{dataset}"), 409, "dataset_in_use", job["id"])
    ok(api.post(f"/v1/jobs/{job['id']}/cancel"))
    ok(api.delete(f"/v1/datasets/{dataset}"), 204)
    assert api.train("linear", model, rows=line_rows(), target="y")["version"] == 3

    ok(api.delete(base), 204)
    refused(api.try_predict(model, []), 404, "model_not_found")
    api.train("linear", model, rows=line_rows(), target="y")
    assert api.predict(model, [{"x": 1}])["predictions"] == [pytest.approx(3.25)]


@on_second_database
def test_moving_live_drops_no_request(server, connect):
    model = drill.train_slopes(server.client, fresh(), 2)
    with server.second_api("--workers", "2") as both:
        assert drill.move_alias_under_load(both, model, moves=21).keys() == {1, 2}
        callers = [connect(both.url, ADMIN_KEY) for _ in range(6)]
        eventually(lambda: all(served(caller, model) == 2 for caller in callers))


def test_lists_are_paged(api):
    model = drill.train_slopes(api, fresh(), 3)
    first = ok(api.get(f"/v1/models/{model}/versions", params={"limit": 2}))
    rest = ok(api.get(f"/v1/models/{model}/versions", params={"cursor": first["next"]}))
    assert [x["version"] for x in first["items"] + rest["items"]] == [3, 2, 1]
    assert rest["next"] is None
