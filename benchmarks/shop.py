"""Lists from a shop's raw log, beside simple rules, implicit and RecTools.

SHOP_PARTS picks from rules, fitserve, implicit, rectools and sasrec. The last one takes long.
"""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, product

import polars as pl

from benchmarks import rig
from benchmarks.ranking import items_by_user, ndcg, served_lists
from tests.support.shop import Shop

CUT, TUNING = datetime(2011, 11, 10), timedelta(days=30)
COLUMNS = {"user": "CustomerID", "item": "StockCode", "rating": "Quantity"}
COLUMNS |= {"time": "InvoiceDate", "basket": "InvoiceNo"}
#: What a list is judged on, and the `seen` that asks fitserve for it.
MEASURES = {"new": "exclude", "repeats": "include"}
_TIME = pl.col("InvoiceDate").str.to_datetime()


def grid(**options):
    return [dict(zip(options, x, strict=True)) for x in product(*options.values())]


#: A pair weighs 1 by default. The other choice is the number of its orders.
_WEIGHTS = {"weight": ["one", "orders"]}
#: By part: the environment, and the settings that are tried beside each model's defaults.
PEERS = {
    "implicit": (
        "implicit",
        {
            "implicit ALS": grid(
                factors=[32, 128], regularization=[1, 30], alpha=[1, 4], **_WEIGHTS
            ),
            "implicit BPR": grid(factors=[32, 128], learning_rate=[0.01, 0.05]),
            "implicit cosine": grid(K=[20, 200], **_WEIGHTS),
            "implicit TF-IDF": grid(K=[20, 200], **_WEIGHTS),
            "implicit BM25": grid(K=[20, 200], **_WEIGHTS),
        },
    ),
    "rectools": (
        "rectools",
        {
            "RecTools popular": grid(days=[7, 14, 30]),
            "RecTools EASE": grid(regularization=[100, 500, 2_500], **_WEIGHTS),
        },
    ),
    "sasrec": ("rectools", {"RecTools SASRec": grid(n_factors=[64], epochs=[15])}),
}


@dataclass
class Period:
    """The purchases before a cut, and by measure what each known customer bought after it."""

    cut: datetime
    before: pl.DataFrame
    wanted: dict

    @classmethod
    def at(cls, purchases, cut):
        before = purchases.filter(pl.col("time") < cut)
        after = purchases.filter(pl.col("time") >= cut).join(before, "user", how="semi")
        new = after.join(before, ["user", "item"], how="anti")
        return cls(cut, before, {"new": items_by_user(new), "repeats": items_by_user(after)})

    @property
    def users(self):
        return sorted(self.wanted["repeats"])

    def scores(self, lists):
        """`lists` has each user's list by measure."""
        return {x: ndcg(lists[x], self.wanted[x]) if x in lists else None for x in MEASURES}


def purchases_in(log):
    return log.filter(pl.col("Quantity").cast(int) > 0, pl.col("CustomerID").is_not_null()).select(
        user=pl.col("CustomerID").str.strip_suffix(".0"),
        item="StockCode",
        order="InvoiceNo",
        time=_TIME,
    )


def popularity(period, half_life=timedelta(days=14)):
    faded = 0.5 ** ((period.cut - pl.col("time")) / half_life)
    return period.before.group_by("item").agg(popularity=faded.sum())


def popular(period):
    ranked = popularity(period).sort("popularity", "item", descending=True)["item"].to_list()
    bought = items_by_user(period.before)
    return {
        "new": {u: list(islice((x for x in ranked if x not in bought[u]), 10)) for u in bought},
        "repeats": dict.fromkeys(bought, ranked[:10]),
    }


def own_most_bought(period):
    """Most pairs have one order, so ties matter: by id they give 0.32, and by popularity 0.37."""
    pairs = period.before.group_by("user", "item").agg(pl.col("order").n_unique())
    ranked = pairs.join(popularity(period), "item").sort("order", "popularity", descending=True)
    return {"repeats": dict(ranked.group_by("user").agg(pl.col("item").head(10)).rows())}


def fitserve(log, period, scratch):
    """Returns the seconds of the whole job, and the lists."""
    with rig.service(scratch) as server:
        raw = log.filter(_TIME.lt(period.cut)).write_csv().encode()
        dataset = server.client.upload(raw)["id"]
        seconds, shop = rig.timed(
            lambda: Shop(server.client).train(dataset=dataset, items=None, **COLUMNS)
        )
        return seconds, {
            measure: served_lists(shop, period.wanted[measure], seen=seen)
            for measure, seen in MEASURES.items()
        }


def fit_peer(environment, name, settings, period, scratch):
    """For each of the settings: its scores, and the seconds of its fit and of its lists."""
    period.before.write_csv(purchases := scratch / "purchases.csv")
    task = {"model": name, "settings": settings, "users": period.users}
    (path := scratch / "task.json").write_text(json.dumps(task))
    runs = rig.run_peer(environment, "fit_shop.py", purchases, path)
    return [run | period.scores(run["lists"]) for run in runs]


def peer_rows(environment, name, settings, earlier, period, scratch):
    """Each measure gets the settings that were best for it in the earlier period."""

    def row(label, run, tuning=None):
        return label, *(run[x] for x in MEASURES), run["fit"], tuning and tuning + run["fit"]

    (default,) = fit_peer(environment, name, [{}], period, scratch)
    yield row(f"{name}, defaults", default)
    settings = [{}, *settings]
    trials = fit_peer(environment, name, settings, earlier, scratch)
    tuning, runs = sum(x["fit"] + x["listing"] for x in trials), {0: default}
    for measure in MEASURES:
        scores = [trial[measure] for trial in trials]
        if (best := scores.index(max(scores))) not in runs:
            (runs[best],) = fit_peer(environment, name, [settings[best]], period, scratch)
        described = ", ".join(f"{k}={v}" for k, v in settings[best].items()) or "the defaults"
        yield row(f"{name}, tuned for {measure}: {described}", runs[best], tuning)


def run(data, scratch):
    parts = rig.chosen("SHOP_PARTS", ["rules", "fitserve", *PEERS])
    log = pl.read_csv(data / "online-retail.csv.gz", infer_schema=False)
    period = Period.at(purchases_in(log), CUT)
    earlier = Period.at(period.before, CUT - TUNING)
    header = [f"NDCG@10, {x} ({len(users):,} customers)" for x, users in period.wanted.items()]
    with rig.table("Model", *header, "Fit alone, s", "With the tuning, s") as add:
        if "rules" in parts:
            add(
                "Popular, half-life of 14 days",
                *period.scores(popular(period)).values(),
                None,
                None,
            )
            add("Own most bought", *period.scores(own_most_bought(period)).values(), None, None)
        if "fitserve" in parts:
            seconds, lists = fitserve(log, period, scratch)
            add("fitserve, the whole job", *period.scores(lists).values(), None, seconds)
        for environment, models in (PEERS[x] for x in parts if x in PEERS):
            for name, settings in models.items():
                for row in peer_rows(environment, name, settings, earlier, period, scratch):
                    add(*row)
