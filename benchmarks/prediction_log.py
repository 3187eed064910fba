"""What the prediction log costs, and how long `/performance` takes over ten million rows."""

import io
import os
import statistics
import time

import numpy as np
import polars as pl

from benchmarks import boosted, rig
from benchmarks.rig import show, timed
from tests.support.harness import ok
from tests.support.postgres import Postgres

ROWS, BATCH, FILE_ROWS = int(os.environ.get("LOG_ROWS", 10_000_000)), 10_000, 1_000_000
ARROW = "application/vnd.apache.arrow.stream"
LOGS = {"off": None, "with a key": {"key": "order"}, "with `ids`": {"key": None}}


def throughput(server, scratch):
    """The median of five turns of each setting, which alternate."""
    x, y = boosted.generate(boosted.TRAINING_ROWS)
    boosted.train(server.client, x, y)
    body = {"rows": [boosted.as_rows(x[:1])["rows"][0] | {"order": "o-123456"}]}
    rig.pin(server)
    rates, url = {name: [] for name in LOGS}, f"{server.url}/v1/models/m/predict"
    for _ in range(5):
        for name, log in LOGS.items():
            ok(server.client.patch("/v1/models/m", json={"log": log}))
            rates[name].append(rig.load(url, scratch, body, seconds=4, runs=1).per_second)
    rig.pin(server, range(os.cpu_count()))
    dropped = ok(server.client.get("/v1/models/m/performance"))["log"]["dropped_rows"]
    off, *on = map(statistics.median, rates.values())
    return [off, *(f"{x:,.0f} ({x / off:.0%})" for x in on), dropped]


def orders(random, first, count):
    x = random.normal(size=(count, 8)).round(3)
    frame = pl.DataFrame(x, [f"x{i}" for i in range(8)])
    region = pl.Series([f"region {i}" for i in range(12)]).gather(random.integers(12, size=count))
    late = x[:, 0] + x[:, 1] * x[:, 2] + random.logistic(size=count) > 1
    keys = "o-" + pl.int_range(first, first + count, eager=True).cast(pl.String)
    return frame.with_columns(region=region, order=keys, late=late)


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def large_log(api):
    """Every row has an outcome. These come in files of a million, in random order."""
    random, base = np.random.default_rng(0), "/v1/models/large"
    table = api.upload(parquet(orders(random, 0, 20_000).drop("order")))
    api.train("xgboost", "large", dataset=table["id"], target="late", params={"n_estimators": 30})
    ok(api.patch(base, json={"log": {"key": "order"}}))
    outcomes, started = [], time.perf_counter()
    for first in range(0, ROWS, BATCH):
        frame = orders(random, first, BATCH)
        body = frame.drop("late").write_ipc_stream(None).getvalue()
        headers = {"Content-Type": ARROW, "Accept": ARROW}
        api.post(f"{base}/predict", content=body, headers=headers).raise_for_status()
        outcomes.append(frame.select("order", "late"))
    predicted = time.perf_counter()

    def performance(**params):
        return ok(api.get(f"{base}/performance", params=params))

    for part in pl.concat(outcomes).sample(fraction=1, shuffle=True, seed=0).iter_slices(FILE_ROWS):
        ok(api.post(f"{base}/outcomes", content=parquet(part)))
    told = time.perf_counter()
    while (found := performance())["log"]["pending_outcomes"]:
        time.sleep(5)
    matched = time.perf_counter()
    assert found["versions"][0]["rows"] == ROWS - found["log"]["dropped_rows"], found["log"]
    queries = {}, {"by": "region"}, {"by": "x0"}
    waits = [max(timed(lambda x=x: performance(**x))[0] for _ in range(5)) for x in queries]
    steps = predicted - started, told - predicted, matched - told
    return [*steps, *waits, found["log"]["dropped_rows"], found["log"]["bytes"] / 2**20]


def run(data, scratch):
    rates = [["One row", "Log off, per s", *list(LOGS)[1:], "Dropped"]]
    large = [[f"{ROWS:,} rows", "Predict, s", "Send outcomes, s", "Then matched, s"]]
    large[0] += ["`/performance`, s", "by a category", "by a number", "Dropped", "MB"]
    with Postgres() as postgres:
        for name, url in (("SQLite", None), ("Postgres", postgres.url)):
            with rig.service(scratch / name, database_url=url) as server:
                rates.append([name, *throughput(server, scratch)])
                large.append([name, *large_log(server.client)])
                show(rates[0], rates[-1])
                show(large[0], large[-1])
