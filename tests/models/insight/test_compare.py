"""Comparing versions, and promotion on merit."""

import pytest
from pytest import approx  # noqa: PT013

from tests.support.harness import fresh, ok
from tests.support.planted import FEATURES, mixed_rows, rating_rows
from tests.support.shop import Shop

AMOUNT = {"target": "amount", "features": FEATURES}


def test_compare(api):
    model, old = fresh(), mixed_rows()
    api.train("linear", model, rows=old, target="amount", features=["x"])
    api.train("linear", model, rows=old, **AMOUNT)
    api.train("linear", model, rows=mixed_rows(seed=4), **AMOUNT)
    new = mixed_rows(200, seed=1)
    result = api.run(model, "compare", versions=["live", 2], rows=old + new)
    expected = {
        "rows": 200,
        "rows_seen_in_training": 400,
        "second_is_better": True,
        "significant": True,
    }
    assert result.items() >= expected.items()
    rmse = result["metrics"]["rmse"]
    assert rmse["second"] == approx(api.evaluate(model, rows=new, version=2)["metrics"]["rmse"])
    assert rmse["interval"][0] < rmse["difference"] < rmse["interval"][1] < 0
    assert not api.run(model, "compare", versions=[2, 3], rows=new)["significant"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"rows": mixed_rows(200) + mixed_rows(400, seed=1)}, None),
        ({"rows": mixed_rows(seed=1), "params": {"l2": 1e6}}, "Its rmse is"),
        ({"rows": mixed_rows(200) + mixed_rows(20, seed=1)}, "new to both versions"),
        (
            {"rows": mixed_rows(seed=1), "split": {"validation": 0, "test": 0}},
            "No rows were held out",
        ),
    ],
    ids=["better", "worse", "too few new rows", "no split"],
)
def test_if_better(client, change, reason):
    model = fresh()
    client.train(
        "linear", model, rows=mixed_rows(200), **AMOUNT, params={"l2": 200}, promote="if_better"
    )
    result = ok(client.submit("linear", model, 60, **AMOUNT | change, promote="if_better"))[
        "result"
    ]
    assert result["live"] == (reason is None)
    assert ok(client.get(f"/v1/models/{model}"))["aliases"]["live"] == (1 if reason else 2)
    if reason:
        assert reason in result["not_promoted"]
    else:
        assert result["comparison"]["rows"] == approx(0.4 * 400, abs=25)
        assert result["comparison"]["rows"] + result["comparison"]["rows_seen_in_training"] == 240


def test_if_better_for_a_recommender(client):
    few = rating_rows()[::8]
    shop = Shop(client).train(rows=few)
    job = client.submit(
        "collaborative", shop.model, 60, rows=rating_rows(), rating="rating", promote="if_better"
    )
    result = ok(job)["result"]
    assert (result["live"], result["comparison"]["metric"]) == (True, "ndcg_at_10")
    assert result["comparison"]["metrics"]["ndcg_at_10"]["second"] < 0.8
