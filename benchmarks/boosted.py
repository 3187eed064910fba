"""The model that most suites share: XGBoost with 200 trees of depth 6 over 20 numbers."""

import numpy as np
import polars as pl
import xgboost

SETTINGS = {"n_estimators": 200, "max_depth": 6, "learning_rate": 0.1}
NAMES = [f"f{i}" for i in range(20)]
TRAINING_ROWS = 20_000


def generate(rows):
    """Twenty numbers in twelve overlapping clusters, and a label that depends on eight of them."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(12, 20))[random.integers(0, 12, rows)]
    x = (centres + random.normal(size=(rows, 20))).round(4)
    return x, (x[:, 0] * x[:, 1] + np.sin(x[:, 2:8]).sum(axis=1) + random.normal(size=rows) > 0) * 1


def as_csv(x, y):
    return pl.DataFrame(x, NAMES).with_columns(y=y).write_csv().encode()


def as_rows(x):
    return {"rows": [dict(zip(NAMES, row, strict=True)) for row in x.tolist()]}


def upload(api, x, y):
    return api.upload(as_csv(x, y))["id"]


def train(api, x, y):
    """As the model `m`."""
    request = {"target": "y", "params": SETTINGS, "split": {"validation": 0, "test": 0}}
    return api.train("xgboost", "m", dataset=upload(api, x, y), **request)


def save_for_peers(folder):
    x, y = generate(TRAINING_ROWS)
    xgboost.XGBClassifier(**SETTINGS).fit(x, y).save_model(folder / "model.json")
    (folder / "train.csv").write_bytes(as_csv(x, y))
    return SETTINGS
