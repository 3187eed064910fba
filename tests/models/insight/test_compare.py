"""Comparing versions, and promotion on merit."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from models.insight.compare import challenge, challenge_as_fresher, compare
from tests.support.driver import columns, table_of, train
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
        assert result["comparison"]["rows"] == approx(0.2 * 400, abs=15)
        assert result["comparison"]["rows"] + result["comparison"]["rows_seen_in_training"] == 120


def test_if_better_for_a_recommender(client):
    few = rating_rows()[::8]
    shop = Shop(client).train(rows=few)
    job = client.submit(
        "collaborative", shop.model, 60, rows=rating_rows(), rating="rating", promote="if_better"
    )
    result = ok(job)["result"]
    assert (result["live"], result["comparison"]["metric"]) == (True, "ndcg_at_10")
    assert result["comparison"]["metrics"]["ndcg_at_10"]["second"] < 0.8


def noisy(count, seed):
    """So many features that each further row helps."""
    x = np.random.default_rng(seed).normal(size=(61, count))
    return {f"x{i}": values for i, values in enumerate(x[1:])} | {"y": x[0] * 6 + x[1:].sum(axis=0)}


def test_a_challenger_with_more_rows_is_not_judged_by_a_fit_on_fewer():
    ratios = []
    for seed in range(10):
        both, fixed = noisy(450, seed), {"target": "y", "params": {"l2": 0}, "split": {"folds": 0}}
        live = train("linear", columns(**{name: x[:250] for name, x in both.items()}), **fixed)
        comparison, _ = challenge(live.artifact, train("linear", columns(**both), **fixed))
        assert comparison.rows + comparison.rows_seen_in_training == 90
        ratios.append(comparison.metrics["rmse"].second / comparison.metrics["rmse"].first)
    # By least squares, 410 rows against 250 give 0.94, and the 270 training rows 0.99.
    assert np.mean(ratios) < 0.965


def test_a_fresher_version_loses_only_if_it_is_worse_beyond_noise():
    both = noisy(600, 0) | {"at": np.arange(600)}
    fixed = {"target": "y", "params": {"l2": 0}, "split": {"time": "at", "folds": 0}}
    live = train("linear", columns(**{name: x[:500] for name, x in both.items()}), **fixed)
    fresher = train("linear", columns(**both), **fixed)
    # All its new rows are test rows, so a fit on the others is the live version again.
    assert challenge(live.artifact, fresher)[0].metrics["rmse"].difference == approx(0, abs=1e-6)
    comparison, lost = challenge_as_fresher(live.artifact, live.report, fresher)
    assert (comparison.rows, lost) == (50, None)
    blunt = train("linear", columns(**both), **fixed | {"params": {"l2": 1e6}})
    assert "Its rmse is" in challenge_as_fresher(live.artifact, live.report, blunt)[1]


@pytest.mark.parametrize("family", ["kmeans", "pca", "anomaly"])
def test_a_fresher_version_without_a_target_is_not_refused(family):
    x = np.random.default_rng(0).normal(size=(3, 900)) * np.linspace(1, 3, 900)
    live, new = (train(family, columns(a=x[0, :n], b=x[1, :n], c=x[2, :n])) for n in (600, 900))
    comparison, lost = challenge_as_fresher(live.artifact, live.report, new)
    assert (comparison.rows > 30, lost) == (True, None)


def test_rows_that_a_version_was_tuned_on_are_not_compared():
    table = columns(**noisy(400, 0))
    first, second = (train("linear", table, target="y", refit=False).artifact for _ in range(2))
    assert compare(first, second, table).rows == 80


def test_versions_with_other_class_weights_are_compared_by_auc():
    old, new = (table_of(mixed_rows(seed=seed)) for seed in (0, 1))
    weighted = {"target": "label", "params": {"class_weight": {"yes": 5}}}
    challenger = train("logistic", new, **weighted)
    for fields, metric in ((weighted, "weighted_log_loss"), ({"target": "label"}, "auc")):
        assert challenge(train("logistic", old, **fields).artifact, challenger)[0].metric == metric


def test_a_recommender_with_more_feedback_wins():
    random = np.random.default_rng(0)
    tastes = random.normal(size=(400, 3)) @ random.normal(size=(3, 200))
    picks = np.argsort(-1.5 * tastes - random.gumbel(size=tastes.shape))[:, :25].ravel()
    order = random.permutation(len(picks))
    live, new = (
        train("collaborative", columns(user=order[:count] // 25, item=picks[order[:count]]))
        for count in (8_000, 9_000)
    )
    assert challenge(live.artifact, new)[1] is None
