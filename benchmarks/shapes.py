"""Each step on tables of unusual shapes, at one size and at ten times the rows."""

import numpy as np
import polars as pl

from benchmarks import rig
from tests.harness import Server, fresh
from tests.planted import line_rows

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
    "A third missing": (lambda *a: numbers(*a, missing=1 / 3), 20_000, "logistic", {}),
    "50 classes": (lambda *a: numbers(*a, classes=50), 2_000, "xgboost", BOOSTING),
    "Deep forest": (numbers, 5_000, "forest", {"min_samples_leaf": 1}),
}


def measure(server, table, family, params):
    api, model, content = server.client, fresh(), table.write_csv().encode()
    rows = table.head(1_000).to_dicts()
    uploading, dataset = rig.timed(lambda: api.upload(content)["id"])
    request = {"dataset": dataset, "target": "y", "params": params}
    with rig.peak_memory(server.fits) as peak:
        training, _ = rig.timed(lambda: api.train(family, model, **request))
    api.predict(model, rows[:1])
    steps = [
        lambda: api.evaluate(model, dataset=dataset),
        lambda: api.run(model, "score", dataset=dataset),
        lambda: api.predict(model, rows),
        lambda: api.predict(model, rows[:10], explain=True),
    ]
    return [uploading, training, *(rig.timed(step)[0] for step in steps), peak[0]]


def run(data, scratch):
    lines = []
    with Server(scratch) as server:
        server.client.train("forest", fresh(), rows=line_rows(), target="y")
        for name, (make, size, family, params) in SHAPES.items():
            for rows in (size, 10 * size):
                figures = measure(server, make(np.random.default_rng(0), rows), family, params)
                lines.append([f"{name}, `{family}`", f"{rows:,}", *(round(x, 2) for x in figures)])
    steps = ["Upload", "Train", "Evaluate", "Batch score", "Predict 1,000", "Explain 10"]
    rig.show(["Seconds", "Rows", *steps, "Fit's peak MB"], *lines)
