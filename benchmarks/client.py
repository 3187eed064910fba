"""The Python client, beside the calls that a user would write by hand with httpx."""

from statistics import median

import pandas as pd
import polars as pl

from benchmarks import rig
from fitserve import Client
from tests.support.harness import ADMIN_KEY, ok

TARGET = "median_house_value"


def predict_by_hand(http, frame):
    predictions = []
    for start in range(0, len(frame), 10_000):
        body = f'{{"rows": {frame[start : start + 10_000].to_json(orient="records")}}}'
        predictions += ok(http.post("/v1/models/housing/predict", content=body))["predictions"]
    return pd.DataFrame({"prediction": predictions}, index=frame.index)


def show(work, runs, frame, ours, by_hand):
    """The calls take turns, so that a slow moment of the machine meets them all."""
    calls = [(ours, frame), (ours, pl.from_pandas(frame)), (by_hand, frame)]
    rounds = [[rig.fastest(lambda f=f, x=x: f(x), 1) for f, x in calls] for _ in range(runs)]
    with_pandas, with_polars, plain = (1_000 * median(x) for x in zip(*rounds, strict=True))
    rig.show_row(work, with_pandas, with_polars, plain, f"{plain / with_pandas:.2f}x")


def run(data, scratch):
    table = pd.read_csv(data / "housing.csv")
    with rig.service(scratch) as server, Client(server.url, ADMIN_KEY, progress=False) as client:
        client.train("housing", table, target=TARGET)
        rig.show_row("Work", "pandas, ms", "Polars, ms", "By hand with pandas, ms", "Lead")
        rig.show_row(*["---"] * 5)
        for rows, runs in ((1, 300), (1_000, 30), (200_000, 3)):
            frame = table.drop(columns=TARGET).sample(rows, replace=True, random_state=0)
            show(
                f"Predict {rows:,}",
                runs,
                frame,
                lambda x: client.predict("housing", x),
                lambda x: predict_by_hand(server.client, x),
            )
        frame = table.sample(500_000, replace=True, random_state=0)
        show(
            "Upload 500,000",
            3,
            frame,
            client.upload,
            lambda x: server.client.upload(x.to_csv(index=False)),
        )
