"""The tree engine and its explanations, against XGBoost and against the definition."""

import math
from itertools import permutations

import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from models.families.xgboost.convert import convert
from models.kernels.shapley import shapley_values
from models.kernels.tree_sweeps import plan_sweeps
from models.kernels.trees import TreeEnsemble

seeds = st.integers(0, 2**31)
#: By default XGBoost splits off one category at a time, and our models split by sets too.
SETTINGS = {"max_cat_to_onehot": 4, "nthread": 1}


@given(
    seeds,
    st.sampled_from([0, 2, 4]),
    st.integers(1, 14),
    st.sampled_from([1, 3, 20, 70, 330]),
    # 31 categories are the most that are swept.
    st.sampled_from([0, 8, 31, 32, 40]),
)
def test_the_tree_engine_agrees_with_xgboost(seed, classes, depth, asked, categories):
    random = np.random.default_rng(seed)
    levels = np.array([0, 0, 3 * bool(categories), categories], np.uint32)
    x = np.column_stack(
        [random.normal(size=(400, 2)).round(1), random.integers(0, [3, categories or 40], (400, 2))]
    )
    y = np.sin(x).sum(axis=1) + random.normal(size=400)
    x[random.random(x.shape) < 0.15] = np.nan
    kinds = {"feature_types": ["c" if n else "q" for n in levels], "enable_categorical": True}
    settings = {
        0: {},
        2: {"objective": "binary:logistic"},
        4: {"objective": "multi:softprob", "num_class": 4},
    }[classes]
    label = np.digitize(y, [0.5, -1, -2][: classes - 1]) if classes else y
    data = xgboost.DMatrix(x[:200], label[:200], **kinds)
    booster = xgboost.train(settings | SETTINGS | {"max_depth": depth}, data, 9)
    expected = booster.predict(xgboost.DMatrix(x[-asked:], **kinds), output_margin=True)
    engine = TreeEnsemble(convert(booster, levels))
    served = engine(x[-asked:])
    np.testing.assert_allclose(served, expected.reshape(asked, -1), atol=1e-5)
    np.testing.assert_array_equal(served[-1:], engine(x[-1:]))


@pytest.mark.parametrize("depth", [6, 9])
def test_more_thresholds_than_a_byte_counts_give_the_answers_of_single_rows(depth):
    random = np.random.default_rng(0)
    x = random.normal(size=(2_400, 2))
    y = np.sin(20 * x[:, 0]) + x[:, 1] + random.normal(size=len(x))
    x[random.random(x.shape) < 0.05] = np.nan
    settings = {"max_depth": depth, "max_bin": 2_000, "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(x, y), 80)
    layout = convert(booster, np.zeros(2, np.uint32))
    slots = plan_sweeps(layout).ranked_slots
    assert np.bincount(slots).max() > 1
    # These rows lie on the thresholds, as XGBoost takes those from the training values.
    engine = TreeEnsemble(layout)
    np.testing.assert_allclose(engine(x)[:, 0], booster.inplace_predict(x), atol=1e-4)
    x[:4] = [[np.inf, 0], [-np.inf, 0], [1e100, -1e100], [-0.0, 0.0]]
    np.testing.assert_array_equal(engine(x), np.vstack([engine(row[None]) for row in x]))


@given(st.integers(0, 2**31))
def test_tree_explanations_are_exact_shapley_values(seed):
    random = np.random.default_rng(seed)
    x = np.column_stack([random.normal(size=(80, 3)), random.integers(0, 5, 80)])
    y = np.digitize(x[:, 0] * x[:, 1] + x[:, 2] * (x[:, 3] % 2), [-0.3, 0.3])
    x[random.random(x.shape) < 0.1] = np.nan
    data = xgboost.DMatrix(x, y, feature_types=list("qqqc"), enable_categorical=True)
    settings = {"objective": "multi:softprob", "num_class": 3, "min_child_weight": 0} | SETTINGS
    layout = convert(xgboost.train(settings, data, 3), np.array([0, 0, 0, 5], np.uint32))
    ensemble = TreeEnsemble(layout)
    row = x[0]
    references = x[1 : 2 + seed % 30]
    players = np.array([0, 1, 1, 2])

    expected = np.zeros(3)
    for order in permutations(range(3)):
        worth = [
            ensemble(np.where(np.isin(players, order[:n]), row, references))[:, 2].mean()
            for n in range(4)
        ]
        expected[list(order)] += np.diff(worth) / math.factorial(3)
    arrays = [layout[name] for name in ("nodes", "tables", "values", "trees")]
    arrays.append(np.zeros(len(layout["nodes"]), np.uint32))
    # The first row leaves its notes on the references for the second.
    found = shapley_values(x[[5, 0]], references, np.array([2, 2]), players.astype("u4"), *arrays)
    assert found[1] == approx(expected, abs=1e-9)
