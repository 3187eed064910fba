"""A whole training job with fixed settings and no split, beside the bare library call."""

import json

import numpy as np
import polars as pl

from benchmarks import rig
from tests.harness import Server, fresh
from tests.planted import line_rows

#: Family, rows, params, and the metric of quality.
CASES = [
    ("xgboost", 1_000_000, {"n_estimators": 100, "max_depth": 6, "learning_rate": 0.3}, "log_loss"),
    ("forest", 100_000, {}, "log_loss"),
    ("kmeans", 500_000, {"k": 8, "max_k": 0}, "cost"),
    ("pca", 500_000, {"components": 3}, "reconstruction_error"),
]
NAMES = [f"f{i}" for i in range(20)]


def generate(rows):
    """Twenty numbers in twelve overlapping clusters, and a label that depends on eight of them."""
    random = np.random.default_rng(0)
    x = (
        random.normal(size=(12, 20))[random.integers(0, 12, rows)] + random.normal(size=(rows, 20))
    ).round(4)
    return x, (x[:, 0] * x[:, 1] + np.sin(x[:, 2:8]).sum(axis=1) + random.normal(size=rows) > 0) * 1


def upload(api, x, y):
    return api.upload(pl.DataFrame(x, NAMES).with_columns(y=y).write_csv().encode())["id"]


def measure(server, scratch, family, rows, params, metric):
    api, model, (x, y) = server.client, fresh(), generate(rows + 20_000)
    np.savez(scratch / "arrays.npz", x=x[:rows], y=y[:rows], test_x=x[rows:], test_y=y[rows:])
    request = {"target": "y"} if metric == "log_loss" else {"features": NAMES}
    request |= {"dataset": upload(api, x[:rows], y[:rows]), "split": {"validation": 0, "test": 0}}
    with rig.peak_memory(server.fits) as peak:
        seconds, _ = rig.timed(lambda: api.train(family, model, params=params, **request))
    loss = api.evaluate(model, dataset=upload(api, x[rows:], y[rows:]))["metrics"][metric]
    peer = rig.run_peer(
        "libraries", "fit_bare.py", family, scratch / "arrays.npz", json.dumps(params)
    )
    return [family, f"{rows:,}", seconds, peer[0], loss, peer[1], peak[0], peer[2]]


def run(data, scratch):
    with Server(scratch) as server:
        server.client.train("forest", fresh(), rows=line_rows(), target="y")
        rig.show(
            [
                "Family",
                "Rows",
                "Job, s",
                "Library, s",
                "Test loss",
                "Library's",
                "Peak MB",
                "Library's",
            ],
            *(measure(server, scratch, *case) for case in CASES),
        )
