"""What the service costs with one model loaded and no request, as a default install.

This process imports no array library: it would share its pages, and so lower the figures.
"""

import time

import httpx
import psutil

from benchmarks import rig

SETTLING_SECONDS, SECONDS = 10, 60


def cost(processes):
    def used():
        return sum(sum(x.cpu_times()[:2]) for x in processes)

    time.sleep(SETTLING_SECONDS)
    before = used()
    time.sleep(SECONDS)
    return [rig.memory_mb(*processes), 100 * (used() - before) / SECONDS]


def run(data, scratch):
    settings = rig.apart("benchmarks.boosted:save_for_peers", scratch)
    with rig.service(scratch, command=rig.peer_python("fitserve").with_name("fitserve")) as server:
        api = server.client
        dataset = api.upload((scratch / "train.csv").read_bytes())
        api.train("xgboost", "m", dataset=dataset["id"], target="y", params=settings)
        rows = api.get(f"/v1/datasets/{dataset['id']}/rows?limit=1").json()["items"]
        server.restart().client.predict("m", rows)
        whole = cost([psutil.Process(server.process.pid), *server.descendants()])
        ours = [rig.memory_mb(*server.api_processes()), *whole]
    with rig.mlserver(scratch) as (process, url, _):
        tensor = {"name": "x", "shape": [1, 20], "datatype": "FP32", "data": [0] * 20}
        httpx.post(f"{url}/infer", json={"inputs": [tensor]}).raise_for_status()
        memory, core = cost([process])
    rig.show(
        ["Idle", "Serving process, MB", "All processes, MB", "Per cent of a core"],
        ["fitserve", *ours],
        ["MLServer", memory, memory, core],
    )
