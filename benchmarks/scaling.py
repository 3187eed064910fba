"""Ten times the users of a recommender, and ten times the models. `shapes` does the rows."""

import numpy as np
import polars as pl

from benchmarks import rig
from benchmarks.boosted import TRAINING_ROWS, generate, train
from tests.support.harness import fresh, ok
from tests.support.planted import line_rows

USERS, MODELS = (3_000, 30_000), (50, 500)


def ratings(users):
    """Forty for each user, of 3,000 items of falling popularity."""
    random = np.random.default_rng(0)
    user, item = np.arange(users).repeat(40), (3_000 * random.random(40 * users) ** 2).astype(int)
    match = np.vecdot(random.normal(size=(users, 4))[user], random.normal(size=(3_000, 4))[item])
    stars = (3.3 + 0.5 * match + 0.5 * random.normal(size=len(user))).round().clip(1, 5)
    return pl.DataFrame({"user": user, "item": item, "rating": stars}).write_csv().encode()


def with_users(server, scratch, users):
    api, model = server.client, fresh()
    request = {"dataset": api.upload(ratings(users))["id"], "rating": "rating"}
    with rig.peak_memory(server.fits) as peak:
        seconds, _ = rig.timed(lambda: api.train("collaborative", model, **request))
    paths = [f"/v1/models/{model}/recommendations?user={i}" for i in range(0, users, 10)]
    return [
        seconds,
        peak[0],
        1e3 / rig.load(server.url, scratch, paths=paths, seconds=1).per_second,
    ]


def with_models(server, exported, names):
    for name in names:
        ok(server.client.post(f"/v1/models/{name}/versions", content=exported), 201)
    server.stop()
    seconds, _ = rig.timed(server.start)
    return [seconds, rig.memory_mb(*server.api_processes())]


def run(data, scratch):
    with rig.service(scratch / "users") as server:
        server.client.train("linear", fresh(), rows=line_rows(), target="y")
        by_users = [with_users(server, scratch, users) for users in USERS]
    with rig.service(scratch / "models") as server:
        train(server.client, *generate(TRAINING_ROWS))
        exported = server.client.get("/v1/models/m/versions/1/export").raise_for_status().content
        names = [fresh() for _ in range(MODELS[1] - 1)]
        batches = names[: MODELS[0] - 1], names[MODELS[0] - 1 :]
        by_models = [with_models(server, exported, batch) for batch in batches]
    for sizes, unit, titles, figures in (
        (USERS, "users", ["Training, s", "Its peak, MB", "A list, ms"], by_users),
        (MODELS, "models", ["Launch to all loaded, s", "API process, MB"], by_models),
    ):
        rig.show(
            ["", *(f"{size:,} {unit}" for size in sizes), "Growth"],
            *([x, a, b, rig.lead(b, a)] for x, a, b in zip(titles, *figures, strict=True)),
        )
