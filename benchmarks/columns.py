"""A default job on 2,000 rows, as the columns grow tenfold. `FAMILIES` picks among the families."""

from itertools import pairwise

import numpy as np

from benchmarks import rig
from benchmarks.shapes import numbers
from tests.support.harness import fresh
from tests.support.planted import line_rows

#: With the target, the last is the most that an upload may have.
WIDTHS = (100, 1_000, 9_999)
FAMILIES = ("linear", "logistic", "tree", "forest", "xgboost", "neural", "kmeans", "pca", "anomaly")


def request_for(family, table):
    if family in ("kmeans", "pca", "anomaly"):
        return {"features": table.columns[:-1]}
    return {"target": "column_0", "leave_out": ["y"]} if family == "linear" else {"target": "y"}


def run(data, scratch):
    tables = [numbers(np.random.default_rng(0), 2_000, width) for width in WIDTHS]
    header = "Seconds", *(f"{x:,}" for x in WIDTHS), "Growth"
    with rig.service(scratch) as server, rig.table(*header) as add:
        api = server.client

        def add_row(name, seconds):
            add(name, *seconds, ", ".join(f"{b / a:.1f}x" for a, b in pairwise(seconds)))

        def train(family, table, dataset):
            request = request_for(family, table) | {"dataset": dataset["id"]}
            return rig.timed(lambda: api.train(family, fresh(), **request))[0]

        api.train("forest", fresh(), rows=line_rows(), target="y")
        files = [x.write_csv().encode() for x in tables]
        seconds, datasets = zip(*(rig.timed(lambda x=x: api.upload(x)) for x in files), strict=True)
        add_row("Upload", seconds)
        for family in rig.chosen("FAMILIES", FAMILIES):
            if family == "neural":
                api.train(family, fresh(), rows=line_rows(), target="y")
            add_row(f"`{family}`", [train(family, *x) for x in zip(tables, datasets, strict=True)])
