"""Decision trees and forests."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from models.catalog import load_predictor
from models.tables.table import Table
from tests.support.driver import columns, evaluate, outputs, train
from tests.support.harness import fresh
from tests.support.planted import FEATURES, mixed_rows

WHOLE = {"validation": 0, "test": 0}
EARS = ["pointy"] * 5 + ["floppy"] * 5
ANIMALS = [
    {"ears": ears, "cat": cat, "weight": weight}
    for ears, cat, weight in zip(
        EARS, "yyyynynnnn", [7, 9, 8, 8, 10, 9, 15, 11, 18, 20], strict=True
    )
]


def test_information_gain_of_the_ten_animals(client):
    root, *leaves = client.train("tree", fresh(), rows=ANIMALS, target="cat", features=["ears"])[
        "details"
    ]["nodes"]
    assert (root["feature"], root["rows"], root["gain"]) == ("ears", 10, approx(0.278, abs=5e-4))
    pointy = leaves[root["right_if_in"] == ["pointy"]]
    assert (pointy["prediction"], pointy["probabilities"]) == ("y", approx([0.2, 0.8]))


def test_variance_reduction_and_the_stopping_rules(client):
    def grown(**params):
        request = {"rows": ANIMALS, "target": "weight", "task": "regression", "params": params}
        return client.train("tree", fresh(), **request)["details"]

    weights = np.array([animal["weight"] for animal in ANIMALS])
    cats = np.array([animal["cat"] == "y" for animal in ANIMALS])
    gain = weights.var() - (weights[cats].var() + weights[~cats].var()) / 2
    full = grown()
    assert (full["nodes"][0]["feature"], full["nodes"][0]["gain"], full["leaves"]) == (
        "cat",
        approx(gain),
        4,
    )
    assert grown(max_depth=1)["leaves"] == grown(min_samples_split=6)["leaves"] == 2
    assert grown(min_samples_leaf=2)["leaves"] == grown(min_gain=gain - 0.01)["leaves"] == 2
    assert grown(min_gain=gain + 0.01)["leaves"] == 1


def test_the_tree_that_is_read_back_is_the_one_served(client):
    rows = mixed_rows(600)
    version = client.train(
        "tree", fresh(), rows=rows, target="amount", features=["x", "noise", "color", "member"]
    )
    nodes = version["details"]["nodes"]

    def walk(row):
        node = nodes[0]
        while "feature" in node:
            if (value := row[node["feature"]]) is None:
                side = node["missing_goes"]
            else:
                right = (
                    value in node["right_if_in"]
                    if "right_if_in" in node
                    else value >= node["right_from"]
                )
                side = "right" if right else "left"
            node = nodes[node[side]]
        return node["prediction"]

    asked = [row | {"x": None} if i % 7 == 0 else row for i, row in enumerate(rows)]
    assert client.predict(version["model"], asked)["predictions"] == approx(
        [walk(row) for row in asked]
    )


def test_out_of_bag_error_is_honest(client):
    request = {"rows": mixed_rows(1_000), "target": "amount", "features": FEATURES}
    version = client.train("forest", fresh(), **request, split=WHOLE)
    unseen = client.evaluate(version["model"], rows=mixed_rows(1_000, seed=3))["metrics"]["rmse"]
    assert version["details"]["out_of_bag"]["rmse"] == approx(unseen, rel=0.15)
    assert version["metrics"]["train"]["rmse"] < 0.6 * unseen


@given(st.integers(0, 2**31), st.sampled_from(["entropy", "gini", None]), st.booleans())
def test_the_first_split_is_as_good_as_scikit_learns(seed, criterion, gaps):
    random = np.random.default_rng(seed)
    x = random.normal(size=(60, 3)).round(1)
    y = x[:, 0] + random.normal(size=60)
    y = np.digitize(y, [-0.5, 0.5]) if criterion else y
    x[random.random(x.shape) < 0.2 * gaps] = np.nan
    table = Table.infer(pl.DataFrame(x, list("abc")).with_columns(y=y))
    params = {"max_depth": 1, "criterion": criterion or "gini"}
    trained = train("tree", table, target="y", params=params, split=WHOLE)

    reference = (
        DecisionTreeClassifier(criterion=criterion) if criterion else DecisionTreeRegressor()
    )
    tree = reference.set_params(max_depth=1).fit(x, y).tree_
    nodes = trained.report.details["nodes"]
    assert nodes[0]["gain"] == approx(
        tree.impurity[0] - tree.impurity[1:] @ tree.n_node_samples[1:] / 60
    )
    # Serving sends each training row where growing did.
    predictor = load_predictor(trained.artifact.state)
    outputs = predictor.outputs(predictor.inputs.read_columns(table.frame))
    assert sorted(np.unique(outputs, axis=0, return_counts=True)[1]) == sorted(
        x["rows"] for x in nodes[1:]
    )


@pytest.mark.parametrize("family", ["xgboost", "forest"])
def test_a_category_with_many_values_helps_if_it_tells_and_else_does_no_harm(family):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 6_000))
    codes = random.integers(0, 80, (2, 6_000))
    odds = 3 * a * b + random.normal(size=80)[codes[0]] * 2
    data = {"a": a, "b": b, "y": random.logistic(odds) > 0}
    data |= {name: np.char.add("v", x.astype(str)) for name, x in zip("uv", codes, strict=True)}
    seen, new = (columns(**{x: y[at] for x, y in data.items()}) for at in np.s_[:2_000, 2_000:])

    def loss(features):
        trained = train(family, seen, target="y", features=list(features), split={"test": 0})
        return evaluate(trained, new).metrics["log_loss"]

    assert loss("abuv") < 1.04 * (without := loss("abu"))
    assert without < 0.9 * loss("ab")


def test_a_forest_whose_trees_all_agree_is_still_not_certain():
    table = columns(x=np.arange(100), y=np.arange(100) > 70)
    chances = outputs(train("forest", table, target="y"), table)
    assert 0.001 < chances.min() < 0.01
    assert chances.sum(axis=1) == approx(1)


def test_a_gap_that_training_never_had_is_no_extreme_value():
    x = np.random.default_rng(0).normal(size=2_000)
    trained = train("xgboost", columns(x=x, y=x), target="y")
    assert abs(outputs(trained, columns(x=[np.nan, 1.0]))[0, 0]) < 1
