"""The recommenders on ml-latest-small. Lists are fetched over HTTP and scored here."""

import sqlite3

import numpy as np
import polars as pl

from benchmarks import rig
from benchmarks.datasets import Table
from benchmarks.ranking import items_by_user, ndcg, served_lists
from models.catalog import FAMILIES
from models.families.collaborative import CollaborativeParams
from models.families.collaborative.fit_ratings import fit_ratings
from models.run import Run
from models.tables.table import Table as Cells
from models.tasks.recommend.data import read_data
from models.tasks.recommend.events import FeedbackUpdates
from models.tasks.recommend.interactions import Interactions
from models.tasks.recommend.scoring import item_means
from models.tasks.recommend.training import FeedbackExamples
from tests.support.harness import free_port
from tests.support.shop import Shop

COLUMNS = {"user": "userId", "item": "movieId", "rating": "rating"}
ONE_FIT = {"iterations": 4, "choice_features": 16, "mean_prior": 5}
PENALTIES = [10, 30, 100, 300, 1_000]


def relevant_items(test, lowest=4):
    return items_by_user(test.filter(pl.col("rating") >= lowest), "userId", "movieId")


def list_quality(shop, test):
    wanted = relevant_items(test)
    return ndcg(served_lists(shop, wanted), wanted)


def rmse(shop, test):
    slices = [part.select("userId", "movieId").to_dicts() for part in test.iter_slices(10_000)]
    predicted = np.concatenate(
        [shop.api.predict(shop.model, rows)["predictions"] for rows in slices]
    )
    return float(np.sqrt(np.mean((predicted - test["rating"].to_numpy()) ** 2)))


def rating_fit_seconds(train):
    """The rating model's fit alone, on prepared data, as the peers are timed."""
    request = FAMILIES["collaborative"].request(dataset="-", **COLUMNS)
    source = read_data(request, {"dataset": Cells.infer(train)}, FeedbackUpdates())
    pairs = Interactions.of(source.log, source.scale, source.clock)
    examples = FeedbackExamples(source, pairs, item_means(pairs, ONE_FIT["mean_prior"]))
    params = CollaborativeParams(**ONE_FIT)
    return min(
        rig.timed(lambda: fit_ratings(examples, None, params, Run(threads=2)))[0] for _ in range(4)
    )


def cold_recall(api, ratings, movies):
    """Every fifth item loses all its ratings. Each user's list is drawn from those items alone."""
    cold = ratings["movieId"].unique().sort().gather_every(5, offset=4)
    is_cold = pl.col("movieId").is_in(cold.implode())
    dataset = api.upload(ratings.filter(~is_cold).write_csv().encode())["id"]
    shop = Shop(api).train("content", dataset=dataset, items=movies, **COLUMNS)
    recalls = []
    for user, wanted in relevant_items(ratings.filter(is_cold)).items():
        listed = shop.post("recommendations", user=user, candidates=cold.to_list(), n=10).json()[
            "items"
        ]
        recalls.append(len(wanted & {entry["item"] for entry in listed}) / len(wanted))
    return float(np.mean(recalls)), 10 / len(cold)


def ease_lists(train, penalty):
    """EASE on (rating / 5)², through the users' Gram matrix, which is the smaller one."""
    users, rows = np.unique(train["userId"], return_inverse=True)
    items, columns = np.unique(train["movieId"], return_inverse=True)
    x = np.zeros((len(users), len(items)))
    x[rows, columns] = (train["rating"] / 5) ** 2
    # With P = (X'X + penalty I)^-1 these are X P and P's diagonal. The scores are X - X P / diag.
    solved = np.linalg.solve(x @ x.T + penalty * np.eye(len(users)), x)
    diagonal = (1 - (x * solved).sum(axis=0)) / penalty
    best = np.argsort(np.where(x > 0, np.inf, solved / diagonal), axis=1)[:, :10]
    return dict(zip(users.astype(str), items[best].astype(str).tolist(), strict=True))


