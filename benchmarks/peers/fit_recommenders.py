"""Surprise and cmfrec with their defaults: test RMSE, and the seconds of the fit alone."""

import json
import sys
import time

import cmfrec
import numpy as np
import pandas as pd
import surprise

train, test = (
    pd.read_csv(path).iloc[:, :3].set_axis(["UserId", "ItemId", "Rating"], axis=1)
    for path in sys.argv[1:]
)
trainset = surprise.Dataset.load_from_df(
    train, surprise.Reader(rating_scale=(0.5, 5))
).build_full_trainset()
figures = {}


def measure(name, fit, predict, runs):
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        model = fit()
        times.append(time.perf_counter() - started)
    errors = np.clip(predict(model), 0.5, 5) - test.Rating
    figures[name] = [float(np.sqrt(np.mean(errors**2))), min(times)]


def by_surprise(model):
    return [
        model.predict(user, item).est for user, item in zip(test.UserId, test.ItemId, strict=True)
    ]


measure("Surprise SVD", lambda: surprise.SVD(random_state=0).fit(trainset), by_surprise, 3)
measure("Surprise SVD++", lambda: surprise.SVDpp(random_state=0).fit(trainset), by_surprise, 1)
measure(
    "cmfrec",
    lambda: cmfrec.CMF(verbose=False).fit(train),
    lambda x: x.predict(test.UserId, test.ItemId),
    3,
)
print(json.dumps(figures))
