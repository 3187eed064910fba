"""`auto`: its blend and its budget."""

from pytest import approx  # noqa: PT013

from tests.support.harness import fresh
from tests.support.planted import FEATURES, mixed_rows

AMOUNT = {"target": "amount", "features": FEATURES}


def test_auto_blends_and_its_settled_params_repeat_it(client):
    request = {"rows": mixed_rows(600), "target": "label", "features": FEATURES}
    version = client.train("auto", fresh(), **request, params={"max_members": 3})
    board = version["details"]["leaderboard"]
    assert {entry["family"] for entry in board} == {"logistic", "forest", "xgboost"}
    assert version["metrics"]["validation"]["log_loss"] <= board[0]["validation_loss"] * 1.0001
    assert 1 <= len(version["params"]["members"]) <= 3
    again = client.train("auto", fresh(), **request, params=version["params"])
    assert again["metrics"]["test"] == approx(version["metrics"]["test"], abs=1e-3)


def test_auto_leaves_out_what_it_has_no_time_for(client):
    dataset = client.upload(mixed_rows(20_000))["id"]
    version = client.train("auto", fresh(), dataset=dataset, **AMOUNT, params={"budget_seconds": 1})
    assert 1 <= len(version["details"]["leaderboard"]) < 10
