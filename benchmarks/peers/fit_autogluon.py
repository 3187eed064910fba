"""AutoGluon's test loss and seconds: TRAIN TEST TARGET METRIC PRESET SECONDS"""

import json
import logging
import sys
import tempfile
import time

import pandas as pd
from autogluon.tabular import TabularPredictor

logging.disable(logging.WARNING)
train, test, target, metric, preset, limit = sys.argv[1:]
kind = {"problem_type": "regression"} if metric == "rmse" else {}
metric = "root_mean_squared_error" if metric == "rmse" else metric
with tempfile.TemporaryDirectory() as folder:
    predictor = TabularPredictor(target, eval_metric=metric, path=folder, verbosity=0, **kind)
    started = time.perf_counter()
    predictor.fit(pd.read_csv(train), presets=preset, time_limit=int(limit))
    seconds = time.perf_counter() - started
    loss = -float(predictor.evaluate(pd.read_csv(test))[metric])
    print(json.dumps({"loss": loss, "seconds": seconds, "models": predictor.model_names()}))
