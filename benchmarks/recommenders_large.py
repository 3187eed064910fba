"""200,000 generated users: 10 million ratings of 100,000 items, or 20 million events on a million.

LARGE_PARTS picks `ratings` or `events`, and LARGE_SCALE, such as 0.01, shrinks them.
"""

import io
import os
import sqlite3
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import polars as pl

from benchmarks import rig
from models import artifact
from models.catalog import load_predictor
from models.tasks.recommend.events import UserEvents
from models.tasks.recommend.popularity import Shift
from tests.support.harness import Client, ok
from tests.support.shop import Shop

SCALE = float(os.environ.get("LARGE_SCALE", 1))
USERS, FILMS, RATINGS, PRODUCTS, EVENTS = (
    round(x * SCALE) for x in (200_000, 100_000, 10_000_000, 1_000_000, 20_000_000)
)
TASTES, DEPARTMENTS, CATEGORY_SIZE, DAYS = 50, 20, 500, 180
RECALL = "Recall of the top 10 against scoring every item"
CATEGORIES = max(PRODUCTS // CATEGORY_SIZE, 1)


def generate_ratings(random):
    """Each user mostly picks within one taste, and favours its popular items."""
    users = random.integers(0, USERS, RATINGS * 13 // 10)
    taste = np.where(
        random.random(len(users)) < 0.7, users % TASTES, random.integers(0, TASTES, len(users))
    )
    items = (random.random(len(users)) ** 3 * (FILMS // TASTES)).astype(int) * TASTES + taste
    pairs = pl.DataFrame({"user": users, "item": items}).unique(maintain_order=True).head(RATINGS)
    users, items = pairs["user"].to_numpy(), pairs["item"].to_numpy()
    w, x = (random.normal(size=(size, 4)).astype(np.float32) for size in (USERS, FILMS))
    stars = 3.2 + 0.6 * (users % TASTES == items % TASTES) + 0.35 * np.vecdot(w[users], x[items])
    return pairs.with_columns(
        rating=(stars + random.normal(0, 0.6, len(pairs))).round().clip(1, 5).astype(int)
    )


def generate_views(random, count):
    """In order of user and time. An item's category is its number modulo `CATEGORIES`.

    A session stays in one category, mostly one of its user's three. Each category has steady
    bestsellers, some that change every month, and a long tail.
    """
    sessions = count // 4
    session = np.sort(random.integers(0, sessions, count))
    owner = np.sort((random.random(sessions) ** 1.5 * USERS).astype(int))
    start = random.integers(0, DAYS * 86_400, sessions)
    start = start[np.lexsort((start, owner))]
    tastes = (random.random((USERS, 3)) ** 1.5 * CATEGORIES).astype(int)
    category = np.where(
        random.random(sessions) < 0.7,
        tastes[owner, random.integers(0, 3, sessions)],
        random.integers(0, CATEGORIES, sessions),
    )
    step = np.arange(count) - np.searchsorted(session, session)
    time, kind = start[session] + 60 * step, random.random(count)
    place = (random.random(count) ** np.where(kind < 0.35, 1, 6) * CATEGORY_SIZE).astype(int)
    place += (kind > 0.8) * 37 * (1 + time // (30 * 86_400))
    # Some views go on to the item that belongs with the one before.
    follows = np.flatnonzero((step > 0) & (random.random(count) < 0.25))
    place[follows] = place[follows - 1] + 101
    item = place % CATEGORY_SIZE * CATEGORIES + category[session]
    return pl.DataFrame({"user": owner[session], "item": item, "time": time, "session": session})


def generate_events(random):
    """A fifth of the views end in the cart, and half of those in a purchase.

    One session in four that comes after a purchase also buys the user's latest one again.
    """
    views = generate_views(random, EVENTS * 3 // 4)
    interest, time = random.random(len(views)), pl.col("time")
    bought = views["item"].set(pl.Series(interest >= 0.1), None)
    again = (
        views.with_columns(item=bought)
        .with_columns(pl.col("item").shift().forward_fill().over("user"))
        .filter(pl.col("session").is_first_distinct(), random.random(len(views)) < 0.25)
        .drop_nulls()
    )
    kinds = [("view", views), ("cart", views.filter(interest < 0.2))]
    kinds += [("purchase", views.filter(interest < 0.1)), ("purchase", again)]
    events = pl.concat(
        part.with_columns(time + 10 * i, event=pl.lit(name)) for i, (name, part) in enumerate(kinds)
    )
    first = pl.datetime(2025, 1, 1)
    return events.sort("time").head(EVENTS).with_columns(time=first + pl.duration(seconds=time))


def generate_products(random):
    number = np.arange(CATEGORIES * CATEGORY_SIZE)
    category = number % CATEGORIES
    drawn = {
        name: random.integers(0, count, len(number))
        for name, count in {"brand": 3_000, "style": 5_000, "price": 100, "stock": 10}.items()
    }
    return pl.DataFrame({"item": number, "category": category, **drawn}).select(
        "item",
        "stock",
        title=pl.format("Brand{} style{} kind{}, size {}", "brand", "style", "category", "stock"),
        department=pl.format("d{}", pl.col("category") % DEPARTMENTS),
        category=pl.format("c{}", "category"),
        brand=pl.format("b{}", "brand"),
        price=pl.col("price") + 0.99,
    )


def as_parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def finished(api, response):
    """The job's result, however long it takes, so that a miss is measured too."""
    job = ok(response, 202)
    while job["state"] in ("queued", "running"):
        job = api.job(job, wait=600)
    assert job["state"] == "succeeded", job
    return job["result"]


def train(server, add, **request):
    api, shop = server.client, Shop(server.client)
    with rig.peak_memory(server.fits) as peak:
        seconds, version = rig.timed(
            lambda: finished(api, api.submit("collaborative", shop.model, **request))
        )
    add("Whole job, s", seconds)
    add("Peak memory of the job, MB", peak[0])
    test, baseline = version["metrics"]["test"], version["baseline"]["test"]
    labels = {"rmse": "Test RMSE (item mean)", "ndcg_at_10": "Test NDCG@10 (popularity)"}
    for metric, label in labels.items():
        if test.get(metric) is not None:
            add(label, f"{test[metric]:.3f} ({baseline[metric]:.3f})")
    return shop


def candidate_recall(server, shop, users):
    """The share of the top 10 of a list that scores every item, which the served list has too."""
    query = "SELECT data FROM chunks JOIN versions USING (blob_id) WHERE part = 0 ORDER BY position"
    with closing(sqlite3.connect(server.settings["data_dir"] / "fitserve.db")) as database:
        weights = b"".join(data for (data,) in database.execute(query))
    recommender = load_predictor(artifact.unpack(weights))
    size, shares = len(recommender.item_ids), []
    # An item whose trend has shifted is always a candidate.
    everything = Shift(np.arange(size, dtype=np.int32), *np.float32([[1], [0]]).repeat(size, 1))
    for user in map(str, users):
        profile, _ = recommender.user_profile(user, UserEvents())
        if scores := recommender.blend.scores(profile, everything):
            best, _ = scores.top(recommender.visible(), profile.consumed, 10)
            served = recommender.numbers(shop.items(user=user))
            shares.append(np.isin(best, served).mean())
    return float(np.mean(shares))


def list_p99(server, shop, filters, users):
    """Both runs of `rig.load` would ask the same users, who are quicker the second time."""
    paths = [f"{shop.base}/recommendations?user={user}&{filters(user)}" for user in users]
    assert ok(server.client.get(paths[0]))["items"]
    rig.pin(server)
    return rig.load(
        server.url, server.folder, connections=1, paths=paths, seconds=10, runs=1
    ).p99_ms


@contextmanager
def writes(server, model, random):
    """Sends feedback and patches of stock meanwhile. Yields the count of each."""
    done, sent = threading.Event(), Counter()

    def send():
        os.sched_setaffinity(0, [rig.LOAD_CORE])
        with Client(server.url) as api:
            shop = Shop(api, model)
            while not done.wait(0.02):
                item, *restocked = random.integers(0, CATEGORIES * CATEGORY_SIZE, 21).tolist()
                event = str(random.choice(["view", "cart", "purchase"], p=[0.8, 0.1, 0.1]))
                ok(shop.tell(int(random.integers(USERS)), item, event=event))
                sent["events"] += 1
                if sent["events"] % 10 == 0:
                    ok(shop.patch(*({"item": x, "stock": (x + item) % 10} for x in restocked)))
                    sent["patches"] += 1

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        try:
            yield sent
        finally:
            done.set()
        sending.result()


def ratings(server, random):
    tags = [f"g{a}|g{b}" for a, b in random.integers(0, 20, (FILMS, 2))]
    catalog = {"item": range(FILMS), "genres": tags, "price": random.integers(1, 100, FILMS)}
    dataset, items = (
        server.client.upload(x.write_csv().encode())
        for x in (generate_ratings(random), pl.DataFrame(catalog))
    )

    def filters(user):
        return f"filter=genres:g{user % 20}&filter=price:%3C50"

    with rig.table(f"{dataset['rows']:,} ratings", "") as add:
        shop = train(server, add, dataset=dataset["id"], items=items["id"], rating="rating")
        add(RECALL, candidate_recall(server, shop, random.integers(0, USERS, 200)))
        p99 = list_p99(server, shop, filters, random.integers(0, USERS, 5_000))
        add("Top 10 with two filters, one connection, p99 ms", p99)


def events(server, random):
    api, log = server.client, generate_events(random)
    counts = (
        f"{len(log):,} events by {log['user'].n_unique():,} users on {log['item'].n_unique():,}"
    )
    dataset, items = (api.upload(as_parquet(x)) for x in (log, generate_products(random)))
    del log

    def filters(user):
        department = user % min(DEPARTMENTS, CATEGORIES)
        return f"filter=department:d{department}&filter=price:%3C50&filter=stock:%3E0"

    def p99():
        return list_p99(server, shop, filters, random.integers(0, USERS, 20_000))

    with rig.table(f"{counts} of {items['rows']:,} items", "") as add:
        columns = {"rating": None, "event": "event", "time": "time", "basket": "session"}
        shop = train(server, add, dataset=dataset["id"], items=items["id"], **columns)
        add(RECALL, candidate_recall(server, shop, random.integers(0, USERS, 200)))
        add("Top 10 with three filters, one connection, p99 ms", p99())
        with writes(server, shop.model, random) as sent:
            busy = p99()
        add(
            f"The same amid {sent['events']} events and {sent['patches']} patches of 20 items", busy
        )
        seconds, result = rig.timed(lambda: finished(api, shop.post("lists", n=10)))
        add(f"Lists for all users ({result['rows']:,} rows), s", seconds)


def run(data, scratch):
    parts = {"ratings": ratings, "events": events}
    for name in rig.chosen("LARGE_PARTS", parts):
        with rig.service(scratch / name) as server:
            parts[name](server, np.random.default_rng(0))
