"""Predict for each tabular family, beside plain FastAPI around scikit-learn."""

import numpy as np
import polars as pl

from benchmarks import rig
from tests.support.harness import free_port

SUPERVISED = ["linear", "logistic", "tree", "forest", "xgboost", "neural"]
PARAMS = {family: {} for family in SUPERVISED} | {
    "kmeans": {"k": 8},
    "pca": {"components": 3},
    "anomaly": {},
}


def tables():
    """20 numbers; and 8 numbers with 12 categories."""
    random = np.random.default_rng(0)
    x = random.normal(size=(5_000, 20)).round(4)
    numbers = pl.DataFrame(x, [f"f{i}" for i in range(20)])
    numbers = numbers.with_columns(
        y=(x[:, 0] * x[:, 1] + x[:, 10] + random.normal(size=len(x)) > 0) * 1
    )
    codes = pl.format("level {}", (pl.col(numbers.columns[8:20]) * 2).round().cast(int))
    return {"numbers": numbers, "mixed": numbers.with_columns(codes.name.keep())}


def run(data, scratch):
    bodies = {}
    with rig.service(scratch) as server:
        for table, frame in tables().items():
            frame.write_csv(scratch / f"{table}.csv")
            dataset = server.client.upload(frame.write_csv().encode())["id"]
            for family, params in PARAMS.items():
                request = (
                    {"target": "y"} if family in SUPERVISED else {"features": frame.columns[:-1]}
                )
                server.client.train(
                    family, f"{family}-{table}", dataset=dataset, params=params, **request
                )
                bodies[f"{family}-{table}"] = frame.drop("y").head(1_000).to_dicts()
        rig.pin(server)
        header = "Family", "Columns", "1 row, req/s", "Lead", "1,000 rows, req/s", "Lead"
        port, models = free_port(), " ".join(bodies)
        with (
            rig.plain_fastapi("serve_pipelines", port, scratch, MODELS=models),
            rig.table(*header) as add,
        ):
            for name, rows in bodies.items():
                urls = f"{server.url}/v1/models/{name}/predict", f"http://127.0.0.1:{port}/{name}"
                add(*name.split("-"), *rig.compare(*urls, scratch, rows))
