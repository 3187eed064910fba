"""Ten million generated ratings by 200,000 users of 100,000 items."""

import numpy as np
import polars as pl

from benchmarks import rig
from tests.support.shop import Shop

USERS, ITEMS, RATINGS, TASTES = 200_000, 100_000, 10_000_000, 50


def generate(random):
    """Each user mostly picks within one taste, and favours its popular items."""
    users = random.integers(0, USERS, RATINGS * 13 // 10)
    taste = np.where(
        random.random(len(users)) < 0.7, users % TASTES, random.integers(0, TASTES, len(users))
    )
    items = (random.random(len(users)) ** 3 * (ITEMS // TASTES)).astype(int) * TASTES + taste
    pairs = pl.DataFrame({"user": users, "item": items}).unique(maintain_order=True).head(RATINGS)
    users, items = pairs["user"].to_numpy(), pairs["item"].to_numpy()
    w, x = (random.normal(size=(size, 4)).astype(np.float32) for size in (USERS, ITEMS))
    stars = 3.2 + 0.6 * (users % TASTES == items % TASTES) + 0.35 * np.vecdot(w[users], x[items])
    return pairs.with_columns(
        rating=(stars + random.normal(0, 0.6, len(pairs))).round().clip(1, 5).astype(int)
    )


def run(data, scratch):
    random = np.random.default_rng(0)
    tags = [f"g{a}|g{b}" for a, b in random.integers(0, 20, (ITEMS, 2))]
    catalog = pl.DataFrame(
        {"item": range(ITEMS), "genres": tags, "price": random.integers(1, 100, ITEMS)}
    )
    with rig.service(scratch) as server:
        ratings, items = (
            server.client.upload(x.write_csv().encode()) for x in (generate(random), catalog)
        )
        with rig.peak_memory(server.fits) as peak:
            seconds, shop = rig.timed(
                lambda: Shop(server.client).train(dataset=ratings["id"], items=items["id"])
            )
        paths = [
            f"{shop.base}/recommendations?user={user}&filter=genres:g{user % 20}&filter=price:%3C50"
            for user in random.integers(0, USERS, 5_000)
        ]
        shop.items(user=0)
        rig.pin(server)
        load = rig.load(server.url, scratch, connections=1, paths=paths)
    test, baseline = shop.version["metrics"]["test"], shop.version["baseline"]["test"]
    rig.show(
        [f"{ratings['rows']:,} ratings", ""],
        ["Whole job, s", seconds],
        ["Peak memory of the job, MB", peak[0]],
        ["Test RMSE (item mean)", f"{test['rmse']:.3f} ({baseline['rmse']:.3f})"],
        ["Test NDCG@10 (popularity)", f"{test['ndcg_at_10']:.3f} ({baseline['ndcg_at_10']:.3f})"],
        ["Top 10 with two filters, one connection, p99 ms", load.p99_ms],
    )
