"""LitServe around XGBoost: python serve_litserve.py PORT"""

import sys

import litserve
import numpy as np
import xgboost


class Model(litserve.LitAPI):
    def setup(self, device):
        self.model = xgboost.XGBClassifier(n_jobs=1)
        self.model.load_model("model.json")

    def decode_request(self, request):
        return np.array(request["inputs"], np.float32)

    def predict(self, x):
        return {"probabilities": self.model.predict_proba(x).tolist()}


if __name__ == "__main__":
    server = litserve.LitServer(Model(), accelerator="cpu", fast_queue=True)
    server.run("127.0.0.1", int(sys.argv[1]), log_level="warning", generate_client_file=False)
