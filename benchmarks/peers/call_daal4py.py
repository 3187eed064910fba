"""daal4py's seconds for a model call on one thread, by rows. It saves its probabilities too."""

import sys

import daal4py
import numpy as np
import xgboost
from daal4py.mb import convert_model
from timing import answer_calls, best_seconds

model_file, rows_file, answers_file = sys.argv[1:]
daal4py.daalinit(1)
model, x = convert_model(xgboost.Booster(model_file=model_file)), np.load(rows_file)
np.save(answers_file, model.predict_proba(x[:2_000]))
answer_calls(lambda rows: best_seconds(model.predict_proba, x[:rows]))
