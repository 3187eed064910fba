"""BentoML around XGBoost, with its access log and metrics off."""

import bentoml
import numpy as np
import xgboost


@bentoml.service(workers=1, logging={"access": {"enabled": False}}, metrics={"enabled": False})
class Model:
    def __init__(self):
        self.model = xgboost.XGBClassifier(n_jobs=1)
        self.model.load_model("model.json")

    @bentoml.api
    async def predict(self, inputs: list[list[float]]) -> list[list[float]]:
        return self.model.predict_proba(np.array(inputs, np.float32)).tolist()
