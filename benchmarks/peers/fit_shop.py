"""One model of implicit or RecTools under several settings: its top-10 lists, and its seconds.

Importing, reading the purchases and putting them in the library's form are not timed.
"""

import json
import os
import sys
import time
from datetime import timedelta
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

CLASSES = {
    "implicit ALS": "implicit.als:AlternatingLeastSquares",
    "implicit BPR": "implicit.bpr:BayesianPersonalizedRanking",
    "implicit cosine": "implicit.nearest_neighbours:CosineRecommender",
    "implicit TF-IDF": "implicit.nearest_neighbours:TFIDFRecommender",
    "implicit BM25": "implicit.nearest_neighbours:BM25Recommender",
    "RecTools popular": "rectools.models:PopularModel",
    "RecTools EASE": "rectools.models:EASEModel",
    "RecTools SASRec": "rectools.models:SASRecModel",
}
# Every contender runs on the processor.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
purchases = pd.read_csv(
    sys.argv[1], dtype={"user": str, "item": str, "order": str}, parse_dates=["time"]
)
task = json.loads(Path(sys.argv[2]).read_text())
name, users = task["model"], task["users"]
model_class = resolve_name(CLASSES[name])


def pairs(weight):
    grouped = purchases.groupby(["user", "item"], as_index=False)
    table = grouped.agg(weight=("order", "nunique"), time=("time", "max"))
    return table if weight == "orders" else table.assign(weight=1)


def with_implicit(weight="one", **settings):
    """Returns the functions that fit and that list."""
    table = pairs(weight)
    (rows, known), (columns, items) = pd.factorize(table.user), pd.factorize(table.item)
    matrix = csr_matrix((table.weight.to_numpy("float32"), (rows, columns)))
    if "nearest_neighbours" in CLASSES[name]:
        matrix, model = matrix.astype(float), model_class(**settings)
    else:
        # As implicit asks, since it has threads of its own.
        threadpool_limits(1, "blas")
        model = model_class(random_state=0, **settings)

    def recommend(only_new):
        asked = known.get_indexer(users)
        # The neighbour models give bought items a score of 0, and pad short lists with -1.
        found, _ = model.recommend(asked, matrix[asked], filter_already_liked_items=only_new)
        return {user: list(items[own[own >= 0]]) for user, own in zip(users, found, strict=True)}

    return partial(model.fit, matrix, show_progress=False), recommend


def with_rectools(weight="one", days=None, **settings):
    from rectools.dataset import Dataset

    if name == "RecTools SASRec":
        resolve_name("pytorch_lightning:seed_everything")(0)
    if days:
        settings["period"] = timedelta(days)
    # EASE adds up the rows of a pair. The others take the log as it is.
    table = pairs(weight) if name == "RecTools EASE" else purchases.assign(weight=1)
    names = {"user": "user_id", "item": "item_id", "time": "datetime"}
    dataset, model = Dataset.construct(table.rename(columns=names)), model_class(**settings)

    def recommend(only_new):
        found = model.recommend(
            np.array(users), dataset, 10, only_new, on_unsupported_targets="warn"
        )
        return found.groupby("user_id").item_id.agg(list).to_dict()

    return partial(model.fit, dataset), recommend


def measure(settings):
    fit, recommend = (with_implicit if name.startswith("implicit") else with_rectools)(**settings)
    started = time.perf_counter()
    fit()
    fitted = time.perf_counter()
    lists = {"new": recommend(only_new=True), "repeats": recommend(only_new=False)}
    return {"lists": lists, "fit": fitted - started, "listing": time.perf_counter() - fitted}


print(json.dumps([measure(settings) for settings in task["settings"]]))
