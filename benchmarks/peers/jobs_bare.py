"""Store, evaluate and score files with libraries alone, in one warm process."""

import sys
import timeit

import polars as pl
import xgboost
from score_file import score
from sklearn import metrics
from timing import answer_calls

booster = xgboost.Booster(model_file=sys.argv[1])


def evaluate(frame):
    y, chances = frame["y"].to_numpy(), booster.inplace_predict(frame.drop("y").to_numpy())
    metrics.log_loss(y, chances)
    metrics.roc_auc_score(y, chances)
    metrics.precision_recall_fscore_support(y, chances >= 0.5, average="binary")


def seconds(step, path):
    stored = f"{path}.parquet"
    steps = [
        lambda: pl.read_csv(path).write_parquet(stored, compression="lz4"),
        lambda: evaluate(pl.read_parquet(stored)),
        lambda: score(booster, pl.read_parquet(stored), f"{path}.scored"),
    ]
    return timeit.timeit(steps[step], number=1)


answer_calls(seconds)
