"""What the service costs when idle, and what one-row callers feel when it is busy."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks import rig
from benchmarks.serving import SETTINGS, as_rows
from benchmarks.training import generate, upload
from tests.harness import Server, eventually, ok

IDLE_SECONDS = 10


def idle(server):
    processes = [psutil.Process(server.process.pid), *server.descendants()]

    def used():
        return sum(sum(x.cpu_times()[:2]) for x in processes)

    before = used()
    time.sleep(IDLE_SECONDS)
    rig.show(
        ["Idle, with one model loaded", ""],
        ["API process, MB", rig.memory_mb(*server.api_processes())],
        ["All processes, MB", rig.memory_mb(*processes)],
        ["Per cent of a core", 100 * (used() - before) / IDLE_SECONDS],
    )


def run(data, scratch):
    x, y = generate(20_000)
    with Server(scratch) as server:
        api = server.client
        dataset = upload(api, x, y)
        api.train("xgboost", "m", dataset=dataset, target="y", params=SETTINGS)
        server.restart()
        api, url = server.client, f"{server.url}/v1/models/m/predict"
        api.predict("m", as_rows(x[:1])["rows"])
        time.sleep(IDLE_SECONDS)
        idle(server)

        def one_row():
            return rig.load(url, scratch, as_rows(x[:1]), connections=1, seconds=4, runs=1).p99_ms

        (other := scratch / "other").mkdir()
        large = json.dumps(as_rows(x[:10_000])).encode()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(rig.load, url, other, large, connections=1, seconds=6, runs=1)
            time.sleep(1)
            beside_large = one_row()

        endless = {"n_estimators": 20_000, "early_stopping_rounds": None}
        job = api.submit("xgboost", "long", dataset=dataset, target="y", params=endless).json()
        eventually(server.fits)
        time.sleep(1)
        beside_fit = one_row()
        assert api.job(job)["state"] == "running"
        ok(api.post(f"/v1/jobs/{job['id']}/cancel"))
        rig.show(
            ["One row on one connection", "p99, ms"],
            ["While a fit runs", beside_fit],
            ["Beside 10,000-row requests", beside_large],
        )
