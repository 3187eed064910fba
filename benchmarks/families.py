"""One-row predict for each tabular family, beside plain FastAPI around scikit-learn."""

import numpy as np
import polars as pl

from benchmarks import rig
from tests.harness import Server, free_port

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
    figures, bodies = {}, {}
    with Server(scratch) as server:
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
                bodies[f"{family}-{table}"] = {"rows": frame.drop("y").head(1).to_dicts()}
        rig.pin(server.process.pid, {rig.SERVER_CORE})
        for name, body in bodies.items():
            url = f"{server.url}/v1/models/{name}/predict"
            figures[name] = [rig.load(url, scratch, body, seconds=1).per_second]
    with rig.plain_fastapi(
        "serve_pipelines", port := free_port(), scratch, MODELS=" ".join(bodies)
    ):
        for name, body in bodies.items():
            figures[name].append(
                rig.load(f"http://127.0.0.1:{port}/{name}", scratch, body, seconds=1).per_second
            )
    rig.show(
        ["Family", "Columns", "fitserve, req/s", "Plain FastAPI, req/s", "Lead"],
        *(
            [*name.split("-"), ours, peer, f"{ours / peer:.1f}x"]
            for name, (ours, peer) in figures.items()
        ),
    )
