"""Each step on tables of unusual shapes, at one size and at ten times the rows.

`SHAPES` picks among the tables.
"""

import json
import os

import numpy as np
import polars as pl

from benchmarks import rig
from tests.support.harness import free_port, fresh
from tests.support.planted import line_rows

BOOSTING = {"n_estimators": 50, "max_depth": 5, "early_stopping_rounds": None}


def numbers(random, rows, columns=20, classes=2, missing=0.0):
    x = random.normal(size=(rows, columns)).round(3)
    signal = np.sin(x[:, :8]).sum(axis=1) + 0.5 * random.normal(size=rows)
    x[random.random(x.shape) < missing] = np.nan
    y = np.argsort(np.argsort(signal)) * classes // rows
    return pl.DataFrame(x, nan_to_null=True).with_columns(y=pl.format("class {}", pl.Series(y)))


def categories(random, rows):
    return numbers(random, rows, 40).with_columns(
        pl.format("level {}", (pl.col(f"column_{i}") * 5).round()) for i in range(2, 40)
    )


def text(random, rows):
    words = random.zipf(1.3, (rows, 25)) % 5_000
    notes = [" ".join(f"word{word}" for word in row) for row in words.tolist()]
    return pl.DataFrame({"note": notes, "y": (words % 40 == 7).any(axis=1)})


#: The table, its smaller size, the family and its params.
SHAPES = {
    "500 columns": (lambda *a: numbers(*a, columns=500), 2_000, "xgboost", BOOSTING),
    "Mostly categories": (categories, 10_000, "xgboost", BOOSTING),
    "Text": (text, 5_000, "logistic", {}),
    # The peer above has words alone. This one has pairs and pieces of words too, as we do.
    "Text with n-grams": (lambda *a: text(*a).rename({"note": "ngrams"}), 2_000, "logistic", {}),
    "A third missing": (lambda *a: numbers(*a, missing=1 / 3), 20_000, "logistic", {}),
    "50 classes": (lambda *a: numbers(*a, classes=50), 2_000, "xgboost", BOOSTING),
    "Deep forest": (numbers, 5_000, "forest", {"min_samples_leaf": 1}),
}


def measure(server, model, path, rows, family, params):
    api, content = server.client, path.read_bytes()
    uploading, dataset = rig.timed(lambda: api.upload(content)["id"])
    request = {"dataset": dataset, "target": "y", "params": params}
    with rig.peak_memory(server.fits) as peak:
        training, _ = rig.timed(lambda: api.train(family, model, **request))
    api.predict(model, rows[:1], explain=True)
    steps = [
        lambda: api.evaluate(model, dataset=dataset),
        lambda: api.run(model, "score", dataset=dataset),
        lambda: api.predict(model, rows[:10], explain=True),
    ]
    return [uploading, training, *(rig.timed(step)[0] for step in steps), peak[0]]


def serving_leads(server, model, scratch, rows):
    """Beside plain FastAPI around the pipeline that `fit_shape.py` has saved."""
    every_core = os.sched_getaffinity(0)
    rig.pin(server)
    with rig.plain_fastapi("serve_shape", port := free_port(), scratch):
        urls = f"{server.url}/v1/models/{model}/predict", f"http://127.0.0.1:{port}/predict"
        figures = rig.compare(*urls, scratch, rows)
    rig.pin(server, every_core)
    return figures


def run(data, scratch):
    lines, leads, path = [], [], scratch / "table.csv"
    with rig.service(scratch) as server:
        server.client.train("forest", fresh(), rows=line_rows(), target="y")
        for name in rig.chosen("SHAPES", SHAPES):
            make, size, family, params = SHAPES[name]
            for count in (size, 10 * size):
                (table := make(np.random.default_rng(0), count)).write_csv(path)
                model, rows = fresh(), table.drop("y").head(1_000).to_dicts()
                ours = measure(server, model, path, rows, family, params)
                peer = rig.run_peer("libraries", "fit_shape.py", path, family, json.dumps(params))
                figures = (round(x, 2) for x in (*ours, peer))
                lines.append([f"{name}, `{family}`", f"{count:,}", *figures])
            leads.append([name, *serving_leads(server, model, scratch, rows)])
    steps = ["Upload", "Train", "Evaluate", "Batch score", "Explain 10", "Fit's peak MB"]
    rig.show(["Seconds", "Rows", *steps, "Library: read and fit once"], *lines)
    rig.show(["Predict", "1 row, req/s", "Lead", "1,000 rows, req/s", "Lead"], *leads)
