"""False alarms of `worse`, and how often it catches a quarter more error, on public tables.

Each of ten models learns from a random half of a table. Its months are drawn from the other half.
"""

import io

import numpy as np
import polars as pl

from benchmarks import rig
from benchmarks.datasets import TABLES
from benchmarks.rig import show
from tests.support.harness import fresh, ok

MODELS, MONTHS, CHANGED_MONTHS, OUTCOMES = 10, 20, 5, 1_000


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def with_more_error(random, actual, predicted, error_rate):
    """Errors grow by a quarter, or so many labels flip that a quarter more answers are wrong."""
    if error_rate is None:
        return predicted + 1.25 * (actual - predicted)
    flips = random.random(len(actual)) < 0.25 * error_rate / (1 - 2 * error_rate)
    first, second = np.unique(actual)
    return np.where(flips, np.where(actual == first, second, first), actual)


def months_of_a_model(api, frame, target, random):
    """Whether each month without change is `worse`, and each month with one."""
    frame = frame.sample(fraction=1, shuffle=True, seed=int(random.integers(2**31)))
    learned, pool, model = frame[::2], frame[1::2], fresh()
    version = api.train("xgboost", model, dataset=api.upload(parquet(learned))["id"], target=target)
    base, actual = f"/v1/models/{model}", pool[target].to_numpy()
    error_rate = None
    if version["classes"]:
        error_rate = (
            1 - api.evaluate(model, dataset=api.upload(parquet(pool))["id"])["metrics"]["accuracy"]
        )
    ok(api.patch(base, json={"log": {}}))

    def is_worse(changed):
        ok(api.delete(f"{base}/log?all=true"), 204)
        rows = random.integers(len(pool), size=OUTCOMES)
        answer, truth = api.predict(model, pool[rows].drop(target).to_dicts()), actual[rows]
        if changed:
            truth = with_more_error(random, truth, np.array(answer["predictions"]), error_rate)
        outcomes = pl.DataFrame({"key": answer["ids"], "actual": truth.tolist()})
        ok(api.post(f"{base}/outcomes", content=parquet(outcomes)))
        (found,) = ok(api.get(f"{base}/performance"))["versions"]
        assert found["rows"] == OUTCOMES
        return found["state"] == "worse"

    return [is_worse(False) for _ in range(MONTHS)], [is_worse(True) for _ in range(CHANGED_MONTHS)]


def run(data, scratch):
    rows = [["Table", "Rows in the report", "`worse` without change", "Caught"]]
    with rig.service(scratch) as server:
        for name in ("housing", "adult", "telco"):
            api, table, random = server.client, TABLES[name], np.random.default_rng(0)
            frame = pl.DataFrame(
                api.rows_of(api.upload((data / table.file).read_bytes())), infer_schema_length=None
            )
            each = [months_of_a_model(api, frame, table.target, random) for _ in range(MODELS)]
            same, changed = (np.concatenate(x) for x in zip(*each, strict=True))
            counts = (f"{x.sum()} of {len(x)}" for x in (same, changed))
            rows.append([name, len(frame) // 10, *counts])
    show(*rows)
