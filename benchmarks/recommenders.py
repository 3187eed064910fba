"""The recommenders on ml-latest-small. Lists are fetched over HTTP and scored here."""

import sqlite3

import numpy as np
import polars as pl

from benchmarks import rig
from benchmarks.datasets import Table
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


def relevant_items(test):
    liked = test.filter(pl.col("rating") >= 4).group_by("userId").agg(pl.col("movieId").cast(str))
    return {user: set(items) for user, items in liked.rows()}


def ndcg(shop, test):
    gains = 1 / np.log2(np.arange(2, 12))
    return float(
        np.mean(
            [
                gains
                @ [item in wanted for item in shop.items(user=user)]
                / gains[: len(wanted)].sum()
                for user, wanted in relevant_items(test).items()
            ]
        )
    )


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


def run(data, scratch):
    paths = Table("ml-latest-small/ratings.csv", "rating", "rmse").halves(data, scratch)
    train, test = map(pl.read_csv, paths)
    rows = [["Model", "RMSE", "NDCG@10", "Seconds", "Timed"]]
    with rig.service(scratch) as server:
        api = server.client
        request = {"dataset": api.upload(paths[0].read_bytes())["id"], "items": None, **COLUMNS}
        movies = api.upload((data / "ml-latest-small/movies.csv").read_bytes())["id"]
        whole = {"validation": 0, "test": 0}
        fixed = Shop(api).train(**request, params=ONE_FIT, split=whole)
        rows.append(
            ["fitserve, one ALS fit", rmse(fixed, test), None, rating_fit_seconds(train), "fit"]
        )
        shops = {}
        for family, extra in (("collaborative", {}), ("content", {"items": movies})):
            seconds, shops[family] = rig.timed(
                lambda f=family, x=extra: Shop(api).train(f, **request | x)
            )
            rows.append(
                [
                    f"fitserve `{family}`",
                    rmse(shops[family], test),
                    ndcg(shops[family], test),
                    seconds,
                    "whole job",
                ]
            )
        popular = api.evaluate(fixed.model, dataset=api.upload(paths[1].read_bytes())["id"])
        rows.append(
            [
                "Item mean; most rated",
                popular["baseline"]["rmse"],
                popular["baseline"]["ndcg_at_10"],
                None,
                None,
            ]
        )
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
    peers = rig.run_peer("recommenders", "fit_recommenders.py", *paths)
    rig.show(
        *rows, *([name, error, None, seconds, "fit"] for name, (error, seconds) in peers.items())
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
