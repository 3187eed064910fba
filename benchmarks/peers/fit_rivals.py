"""A peer of one table family with its defaults: PEER TRAIN TEST TARGET METRIC

`catboost` and `forest` give their test loss and the seconds of the fit. `mapie` gives 90%
intervals for the test rows, by conformalized quantile regression.
"""

import json
import sys
import time
import warnings

import pandas as pd
from sklearn import metrics

warnings.simplefilter("ignore")
peer, train, test, target, metric = sys.argv[1:]
frames = [pd.read_csv(path) for path in (train, test)]
(x, test_x), (y, test_y) = (f.drop(columns=target) for f in frames), (f[target] for f in frames)
labels = list(x.select_dtypes(exclude="number"))
x, test_x = (
    f.astype(dict.fromkeys(labels, object)).fillna(dict.fromkeys(labels, "NA")) for f in (x, test_x)
)
x, test_x = (f.astype(dict.fromkeys(labels, str)) for f in (x, test_x))
regression = metric == "rmse"

if peer == "mapie":
    from mapie.regression import ConformalizedQuantileRegressor
    from pipelines import pipeline
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.model_selection import train_test_split

    encoder = pipeline("forest", regression)[0].fit(x)
    fit_x, rest_x, fit_y, rest_y = train_test_split(encoder.transform(x), y, random_state=0)
    booster = HistGradientBoostingRegressor(loss="quantile", quantile=0.5, random_state=0)
    model = ConformalizedQuantileRegressor(booster, confidence_level=0.9).fit(fit_x, fit_y)
    _, ends = model.conformalize(rest_x, rest_y).predict_interval(encoder.transform(test_x))
    print(json.dumps(ends[:, :, 0].tolist()))
    sys.exit()

if peer == "catboost":
    import catboost

    kind = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
    model = kind(cat_features=labels, verbose=False, allow_writing_files=False)
else:
    from pipelines import pipeline

    model = pipeline("forest", regression)
started = time.perf_counter()
model.fit(x, y)
seconds = time.perf_counter() - started
if regression:
    loss = metrics.root_mean_squared_error(test_y, model.predict(test_x))
else:
    loss = metrics.log_loss(test_y, model.predict_proba(test_x), labels=model.classes_)
print(json.dumps({"loss": float(loss), "seconds": seconds}))
