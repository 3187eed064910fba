"""The model call alone, on one core: our tree engine beside XGBoost's `inplace_predict`."""

import timeit
from functools import partial

import numpy as np
import xgboost

from benchmarks import rig
from models.families.xgboost.convert import convert
from models.kernels.trees import TreeEnsemble

SIZES = (1, 100, 1_000, 100_000)
#: Columns, how many of them are categories, the share of missing cells, depth and classes.
SHAPES = {
    "20 numbers, depth 6": (20, 0, 0.0, 6, 2),
    "Half categories, a fifth missing": (20, 10, 0.2, 6, 2),
    "500 columns": (500, 0, 0.0, 6, 2),
    "500 columns, one a category": (500, 1, 0.0, 6, 2),
    "Depth 12": (20, 0, 0.0, 12, 2),
    "50 classes": (20, 0, 0.0, 4, 50),
}


def best_seconds(call, rows):
    return min(timeit.repeat(call, number=max(1, 300 // rows), repeat=2 if rows > 1_000 else 9))


def leads(columns, categories, missing, depth, classes):
    random = np.random.default_rng(0)
    x = random.standard_normal((max(SIZES), columns), np.float32)
    x[:, :categories] = random.integers(0, 30, (len(x), categories))
    signal = np.sin(x[:, :16]).sum(axis=1) + random.normal(size=len(x))
    y = np.argsort(np.argsort(signal)) * classes // len(x)
    x[random.random(x.shape) < missing] = np.nan
    kinds = ["c"] * categories + ["q"] * (columns - categories)
    data = xgboost.DMatrix(x[:5_000], y[:5_000], feature_types=kinds, enable_categorical=True)
    loss = {"objective": "binary:logistic"}
    if classes > 2:
        loss = {"objective": "multi:softprob", "num_class": classes}
    settings = loss | {"max_depth": depth, "eta": 0.1, "max_bin": 64}
    booster = xgboost.train(settings, data, 200 if classes == 2 else 20)
    booster.set_param("nthread", 1)
    ours = TreeEnsemble(convert(booster, np.where(np.arange(columns) < categories, 30, 0)))
    theirs = partial(booster.inplace_predict, predict_type="margin")
    np.testing.assert_allclose(ours(x[:2_000]).ravel(), theirs(x[:2_000]).ravel(), atol=1e-4)
    for rows in SIZES:
        # Each gets its own type: the service reads double precision, and XGBoost wants single.
        own = best_seconds(partial(ours, x[:rows].astype(float)), rows)
        other = best_seconds(partial(theirs, x[:rows]), rows)
        yield f"{other / own:.1f}x"


def run(data, scratch):
    rig.show(
        ["Our lead, by rows", *(f"{rows:,}" for rows in SIZES)],
        *([name, *leads(*shape)] for name, shape in SHAPES.items()),
    )
