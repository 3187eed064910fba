"""Requests a second for XGBoost: 200 trees of depth 6 over 20 numbers."""

import json
import os
import shutil

import numpy as np
import polars as pl
import psutil
import xgboost

from benchmarks import rig
from tests.harness import Server, free_port, to_csv

ARROW = "application/vnd.apache.arrow.stream"
SETTINGS = {"n_estimators": 200, "max_depth": 6, "learning_rate": 0.1}
NAMES = [f"f{i}" for i in range(20)]


def measure(url, scratch, body_of, x, **options):
    """One row at 16 connections and at 1, and 1,000 rows at 4."""
    one = rig.load(url, scratch, body_of(x[:1]), **options)
    alone = rig.load(url, scratch, body_of(x[:1]), connections=1, seconds=2, **options)
    many = rig.load(url, scratch, body_of(x[:1000]), connections=4, **options)
    return [one.per_second, alone.p99_ms, many.per_second]


def as_rows(x):
    return {"rows": [dict(zip(NAMES, row, strict=True)) for row in x.tolist()]}


def as_lists(x):
    return {"inputs": x.tolist()}


def as_tensor(x):
    return {
        "inputs": [
            {"name": "x", "shape": list(x.shape), "datatype": "FP32", "data": x.ravel().tolist()}
        ]
    }


def fitserve(scratch, x, y):
    frame = pl.DataFrame(x, NAMES)
    with Server(scratch) as server:
        api = server.client
        dataset = api.upload(frame.with_columns(y=y).write_csv().encode())["id"]
        whole = {"validation": 0, "test": 0}
        api.train("xgboost", "m", dataset=dataset, target="y", params=SETTINGS, split=whole)
        rig.pin(server.process.pid, {rig.SERVER_CORE})
        url = f"{server.url}/v1/models/m/predict"
        arrow = {"content_type": ARROW, "headers": {"Accept": ARROW}}
        return {
            "fitserve, JSON rows": measure(url, scratch, as_rows, x),
            "fitserve, /v2 tensor": measure(
                f"{server.url}/v2/models/m/infer", scratch, as_tensor, x
            ),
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
    port = free_port()
    server = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "debug": False}
    server |= {"parallel_workers": 0, "metrics_endpoint": None}
    model = {"name": "m", "implementation": "mlserver_xgboost.XGBoostModel"}
    (scratch / "settings.json").write_text(json.dumps(server))
    (scratch / "model-settings.json").write_text(
        json.dumps(model | {"parameters": {"uri": "model.json"}})
    )
    url = f"http://127.0.0.1:{port}/v2/models/m"
    command = [rig.peer_python("mlserver").with_name("mlserver"), "start", "."]
    with rig.peer_server(command, f"{url}/ready", scratch) as process:
        print(f"MLServer, idle: {rig.memory_mb(psutil.Process(process.pid)):.0f} MB\n")
        return measure(f"{url}/infer", scratch, as_tensor, x)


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
    random = np.random.default_rng(0)
    x = random.normal(size=(20_000, len(NAMES))).round(4)
    y = (x[:, 0] * x[:, 1] + np.sin(x[:, 2:8]).sum(axis=1) + random.normal(size=len(x)) > 0) * 1
    xgboost.XGBClassifier(**SETTINGS).fit(x, y).save_model(scratch / "model.json")
    figures = fitserve(scratch, x, y)
    peers = {
        "Plain FastAPI": fastapi,
        "MLServer": mlserver,
        "BentoML": bentoml,
        "LitServe": litserve,
        "MLflow": mlflow,
    }
    figures |= {name: peer(scratch, x) for name, peer in peers.items()}
    ours = figures["fitserve, JSON rows"]
    rig.show(
        [
            "Server",
            "1 row, req/s",
            "p99 alone, ms",
            "1,000 rows, req/s",
            "Our JSON lead, 1 row",
            "1,000 rows",
        ],
        *(
            [name, *own, f"{ours[0] / own[0]:.1f}x", f"{ours[2] / own[2]:.1f}x"]
            for name, own in figures.items()
        ),
    )
