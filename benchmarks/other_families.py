"""Predict with `conv`, `auto` and `rl`, beside plain FastAPI around a model of the same kind."""

import base64
import zipfile
from io import BytesIO

import joblib
import numpy as np
import polars as pl
from sklearn.ensemble import VotingClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import rig
from benchmarks.families import tables
from benchmarks.images import fashion_zip
from benchmarks.peers.pipelines import estimator
from tests.models.families.test_rl import cartpole_log
from tests.support.harness import free_port


def conv(api, data, scratch):
    """The peer's weights stay random, which changes nothing about its speed."""
    from benchmarks.peers.keras_network import small_network

    content = fashion_zip(data, "train", 100)
    api.train("conv", "conv", dataset=api.upload(content)["id"], params={"epochs": 1})
    small_network().save(scratch / "conv.keras")
    with zipfile.ZipFile(BytesIO(content)) as files:
        return [{"image": base64.b64encode(files.read(x)).decode()} for x in files.namelist()]


def auto(api, data, scratch):
    """The peer has one model of each family that our blend has chosen."""
    frame = tables()["numbers"]
    request = {"dataset": api.upload(frame.write_csv().encode())["id"], "target": "y"}
    version = api.train("auto", "auto", params={"budget_seconds": 20}, **request)
    families = [x["family"] for x in version["params"]["members"]]
    print(f"The blend: {', '.join(families)}\n")
    kinds = dict.fromkeys(x.replace("embedding", "neural") for x in families)
    x, y = frame.drop("y"), frame["y"].to_numpy()
    blend = VotingClassifier([(x, estimator(x, False)) for x in kinds], voting="soft")
    for member in blend.fit(x.to_numpy(), y).estimators_:
        if "n_jobs" in member.get_params():
            member.set_params(n_jobs=1)
    joblib.dump((blend, x.columns), scratch / "auto.joblib")
    return x.to_dicts()


def rl(api, data, scratch):
    """The peer has as many radial basis functions as we do, and one output for each action."""
    log = cartpole_log(5_000, seed=0)
    version = api.train("rl", "rl", rows=log)
    states = pl.DataFrame(log).select(x["name"] for x in version["inputs"])
    values = np.random.default_rng(0).normal(size=(len(states), 2))
    steps = StandardScaler(), Nystroem(n_components=version["params"]["centers"]), Ridge()
    q_function = make_pipeline(*steps).fit(states.to_numpy(), values)
    joblib.dump((q_function, states.columns), scratch / "rl.joblib")
    return states.to_dicts()


def run(data, scratch):
    with rig.service(scratch) as server:
        bodies = {x.__name__: x(server.client, data, scratch) for x in (conv, auto, rl)}
        # The first image waits for the parser processes.
        server.client.predict("conv", bodies["conv"][:1])
        rig.pin(server, with_children=True)
        with (
            rig.plain_fastapi("serve_others", port := free_port(), scratch, environment="fitserve"),
            rig.table("Family", "Many", "1 row, req/s", "Lead", "Many rows, req/s", "Lead") as add,
        ):
            for name, rows in bodies.items():
                urls = f"{server.url}/v1/models/{name}/predict", f"http://127.0.0.1:{port}/{name}"
                many = 100 if name == "conv" else 1_000
                add(f"`{name}`", many, *rig.compare(*urls, scratch, rows, many))
