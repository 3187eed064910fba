"""A whole training job with fixed settings and no split, beside the bare library call."""

import json

import numpy as np

from benchmarks import rig
from benchmarks.boosted import NAMES, generate, upload
from tests.support.harness import fresh
from tests.support.planted import line_rows

#: Family, rows, params, and the metric of quality.
CASES = [
    ("xgboost", 1_000_000, {"n_estimators": 100, "max_depth": 6, "learning_rate": 0.3}, "log_loss"),
    ("forest", 100_000, {}, "log_loss"),
    ("kmeans", 500_000, {"k": 8, "max_k": 0}, "cost"),
    ("pca", 500_000, {"components": 3}, "reconstruction_error"),
]


def measure(server, scratch, family, rows, params, metric):
    api, model, (x, y) = server.client, fresh(), generate(rows + 20_000)
    np.savez(scratch / "arrays.npz", x=x[:rows], y=y[:rows], test_x=x[rows:], test_y=y[rows:])
    request = {"target": "y"} if metric == "log_loss" else {"features": NAMES}
    request |= {"dataset": upload(api, x[:rows], y[:rows]), "split": {"validation": 0, "test": 0}}
    with rig.peak_memory(server.fits) as peak:
        seconds = rig.fastest(lambda: api.train(family, model, params=params, **request), runs=2)
    loss = api.evaluate(model, dataset=upload(api, x[rows:], y[rows:]))["metrics"][metric]
    arguments = family, scratch / "arrays.npz", json.dumps(params)
    peer = min(rig.run_peer("libraries", "fit_bare.py", *arguments) for _ in range(2))
    return [family, f"{rows:,}", seconds, peer[0], loss, peer[1], peak[0], peer[2]]


def run(data, scratch):
    with rig.service(scratch) as server:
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
