"""Default scikit-learn and XGBoost on one table. The seconds are of the fit alone."""

import json
import sys
import time
import warnings

import xgboost
from frames import read_frame
from pipelines import pipeline
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

warnings.simplefilter("ignore")
train, test, target, metric, has_header, *families = sys.argv[1:]
(x, y), (test_x, test_y) = (read_frame(path, target, has_header) for path in (train, test))
regression = metric == "rmse"
if not regression:
    rarer = y.value_counts().idxmin()
    y, test_y = y == rarer, test_y == rarer

figures = {}
for family in families:
    own_x, own_test_x, name = x, test_x, f"scikit-learn {family}"
    if metric == "f1":
        model = make_pipeline(TfidfVectorizer(), LogisticRegression(alpha=0.01))
        own_x, own_test_x = x.iloc[:, 0], test_x.iloc[:, 0]
    elif family == "xgboost":
        kind = xgboost.XGBRegressor if regression else xgboost.XGBClassifier
        model, name = kind(enable_categorical=True), "XGBoost"
        own_x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
        own_test_x = test_x.astype(own_x.select_dtypes("category").dtypes.to_dict())
    else:
        model = pipeline(family, regression)
    if family == "anomaly":
        own_x, y = x[~y], None
    started = time.perf_counter()
    model.fit(own_x, y)
    seconds = time.perf_counter() - started
    if metric == "auc":
        figure = metrics.roc_auc_score(test_y, -model.score_samples(own_test_x))
    elif metric == "log_loss":
        figure = metrics.log_loss(test_y, model.predict_proba(own_test_x))
    else:
        score = metrics.root_mean_squared_error if regression else metrics.f1_score
        figure = score(test_y, model.predict(own_test_x))
    figures[name] = [float(figure), seconds]
print(json.dumps(figures))
