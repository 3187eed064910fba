"""Measure fitserve and its peers side by side: python -m benchmarks --data FOLDER [SUITE ...]"""

import argparse
import platform
import tempfile
from pathlib import Path

import psutil

from benchmarks import rig

SUITES = [
    "serving",
    "families",
    "other_families",
    "trees",
    "jobs",
    "extras",
    "client",
    "crowding",
    "isolation",
    "idle",
    "scaling",
    "shapes",
    "columns",
    "tables",
    "training",
    "gpu",
    "uploads",
    "append",
    "latency",
    "recommenders",
    "recommenders_large",
    "shop",
    "neural",
    "control",
    "images",
    "conv",
    "text",
    "sound",
    "synthetic",
    "diagnosis",
    "reports",
    "auto",
    "rivals",
    "faults",
    "replay",
    "exports",
    "decay",
    "canary",
    "prediction_log",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; default: all")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    arguments = parser.parse_args()

    print(f"{platform.machine()}, {psutil.cpu_count()} cores, Python {platform.python_version()}")
    for suite in arguments.suites or SUITES:
        print(f"\n## {suite}\n", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            rig.apart(f"benchmarks.{suite}:run", arguments.data.resolve(), Path(scratch))
