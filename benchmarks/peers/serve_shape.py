"""Plain FastAPI around the model that `fit_shape.py` saved."""

import warnings

import joblib
import numpy as np
import pandas as pd
from fastapi import FastAPI
from pydantic import create_model
from sklearn.pipeline import Pipeline

warnings.simplefilter("ignore")
model, kinds = joblib.load("shape.joblib")
fields = {name: (float | None if x.kind == "f" else str, ...) for name, x in kinds.items()}
Body = create_model("Body", rows=(list[create_model("Row", **fields)], ...))
needs_frame = isinstance(model, Pipeline) or any(x.kind != "f" for x in kinds)
if not isinstance(model, Pipeline):
    model.set_params(n_jobs=1)
app = FastAPI()


@app.post("/predict")
async def predict(body: Body):
    rows = [list(vars(row).values()) for row in body.rows]
    x = pd.DataFrame(rows, columns=kinds.index).astype(kinds) if needs_frame else np.array(rows)
    return {"probabilities": model.predict_proba(x).tolist()}
