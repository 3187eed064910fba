"""A whole training job with fixed settings and no split, beside the bare library call.

`FAMILIES` picks among the families, and `ROWS` sets the size.
"""

import json
import os

import numpy as np

from benchmarks import rig
from benchmarks.boosted import NAMES, generate, upload
from tests.support.harness import fresh
from tests.support.planted import line_rows

#: Each family's params, and its metric of quality.
CASES = {
    "linear": ({"l2": 0}, "rmse"),
    "logistic": ({"l2": 1}, "log_loss"),
    "tree": ({}, "log_loss"),
    "forest": ({}, "log_loss"),
    "xgboost": ({"n_estimators": 100, "max_depth": 6, "learning_rate": 0.3}, "log_loss"),
    "neural": ({"layers": [100], "epochs": 3, "batch_size": 200}, "log_loss"),
    "kmeans": ({"k": 8, "max_k": 0}, "cost"),
    "pca": ({"components": 3}, "reconstruction_error"),
    "anomaly": ({}, None),
}
ROWS = int(os.environ.get("ROWS", 1_000_000))


def measure(server, family, training, test, arrays):
    api, model, (params, metric) = server.client, fresh(), CASES[family]
    request = {"target": "y"} if metric in ("log_loss", "rmse") else {"features": NAMES}
    request |= {"dataset": training, "split": {"validation": 0, "test": 0}}
    with rig.peak_memory(server.fits) as peak:
        seconds, _ = rig.timed(lambda: api.train(family, model, params=params, **request))
    loss = metric and api.evaluate(model, dataset=test)["metrics"][metric]
    peers = {f"`{family}`": ("libraries", family)}
    if family == "neural":
        peers["`neural`, beside Keras"] = "fitserve", "keras"
    for name, (environment, model) in peers.items():
        peer = rig.run_peer(environment, "fit_bare.py", model, arrays, json.dumps(params))
        yield name, seconds, peer[0], loss, peer[1], peak[0], peer[2], f"{peak[0] / peer[2]:.2f}"


def run(data, scratch):
    (x, y), arrays = generate(ROWS + 20_000), scratch / "arrays.npz"
    np.savez(arrays, x=x[:ROWS], y=y[:ROWS], test_x=x[ROWS:], test_y=y[ROWS:])
    header = "Job, s", "Library, s", "Test loss", "Library's", "Peak MB", "Library's", "Ratio"
    with rig.service(scratch) as server, rig.table("Family", *header) as add:
        api = server.client
        datasets = upload(api, x[:ROWS], y[:ROWS]), upload(api, x[ROWS:], y[ROWS:])
        for family in rig.chosen("FAMILIES", CASES):
            # The first job of a group waits for its libraries.
            api.train(
                "neural" if family == "neural" else "forest", fresh(), rows=line_rows(), target="y"
            )
            for row in measure(server, family, *datasets, arrays):
                add(*row)
