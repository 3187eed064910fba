"""The model call alone, on one core: our tree engine beside XGBoost and daal4py."""

from functools import partial

import numpy as np
import xgboost

from benchmarks import rig
from benchmarks.peers.timing import best_seconds
from models.families.links import probabilities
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


def leads(scratch, columns, categories, missing, depth, classes):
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
    settings = loss | {"max_depth": depth, "eta": 0.1, "max_bin": 64, "max_cat_to_onehot": 4}
    booster = xgboost.train(settings, data, 200 if classes == 2 else 20)
    booster.set_param("nthread", 1)
    sums = TreeEnsemble(convert(booster, np.where(np.arange(columns) < categories, 30, 0)))

    def ours(x):
        return probabilities(sums(x))

    expected = booster.inplace_predict(x[:2_000]).reshape(2_000, -1)
    np.testing.assert_allclose(ours(x[:2_000])[:, classes == 2 :], expected, atol=1e-5)

    def over(peer_seconds):
        for rows in SIZES:
            # Each gets its own type: the service reads double precision, and the others single.
            own = partial(best_seconds, ours, x[:rows].astype(float))
            mine, theirs = rig.best_in_turns(min, [own, partial(peer_seconds, rows)], 3)
            yield theirs / mine

    yield "XGBoost", list(over(lambda rows: best_seconds(booster.inplace_predict, x[:rows])))
    # daal4py takes no categories.
    if not categories:
        files = [scratch / name for name in ("model.json", "rows.npy", "answers.npy")]
        booster.save_model(files[0])
        np.save(files[1], x)
        with rig.peer_process("daal4py", "call_daal4py.py", *files) as daal4py:
            np.testing.assert_allclose(ours(x[:2_000]), np.load(files[2]), atol=1e-5)
            yield "daal4py", list(over(daal4py))


def run(data, scratch):
    with rig.table("Our lead, by rows", "Over", *(f"{rows:,}" for rows in SIZES)) as add:
        for name, shape in SHAPES.items():
            for peer, ratios in leads(scratch, *shape):
                add(name, peer, *(f"{x:.1f}x" for x in ratios))
