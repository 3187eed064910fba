"""Save an XGBoost model in MLflow's format: python save_mlflow.py MODEL FOLDER"""

import sys

import mlflow.xgboost
import xgboost

model = xgboost.XGBClassifier(n_jobs=1)
model.load_model(sys.argv[1])
mlflow.xgboost.save_model(model, sys.argv[2], pip_requirements=[])
print("null")
