"""Waits that users feel: the start of the service, and a small fit from submit to served."""

import statistics
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psutil

from benchmarks import rig
from benchmarks.rig import show, timed
from tests.support.harness import FITSERVE, PENGUINS, fresh

FITS = {"linear": "body_mass_g", "logistic": "species", "xgboost": "species"}


@contextmanager
def busy_machine():
    """One spinning process per core, each for two minutes at most."""
    spin = "import time\nend = time.time() + 120\nwhile time.time() < end: pass"
    with ExitStack() as stack:
        for _ in range(psutil.cpu_count()):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", spin]))
            stack.callback(process.kill)
        yield


def run(data, scratch):
    with rig.service(scratch) as server:
        api = server.client
        dataset = api.upload(PENGUINS.read_bytes())
        row = api.rows_of(dataset)[:1]

        def submit_to_served(family):
            api.train(family, model := fresh(), dataset=dataset["id"], target=FITS[family])
            api.predict(model, row)

        def medians():
            return [
                statistics.median(timed(lambda x=family: submit_to_served(x))[0] for _ in range(7))
                for family in FITS
            ]

        idle = medians()
        with busy_machine():
            busy = medians()
        show(
            ["Submit to served, penguins", "Idle, s", "Every core busy, s"],
            *zip(FITS, idle, busy, strict=True),
        )

        helps = [timed(lambda: subprocess.check_output([FITSERVE, "--help"]))[0] for _ in range(5)]
        show(["`fitserve --help`", "Seconds"], ["Median of 5", statistics.median(helps)])

        launches = []
        for _ in range(3):
            server.stop()
            launches.append(timed(server.start)[0])
        show(
            ["Launch to ready, with the models above loaded", "Seconds"],
            ["Median of 3", statistics.median(launches)],
        )
