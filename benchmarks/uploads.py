"""The public files as they are, and a 1 GB CSV beside Polars' own conversion to Parquet."""

import json
import re
import statistics
import subprocess
import sys
import time

import numpy as np
import polars as pl
import psutil

from benchmarks import rig
from tests.support.harness import ADMIN_KEY
from tests.support.planted import line_rows

_CONVERT = """import sys, time, polars
started = time.perf_counter()
polars.scan_csv(sys.argv[1]).sink_parquet(sys.argv[2])
print(time.perf_counter() - started)"""


def public_files(api, data):
    rows = [["File", "Rows", "Published", "Number columns", "Seconds", "Warnings"]]
    for name, count in re.findall(
        r"^\| (\S+) \| ([\d,]+) \|", (data / "README.md").read_text(), re.M
    ):
        path = data / name / "ratings.csv" if name.endswith("/") else data / name
        seconds, dataset = rig.timed(lambda path=path: api.upload(path.read_bytes()))
        numbers = sum(column["type"] == "number" for column in dataset["columns"])
        rows.append(
            [
                name,
                f"{dataset['rows']:,}",
                count,
                f"{numbers} of {len(dataset['columns'])}",
                seconds,
                len(dataset["warnings"]),
            ]
        )
    rig.show(*rows)

    wrong = []
    for path in (paths := sorted((data / "csv-spectrum").glob("*/*.csv"))):
        expected = json.loads(
            (data / "csv-spectrum/json" / path.name).with_suffix(".json").read_text()
        )
        types = [f"{name}:category" for name in expected[0]]
        read = api.rows_of(api.upload(path.read_bytes(), types=types))
        if [{name: cell or "" for name, cell in row.items()} for row in read] != expected:
            wrong.append(path.name)
    print(f"csv-spectrum files with unexpected cells: {len(wrong)} of {len(paths)}", *wrong, "\n")


def write_gigabyte(path, size=10**9, seed=0):
    random, count = np.random.default_rng(seed), 500_000
    with path.open("wb") as file:
        while file.tell() < size:
            block = pl.DataFrame(random.normal(size=(count, 10)).round(5)).with_columns(
                id=pl.int_range(count) + file.tell(),
                visits=random.poisson(40, count),
                city=pl.format("City {}", pl.Series(random.integers(0, 300, count))),
                plan=random.choice(["basic", "plus", "premium"], count),
                day=pl.Series(random.integers(18_000, 20_000, count)).cast(pl.Date),
            )
            block.write_csv(file, include_header=not file.tell())


def run(data, scratch):
    with rig.service(scratch) as server:
        api = server.client
        api.train("linear", "m", rows=line_rows(), target="y")
        public_files(api, data)
        write_gigabyte(path := scratch / "large.csv")
        polars = float(
            subprocess.check_output([sys.executable, "-c", _CONVERT, path, scratch / "out"])
        )
        command = [
            "curl",
            "-sSf",
            "-o",
            scratch / "answer",
            "-X",
            "POST",
            "-T",
            path,
            f"{server.url}/v1/datasets",
        ]
        process, waits, started = server.api_processes()[0], [], time.perf_counter()
        with (
            rig.peak_memory(lambda: [process, *psutil.Process(process.pid).children()]) as peak,
            subprocess.Popen([*command, "-H", f"Authorization: Bearer {ADMIN_KEY}"]) as upload,
        ):
            while upload.poll() is None:
                waits.append(rig.timed(lambda: api.predict("m", [{"x": 1}]))[0] * 1000)
                time.sleep(0.02)
        seconds = time.perf_counter() - started
    rows = json.loads((scratch / "answer").read_text())["rows"]
    rig.show(
        [
            f"{path.stat().st_size / 1e9:.2f} GB, {rows:,} rows",
            "",
        ],
        ["Upload, s", seconds],
        ["Polars from CSV to Parquet, s", polars],
        ["Peak memory of the API process, MB", peak[0]],
        [
            "Predict meanwhile: median and slowest, ms",
            f"{statistics.median(waits):.1f}, {max(waits):.0f}",
        ],
    )
