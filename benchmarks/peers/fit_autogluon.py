"""AutoGluon with a limit of 60 s and without its neural networks."""

import json
import logging
import sys
import time
from pathlib import Path

from autogluon.tabular import TabularPredictor
from frames import read_frame

logging.disable(logging.WARNING)
train, test, target, metric, has_header = sys.argv[1:]
frame, test_frame = (
    x.assign(**{target: y})
    for x, y in (read_frame(path, target, has_header) for path in (train, test))
)
metric = "root_mean_squared_error" if metric == "rmse" else metric
predictor = TabularPredictor(
    target, eval_metric=metric, path=str(Path(train).with_suffix(".models")), verbosity=0
)
started = time.perf_counter()
predictor.fit(frame, time_limit=60, excluded_model_types=["NN_TORCH", "FASTAI"])
seconds = time.perf_counter() - started
print(json.dumps([-float(predictor.evaluate(test_frame)[metric]), seconds]))
