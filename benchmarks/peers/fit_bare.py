"""One library call on arrays in memory: its seconds, its loss on test rows, and its peak memory."""

import json
import re
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import xgboost
from pipelines import estimator
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler


class KerasNetwork:
    def __init__(self, layers, **settings):
        import keras

        hidden = [keras.layers.Dense(units, "relu") for units in layers]
        self.network = keras.Sequential([*hidden, keras.layers.Dense(1, "sigmoid")])
        self.network.compile("adam", "binary_crossentropy", steps_per_execution=100)
        self.fit = partial(self.network.fit, verbose=0, **settings)

    def predict_proba(self, x):
        return self.network(x).numpy()[:, 0]


family, path, params = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
arrays = np.load(path)
x, y, test_x, test_y = (arrays[name] for name in ("x", "y", "test_x", "test_y"))
if family not in ("tree", "forest", "xgboost"):
    scaler = StandardScaler().fit(x)
    x, test_x = scaler.transform(x), scaler.transform(test_x)
if family == "keras":
    model = KerasNetwork(**params)
else:
    model = xgboost.XGBClassifier(**params) if family == "xgboost" else estimator(family, False)
if family == "neural":
    model.set_params(early_stopping=False, max_iter=params["epochs"])
started = time.perf_counter()
model.fit(x, y)
seconds = time.perf_counter() - started
peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
if family == "kmeans":
    loss = -model.score(test_x) / len(test_x)
elif family == "pca":
    loss = ((model.inverse_transform(model.transform(test_x)) - test_x) ** 2).sum(axis=1).mean()
elif family == "linear":
    loss = np.sqrt(((model.predict(test_x) - test_y) ** 2).mean())
elif family == "anomaly":
    loss = None
else:
    loss = log_loss(test_y, model.predict_proba(test_x))
print(json.dumps([seconds, loss and float(loss), peak]))
