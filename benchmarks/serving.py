"""Requests a second for XGBoost: 200 trees of depth 6 over 20 numbers."""

import json
import os
import shutil

import numpy as np
import polars as pl

from benchmarks import rig
from benchmarks.boosted import NAMES, TRAINING_ROWS, as_rows, generate, save_for_peers, train
from tests.support.harness import free_port, to_csv

ARROW = "application/vnd.apache.arrow.stream"


def measure(url, scratch, body_of, x, **options):
    """One row at 16 connections and at 1, and 1,000 rows at 4."""
    one = rig.load(url, scratch, body_of(x[:1]), **options)
    alone = rig.load(url, scratch, body_of(x[:1]), connections=1, seconds=2, **options)
    many = rig.load(url, scratch, body_of(x[:1000]), connections=4, **options)
    return [one.per_second, alone.p99_ms, many.per_second]


def as_lists(x):
    return {"inputs": x.tolist()}


def as_tensor(x):
    return {
        "inputs": [
            {"name": "x", "shape": list(x.shape), "datatype": "FP32", "data": x.ravel().tolist()}
        ]
    }


def binary_tensor(url, scratch, x):
    def head(x):
        tensor = {"name": "x", "shape": x.shape, "datatype": "FP32"}
        tensor["parameters"] = {"binary_data_size": 4 * x.size}
        text = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
        return text.encode().ljust(200)

    headers = {"Inference-Header-Content-Length": "200"}
    return measure(url, scratch, lambda x: head(x) + x.astype("<f4").tobytes(), x, headers=headers)


def fitserve(scratch, x, y):
    frame = pl.DataFrame(x, NAMES)
    with rig.service(scratch) as server:
        train(server.client, x, y)
        infer = f"{server.url}/v2/models/m/infer"
        rig.pin(server)
        url = f"{server.url}/v1/models/m/predict"
        arrow = {"content_type": ARROW, "headers": {"Accept": ARROW}}
        return {
            "fitserve, JSON rows": measure(url, scratch, as_rows, x),
            "fitserve, /v2 JSON": measure(infer, scratch, as_tensor, x),
            "fitserve, /v2 binary": binary_tensor(infer, scratch, x),
            "fitserve, CSV": measure(
                url, scratch, lambda x: to_csv(as_rows(x)["rows"]), x, content_type="text/csv"
            ),
            "fitserve, Arrow": measure(
                url,
                scratch,
                lambda x: frame.head(len(x)).write_ipc_stream(None).getvalue(),
                x,
                **arrow,
            ),
        }


def fastapi(scratch, x):
    with rig.plain_fastapi("serve_xgboost", port := free_port(), scratch):
        return measure(f"http://127.0.0.1:{port}/predict", scratch, as_rows, x)


def mlserver(scratch, x):
    with rig.mlserver(scratch) as (_, url, _):
        return measure(f"{url}/infer", scratch, as_tensor, x)


def mlserver_grpc(scratch, x):
    np.save(scratch / "rows.npy", x[:1000].astype("<f4"))
    with rig.mlserver(scratch) as (_, _, port):
        return rig.run_peer("mlserver", "load_grpc.py", port, scratch / "rows.npy", rig.LOAD_CORE)


def bentoml(scratch, x):
    url = f"http://127.0.0.1:{(port := free_port())}"
    shutil.copy(rig.PEERS / "serve_bentoml.py", scratch)
    command = [rig.peer_python("bentoml").with_name("bentoml"), "serve", "serve_bentoml:Model"]
    command += ["--host", "127.0.0.1", "--port", port]
    with rig.peer_server(command, f"{url}/readyz", scratch, BENTOML_HOME=str(scratch / "bento")):
        return measure(f"{url}/predict", scratch, as_lists, x)


def litserve(scratch, x):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [rig.peer_python("litserve"), rig.PEERS / "serve_litserve.py", port]
    with rig.peer_server(command, f"{url}/health", scratch):
        return measure(f"{url}/predict", scratch, as_lists, x)


def mlflow(scratch, x):
    url, python = f"http://127.0.0.1:{(port := free_port())}", rig.peer_python("mlflow")
    rig.run_peer("mlflow", "save_mlflow.py", scratch / "model.json", scratch / "saved")
    command = [python.with_name("mlflow"), "models", "serve", "-m", scratch / "saved"]
    command += ["--env-manager", "local", "--host", "127.0.0.1", "--port", port]
    path = f"{python.parent}:{os.environ['PATH']}"
    with rig.peer_server(command, f"{url}/ping", scratch, PATH=path, UVICORN_ACCESS_LOG="false"):
        return measure(f"{url}/invocations", scratch, as_lists, x)


def run(data, scratch):
    x, y = generate(TRAINING_ROWS)
    save_for_peers(scratch)
    figures = fitserve(scratch, x, y)
    peers = {
        "Plain FastAPI": fastapi,
        "MLServer, JSON": mlserver,
        "MLServer, gRPC": mlserver_grpc,
        "BentoML": bentoml,
        "LitServe": litserve,
        "MLflow": mlflow,
    }
    figures |= {name: peer(scratch, x) for name, peer in peers.items()}
    rig.show(
        ["Server", "1 row, req/s", "p99 on one connection, ms", "1,000 rows, req/s"],
        *([name, *own] for name, own in figures.items()),
    )
