"""Requests a second for XGBoost: 200 trees of depth 6 over 20 numbers.

`PEERS` is a regular expression that picks among the peers.
"""

import json
import os
import re
import shutil
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

import httpx
import numpy as np
import polars as pl

from benchmarks import rig
from benchmarks.boosted import NAMES, TRAINING_ROWS, as_rows, generate, save_for_peers, train
from tests.support.harness import free_port, to_csv

ARROW = "application/vnd.apache.arrow.stream"


@dataclass
class Target:
    url: str
    body_of: Callable
    options: dict = field(default_factory=dict)


def measure(targets, scratch, x):
    """One row at 16 connections and at 1, and 1,000 rows at 4."""

    def loads(rows, connections):
        for target in targets.values():
            options = {"connections": connections, "seconds": 1, "runs": 1} | target.options
            yield partial(rig.load, target.url, scratch, target.body_of(x[:rows]), **options)

    one, many = (rig.in_turns(list(loads(*size)), rounds=4) for size in ((1, 16), (1_000, 4)))
    alone = [load().p99_ms for load in loads(1, 1)]
    return dict(zip(targets, zip(one, alone, many, strict=True), strict=True))


def as_lists(x):
    return {"inputs": x.tolist()}


def as_tensor(x):
    return {
        "inputs": [
            {"name": "x", "shape": list(x.shape), "datatype": "FP32", "data": x.ravel().tolist()}
        ]
    }


def binary_tensor(url):
    def head(x):
        tensor = {"name": "x", "shape": x.shape, "datatype": "FP32"}
        tensor["parameters"] = {"binary_data_size": 4 * x.size}
        text = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
        return text.encode().ljust(200)

    headers = {"Inference-Header-Content-Length": "200"}
    return Target(url, lambda x: head(x) + x.astype("<f4").tobytes(), {"headers": headers})


@contextmanager
def fitserve(scratch, x, y):
    frame = pl.DataFrame(x, NAMES)
    with rig.service(scratch) as server:
        train(server.client, x, y)
        infer = f"{server.url}/v2/models/m/infer"
        rig.pin(server)
        url = f"{server.url}/v1/models/m/predict"
        arrow = {"content_type": ARROW, "headers": {"Accept": ARROW}}
        yield {
            "fitserve, JSON rows": Target(url, as_rows),
            "fitserve, /v2 JSON": Target(infer, as_tensor),
            "fitserve, /v2 binary": binary_tensor(infer),
            "fitserve, CSV": Target(
                url, lambda x: to_csv(as_rows(x)["rows"]), {"content_type": "text/csv"}
            ),
            "fitserve, Arrow": Target(
                url, lambda x: frame.head(len(x)).write_ipc_stream(None).getvalue(), arrow
            ),
        }


@contextmanager
def fastapi(scratch):
    with rig.plain_fastapi("serve_xgboost", port := free_port(), scratch):
        yield Target(f"http://127.0.0.1:{port}/predict", as_rows)


@contextmanager
def bare(scratch):
    with rig.plain_fastapi("serve_bare", port := free_port(), scratch, environment="daal4py"):
        yield Target(f"http://127.0.0.1:{port}/", as_rows)


@contextmanager
def mosec(batch, scratch):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [rig.peer_python("daal4py"), rig.PEERS / "serve_mosec.py", "--address", "127.0.0.1"]
    command += ["--port", port, "--log-level", "warning", "--timeout", 20_000]
    with rig.peer_server(command, url, scratch, BATCH=str(batch)):
        # It answers before its worker has started.
        httpx.post(
            f"{url}/inference", json=as_rows(np.zeros((1, 20))), timeout=20
        ).raise_for_status()
        yield Target(f"{url}/inference", as_rows)


@contextmanager
def mlserver(scratch):
    with rig.mlserver(scratch) as (_, url, _):
        yield Target(f"{url}/infer", as_tensor)


def mlserver_grpc(scratch, x):
    np.save(scratch / "rows.npy", x[:1000].astype("<f4"))
    with rig.mlserver(scratch) as (_, _, port):
        return rig.run_peer("mlserver", "load_grpc.py", port, scratch / "rows.npy", rig.LOAD_CORE)


@contextmanager
def bentoml(scratch):
    url = f"http://127.0.0.1:{(port := free_port())}"
    shutil.copy(rig.PEERS / "serve_bentoml.py", scratch)
    command = [rig.peer_python("bentoml").with_name("bentoml"), "serve", "serve_bentoml:Model"]
    command += ["--host", "127.0.0.1", "--port", port]
    with rig.peer_server(command, f"{url}/readyz", scratch, BENTOML_HOME=str(scratch / "bento")):
        yield Target(f"{url}/predict", as_lists)


@contextmanager
def litserve(scratch):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [rig.peer_python("litserve"), rig.PEERS / "serve_litserve.py", port]
    with rig.peer_server(command, f"{url}/health", scratch):
        yield Target(f"{url}/predict", as_lists)


@contextmanager
def mlflow(scratch):
    url, python = f"http://127.0.0.1:{(port := free_port())}", rig.peer_python("mlflow")
    rig.run_peer("mlflow", "save_mlflow.py", scratch / "model.json", scratch / "saved")
    command = [python.with_name("mlflow"), "models", "serve", "-m", scratch / "saved"]
    command += ["--env-manager", "local", "--host", "127.0.0.1", "--port", port]
    path = f"{python.parent}:{os.environ['PATH']}"
    with rig.peer_server(command, f"{url}/ping", scratch, PATH=path, UVICORN_ACCESS_LOG="false"):
        yield Target(f"{url}/invocations", as_lists)


def run(data, scratch):
    x, y = generate(TRAINING_ROWS)
    save_for_peers(scratch)
    peers = {
        "Bare ASGI with daal4py": bare,
        "mosec with daal4py": partial(mosec, 1),
        "mosec with daal4py, batching": partial(mosec, 16),
        "Plain FastAPI": fastapi,
        "MLServer, JSON": mlserver,
        "BentoML": bentoml,
        "LitServe": litserve,
        "MLflow": mlflow,
    }
    wanted = re.compile(os.environ.get("PEERS", "")).search
    with ExitStack() as servers:
        targets = servers.enter_context(fitserve(scratch, x, y))
        targets |= {x: servers.enter_context(peers[x](scratch)) for x in filter(wanted, peers)}
        figures = measure(targets, scratch, x)
    if wanted(name := "MLServer, gRPC"):
        figures[name] = mlserver_grpc(scratch, x)
    rig.show(
        ["Server", "1 row, req/s", "p99 on one connection, ms", "1,000 rows, req/s"],
        *([name, *own] for name, own in figures.items()),
    )
