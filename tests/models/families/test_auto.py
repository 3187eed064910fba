"""`auto`: its blend, its folds, its limits and its network."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from models.kernels import network
from models.run import Run
from models.training import driver
from models.training.split import Holdout, with_rotations
from tests.support.driver import columns, outputs, spec_of, train
from tests.support.harness import fresh
from tests.support.planted import FEATURES, mixed_rows

AMOUNT = {"target": "amount", "features": FEATURES}


def waves(count, seed=0):
    """A smooth part, a step, and a category's effect."""
    random = np.random.default_rng(seed)
    a, b = random.uniform(-2, 2, (2, count))
    kind = random.integers(0, 12, count)
    y = np.sin(3 * a) + a * b + 2 * (b > 1) + kind % 3 + random.normal(0, 0.2, count)
    return columns(a=a, b=b, kind=np.char.add("k", kind.astype(str)), y=y)


def test_auto_blends_on_folds_and_its_settled_params_repeat_it(client):
    request = {"rows": mixed_rows(120), "target": "label", "features": FEATURES}
    version = client.train("auto", fresh(), **request, params={"max_members": 3})
    board = version["details"]["leaderboard"]
    assert {entry["family"] for entry in board} == {"logistic", "forest", "xgboost", "embedding"}
    assert version["details"]["folds"] == 4
    assert 1 <= len(version["params"]["members"]) <= 3
    again = client.train("auto", fresh(), **request, params=version["params"])
    assert again["metrics"]["test"] == approx(version["metrics"]["test"], abs=1e-3)


def test_a_search_that_ends_within_its_budget_repeats_whichever_thread_is_first():
    spec = spec_of("auto", waves(60), target="y")
    splitter = Holdout(spec.request.split, 0)
    first, second = (driver.train(spec, splitter, driver.local, Run(threads=x)) for x in (1, 3))
    assert first.report.params == second.report.params


def test_a_few_separable_rows_do_not_make_a_blend_certain():
    x = np.random.default_rng(1).normal(size=(60, 2))
    labels = np.char.add("c", np.digitize(x[:, 0], [-0.5, 0.5]).astype(str))
    trained = train("auto", table := columns(a=x[:, 0], b=x[:, 1], y=labels), target="y")
    # No validation row is misclassified, and one test row is.
    assert trained.report.metrics.validation["accuracy"] == 1
    assert trained.report.metrics.test["log_loss"] < trained.report.baseline.test["log_loss"]
    probabilities = outputs(trained, table)
    assert probabilities.min() > 0.005
    assert probabilities.sum(axis=1) == approx(1)


def test_auto_leaves_out_what_it_has_no_time_for(client):
    dataset = client.upload(mixed_rows(20_000))["id"]
    version = client.train("auto", fresh(), dataset=dataset, **AMOUNT, params={"budget_seconds": 1})
    assert 1 <= len(version["details"]["leaderboard"]) < 10
    assert version["details"]["folds"] == 1


def test_a_latency_that_nothing_meets_gives_the_quickest_member_and_a_warning():
    params = {"max_latency_ms": 1e-6, "budget_seconds": 2}
    report = train("auto", waves(100), target="y", params=params).report
    board = report.details["leaderboard"]
    assert min(board, key=lambda x: x["latency_ms"])["share"] == 1
    assert any("max_latency_ms" in x for x in report.warnings)
    assert report.latency_ms > 0


def test_folds_hold_out_each_row_before_the_test_once_and_keep_groups_whole():
    groups = np.arange(300) // 3
    table = columns(x=np.arange(300) * 0.5, y=np.arange(300) % 7 * 0.5, g=groups)
    data = (spec := spec_of("auto", table, target="y", split={"group": "g"})).read()
    parts = with_rotations(data.keys, data.split(Holdout(spec.request.split, 0)), 0)
    folds = [parts, *parts.rotations]
    assert sorted(np.concatenate([x.validation for x in folds])) == parts.before_test.tolist()
    for fold in folds:
        assert fold.before_test.tolist() == parts.before_test.tolist()
        assert not set(groups[fold.train]) & set(groups[fold.validation])


@pytest.mark.parametrize("heads", [1, 3])
def test_the_network_learns_waves_steps_and_categories(heads):
    members = [{"family": "embedding", "params": {"heads": heads, "frequency": 1}}]
    trained = train("auto", waves(2_000), target="y", params={"members": members})
    assert trained.report.metrics.test["rmse"] < 0.2 * trained.report.baseline.test["rmse"]
    odd = columns(a=[1e30, np.nan], b=[-1e30, 0.0], kind=["new", "k1"])
    assert np.abs(outputs(trained, odd)).max() < 20


@pytest.mark.parametrize("classes", [1, 3])
def test_the_networks_gradient_is_that_of_its_loss(classes):
    random, shape = np.random.default_rng(0), network.Shape(3, 2, 1, 4, 5, 2, 2, classes)
    start = random.normal(0, 0.4, sum(a * b for a, b in network.sizes(shape))).astype(np.float32)
    numbers = random.normal(size=(6, 3)).astype(np.float32)
    codes, y = random.integers(0, 4, (6, 1), np.int32), random.integers(0, 3, 6) * 1.0
    weights = random.random(6)

    def loss(vector):
        # The first step trains the second head.
        found = network.predict(numbers, codes, vector, shape, True)[1]
        by_class = np.logaddexp.reduce(found, axis=1) - found[range(6), y.astype(int) % classes]
        return np.mean(weights * (by_class if classes > 1 else (found[:, 0] - y) ** 2 / 2))

    state, kind = np.zeros((4, len(start)), np.float32), network.CLASSES * (classes > 1)
    state[0], none = start, np.zeros_like(start)
    data, batches = (numbers, codes, y, weights), np.arange(6)[None]
    network.learn(data, batches, state, shape, none, none, (kind, 0.0, 0.0), 0)
    steps = np.eye(len(start), dtype=np.float32) / 500
    expected = [(loss(start + x) - loss(start - x)) * 250 for x in steps]
    # After one step, Adam's first moment is a tenth of the gradient.
    assert 10 * state[2] == approx(expected, abs=3e-3, rel=0.02)
