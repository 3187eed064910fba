"""A default `xgboost` job with the GPU and with it hidden. Needs XGBoost's GPU build."""

import os

import numpy as np
import polars as pl
import xgboost

from benchmarks import rig
from benchmarks.boosted import NAMES, generate
from tests.support.harness import fresh


def numbers(rows):
    x, y = generate(rows)
    return pl.DataFrame(x, NAMES).with_columns(y=y)


def mixed(rows):
    """Eight categories, a tenth of the numbers missing, and six classes."""
    x, y = generate(rows)
    classes = pl.format("class {}", pl.Series(3 * y + np.digitize(x[:, 8], [-1, 1])))
    x[:, 8:][np.random.default_rng(0).random((rows, 12)) < 0.1] = np.nan
    levels = pl.format("level {}", (pl.col(NAMES[:8]) * 3).round().cast(int))
    return pl.DataFrame(x, NAMES, nan_to_null=True).with_columns(levels.name.keep(), y=classes)


def jobs(folder, tables):
    """For each table, the job's seconds and its test loss."""
    folder.mkdir()
    with rig.service(folder) as server:
        api = server.client
        # The first job waits for the libraries.
        api.train("xgboost", fresh(), rows=numbers(200).to_dicts(), target="y")
        for table in tables:
            request = {"dataset": api.upload(table.write_csv().encode())["id"], "target": "y"}
            seconds, version = rig.timed(lambda x=request: api.train("xgboost", fresh(), **x))
            yield seconds, version["metrics"]["test"]["log_loss"]


def run(data, scratch):
    if not xgboost.build_info()["USE_CUDA"]:
        print("Skipped: this is XGBoost's build without GPU support.")
        return
    cases = [(numbers, 200_000), (numbers, 1_000_000), (mixed, 200_000)]
    tables = [make(rows) for make, rows in cases]
    on_gpu = list(jobs(scratch / "gpu", tables))
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    on_cpu = list(jobs(scratch / "cpu", tables))
    rig.show(
        ["Table", "Rows", "GPU, s", "Test loss", "CPU, s", "Test loss"],
        *(
            [make.__name__, f"{rows:,}", *gpu, *cpu]
            for (make, rows), gpu, cpu in zip(cases, on_gpu, on_cpu, strict=True)
        ),
    )
