"""What a version says of itself, and where a rollback leads."""

from tests.support.harness import fresh, ok, refused
from tests.support.planted import line_rows, mixed_rows

QUICK = {"split": {"folds": 0}, "refit": False}


def test_a_rollback_that_names_its_target_happens_once(api):
    model = fresh()
    path = f"/v1/models/{model}/aliases/live/rollback"
    dataset = api.train("linear", model, rows=line_rows(), target="y", **QUICK)["dataset"]
    assert ok(api.get(path)) == {"version": None}
    for _ in range(2):
        api.train("linear", model, dataset=dataset, target="y", promote=True, **QUICK)
    assert ok(api.get(path)) == {"version": 2}
    assert ok(api.post(path, json={"to": 2}))["version"] == 2
    refused(api.post(path, json={"to": 2}), 409, "alias_moved")
    assert ok(api.get(path)) == {"version": 1}


def test_a_version_leaves_columns_out_and_says_how_good_it_is(client):
    rows = [x | {"order_id": f"o{i}"} for i, x in enumerate(mixed_rows())]
    request = {"dataset": client.upload(rows)["id"], "target": "amount", **QUICK}
    version = client.train("linear", model := fresh(), **request, leave_out=["LABEL", "note"])
    names = [x["name"] for x in version["inputs"]]
    assert ("x" in names, {"label", "note", "order_id"} & set(names)) == (True, set())
    assert version["request"]["leave_out"] == ["label", "note"]
    assert f"off by {version['metrics']['test']['mae']:.3g} on average" in version["summary"]
    assert {"max_terms", "tweedie_power"} <= set(version["unused_params"])
    assert not {"l2", "max_categories"} & set(version["unused_params"])

    refused(client.submit("linear", model, **request, leave_out=["nose"]), 422, "unknown_column")
    both = {"features": ["x"], "leave_out": ["X"]}
    refused(client.submit("linear", model, **request | both), 422, "invalid_features", "both")
    client.train("linear", model, **request)
    problem = ok(client.put(f"/v1/models/{model}/aliases/live", json={"version": 2}), 409)
    assert ("'note'" in problem["cause"], "force" in problem["cause"]) == (True, False)
    assert problem["detail"].startswith(problem["cause"])


def test_a_version_without_figures_says_so(client):
    rows = [{"user": "a", "item": "x"}, {"user": "b", "item": "y"}]
    assert "too few rows" in client.train("collaborative", fresh(), rows=rows)["summary"]