def last_rating(api, ratings):
    """Each user's last rating is held out. Of those at one time, the file's order decides."""
    ordered = ratings.with_row_index().sort("timestamp", "index")
    is_last = pl.col("userId").is_last_distinct()
    train, test = (ordered.filter(x).sort("index").drop("index") for x in (~is_last, is_last))
    wanted = [relevant_items(test, lowest=0), relevant_items(test)]
    header = "The last rating held out", "NDCG@10, any rating", "NDCG@10, 4 and more", "Seconds"
    with rig.table(*header) as add:
        best = np.zeros(2)
        for penalty in PENALTIES:
            lists = ease_lists(train, penalty)
            add(f"EASE, penalty {penalty}", *(scores := [ndcg(lists, x) for x in wanted]), None)
            best = np.maximum(best, scores)
        dataset = api.upload(train.write_csv().encode())["id"]
        seconds, shop = rig.timed(
            lambda: Shop(api).train(dataset=dataset, items=None, time="timestamp", **COLUMNS)
        )
        lists = served_lists(shop, wanted[0])
        scores = [ndcg(lists, x) for x in wanted]
        add("fitserve `collaborative` with `time`", *scores, seconds)
        add("Over the best EASE", *(f"{x:.2f}x" for x in scores / best), None)


def usual_split(api, paths, movies):
    """Returns a model of each family."""
    train, test = map(pl.read_csv, paths)
    request = {"dataset": api.upload(paths[0].read_bytes())["id"], "items": None, **COLUMNS}
    with rig.table("Model", "RMSE", "NDCG@10", "Seconds", "Timed") as add:

        def measure(family, label="", **fields):
            seconds, shop = rig.timed(lambda: Shop(api).train(family, **request | fields))
            figures = rmse(shop, test), list_quality(shop, test), seconds
            add(f"fitserve `{family}`{label}", *figures, "whole job")
            return shop

        fixed = Shop(api).train(**request, params=ONE_FIT, split={"validation": 0, "test": 0})
        add("fitserve, one ALS fit", rmse(fixed, test), None, rating_fit_seconds(train), "fit")
        shops = {"collaborative": measure("collaborative")}
        measure("collaborative", " with `time`", time="timestamp")
        shops["content"] = measure("content", items=movies)
        naive = api.evaluate(fixed.model, dataset=api.upload(paths[1].read_bytes())["id"])[
            "baseline"
        ]
        add("Item mean; most rated", naive["rmse"], naive["ndcg_at_10"], None, None)
        peers = rig.run_peer("recommenders", "fit_recommenders.py", *paths)
        for name, (error, seconds) in peers.items():
            add(name, error, None, seconds, "fit")
    return shops


def run(data, scratch):
    paths = Table("ml-latest-small/ratings.csv", "rating", "rmse").halves(data, scratch)
    train, test = map(pl.read_csv, paths)
    with rig.service(scratch) as server:
        api = server.client
        last_rating(api, pl.read_csv(data / "ml-latest-small/ratings.csv"))
        movies = api.upload((data / "ml-latest-small/movies.csv").read_bytes())["id"]
        shops = usual_split(api, paths, movies)
        cold = cold_recall(api, pl.concat([train, test]), movies)

        with sqlite3.connect(server.settings["data_dir"] / "fitserve.db") as database:
            query = "SELECT sum(length(data)) FROM chunks JOIN versions USING (blob_id) "
            query += "WHERE job_id = ?"
            (size,) = database.execute(query, [shops["collaborative"].version["job"]]).fetchone()
        rig.pin(server)
        queries = [
            f"/recommendations?user={user}&n=10"
            for user in train["userId"].unique().shuffle(seed=0)
        ]
        rates = {
            f"fitserve `{family}`": rig.load(
                server.url, scratch, paths=[shop.base + x for x in queries]
            )
            for family, shop in shops.items()
        }
    with rig.plain_fastapi(
        "serve_implicit", port := free_port(), scratch, "recommenders", RATINGS=str(paths[0])
    ):
        rates["Plain FastAPI around implicit"] = rig.load(
            f"http://127.0.0.1:{port}", scratch, paths=queries
        )
    rig.show(
        ["Top 10 for varying users", "req/s"], *([name, x.per_second] for name, x in rates.items())
    )
    rig.show(
        ["Other figures", ""],
        ["`collaborative` weights, MB", size / 2**20],
        ["`content` recall@10 among items held out entirely", cold[0]],
        ["The same for a random order", cold[1]],
    )
