"""Plain FastAPI around a scikit-learn pipeline for each family and table in the folder."""

import os
import warnings

import numpy as np
import pandas as pd
from fastapi import FastAPI
from pipelines import estimator, pipeline
from pydantic import create_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

METHODS = {
    "linear": "predict",
    "kmeans": "transform",
    "pca": "transform",
    "anomaly": "score_samples",
}
warnings.simplefilter("ignore")
app = FastAPI()


def add_route(family, table):
    frame = pd.read_csv(f"{table}.csv")
    x, y = frame.drop(columns="y"), frame["y"]
    types = {name: (float if x[name].dtype.kind in "if" else str, ...) for name in x}
    body = create_model("Body", rows=(list[create_model("Row", **types)], ...))
    if table == "numbers":
        # Numbers alone need no data frame, which is most of a pipeline's time.
        steps = [] if family in ("tree", "forest", "xgboost") else [StandardScaler()]
        model = make_pipeline(*steps, estimator(family, family == "linear")).fit(x.to_numpy(), y)
    else:
        model = pipeline(family, family == "linear").fit(x, y)
    if "n_jobs" in model[-1].get_params():
        model[-1].set_params(n_jobs=1)
    method = getattr(model, METHODS.get(family, "predict_proba"))

    @app.post(f"/{family}-{table}")
    async def predict(request: body):
        rows = [list(vars(row).values()) for row in request.rows]
        given = np.array(rows) if table == "numbers" else pd.DataFrame(rows, columns=x.columns)
        return {"predictions": method(given).tolist()}


for name in os.environ["MODELS"].split():
    add_route(*name.split("-"))
