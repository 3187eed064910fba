"""Store, evaluate and score files with libraries alone, in one warm process."""

import json
import sys
import timeit

import polars as pl
import xgboost
from score_file import score
from sklearn import metrics

booster = xgboost.Booster(model_file=sys.argv[1])


def evaluate(frame):
    y, chances = frame["y"].to_numpy(), booster.inplace_predict(frame.drop("y").to_numpy())
    metrics.log_loss(y, chances)
    metrics.roc_auc_score(y, chances)
    metrics.precision_recall_fscore_support(y, chances >= 0.5, average="binary")


def seconds(path):
    stored = f"{path}.parquet"
    steps = [
        lambda: pl.read_csv(path).write_parquet(stored, compression="lz4"),
        lambda: evaluate(pl.read_parquet(stored)),
        lambda: score(booster, pl.read_parquet(stored), f"{path}.scored"),
    ]
    return [min(timeit.repeat(step, number=1, repeat=3)) for step in steps]


print(json.dumps(list(map(seconds, sys.argv[2:]))))
