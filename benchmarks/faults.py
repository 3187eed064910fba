"""The fault drill at full length, on SQLite and on a Postgres server of its own."""

import random
from collections import Counter

import numpy as np

from benchmarks import rig
from tests.support import drill
from tests.support.harness import Server, ok
from tests.support.planted import FEATURES, mixed_rows
from tests.support.postgres import Postgres

MODELS, CACHE_MB = 1_000, 50


def listed(counts):
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def many_models(server):
    """Returns the weights in all, and the growth of the API process while it serves each twice."""
    api, row = server.client, mixed_rows(1)
    api.train(
        "forest",
        "m",
        rows=mixed_rows(),
        target="amount",
        features=FEATURES,
        params={"n_estimators": 20},
    )
    exported = api.get("/v1/models/m/versions/1/export").content
    expected = api.predict("m", row)["predictions"]
    for i in range(MODELS):
        ok(api.post(f"/v1/models/m{i}/versions", content=exported), 201)
    (process,) = server.api_processes()
    before = rig.memory_mb(process)
    for i in np.tile(np.arange(MODELS), 2):
        assert api.predict(f"m{i}", row)["predictions"] == expected
    return MODELS * len(exported) / 2**20, rig.memory_mb(process) - before


def million_predictions(server, scratch):
    """Returns the API process's memory after each 200,000 or so."""
    (process,), sizes, done = server.api_processes(), [], 0
    while done < 1_000_000:
        load = rig.load(
            f"{server.url}/v1/models/m/predict",
            scratch,
            {"rows": mixed_rows(1)},
            seconds=10,
            runs=1,
        )
        done += 10 * load.per_second
        sizes.append(f"{rig.memory_mb(process):.0f}")
    return ", ".join(sizes)


def run(data, scratch):
    kinds = random.Random(0).choices(["api", "fit", "worker", "everything"], [8, 14, 2, 1], k=100)
    for name in ("SQLite", "Postgres"):
        with Postgres() as postgres:
            url = postgres.url if name == "Postgres" else None
            kept = drill.kill_at_random(scratch / name, url, kinds)
            rows = [
                ["Killed", listed(Counter(kinds))],
                ["Acknowledged, and all there", listed(kept)],
            ]
            with Server(scratch / name, url, "--workers", "2") as server:
                answers = drill.move_alias_under_load(
                    server, drill.train_slopes(server.client, "moved", 2), 100
                )
            rows.append(["Requests during 100 alias moves, none failed", f"{answers.total():,}"])
            if url:
                rows.append(
                    [
                        "Rounds of predictions during a 30 s outage",
                        drill.stop_postgres(scratch, postgres, 30),
                    ]
                )
            rig.show([name, ""], *rows)
    with Server(scratch / "many", model_cache_size=f"{CACHE_MB}MiB") as server:
        total, growth = many_models(server)
        rig.show(
            ["Memory", "MB"],
            [f"Weights of {MODELS:,} models", total],
            [f"Growth while serving them all with a cache of {CACHE_MB}", growth],
            [
                "API process every 10 s, over a million predictions",
                million_predictions(server, scratch),
            ],
        )
