"""The script that a user would write to score a CSV file."""

import sys

import polars as pl
import xgboost


def score(booster, frame, output):
    chances = booster.inplace_predict(frame.drop("y", strict=False).to_numpy())
    columns = {"prediction": (chances >= 0.5) * 1, "no": 1 - chances, "yes": chances}
    pl.DataFrame(columns).write_csv(output)


if __name__ == "__main__":
    score(xgboost.Booster(model_file=sys.argv[1]), pl.read_csv(sys.argv[2]), sys.argv[3])
