"""Plain FastAPI around XGBoost: pydantic rows and `predict_proba`."""

import numpy as np
import xgboost
from fastapi import FastAPI
from pydantic import BaseModel, create_model

model = xgboost.XGBClassifier(n_jobs=1)
model.load_model("model.json")
NAMES = [f"f{i}" for i in range(model.n_features_in_)]
Row = create_model("Row", **dict.fromkeys(NAMES, (float, ...)))
app = FastAPI()


class Body(BaseModel):
    rows: list[Row]


def as_array(body):
    return np.array([[getattr(row, name) for name in NAMES] for row in body.rows], np.float32)


@app.post("/predict")
async def predict(body: Body):
    return {"probabilities": model.predict_proba(as_array(body)).tolist()}


@app.post("/explain")
async def explain(body: Body):
    parts = model.get_booster().predict(xgboost.DMatrix(as_array(body)), pred_contribs=True)
    return {"contributions": parts.tolist()}
