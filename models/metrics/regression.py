"""Figures for a numeric target."""

import numpy as np

from models.arrays import Array
from models.metrics import Metrics, finite


def regression_metrics(y: Array, predicted: Array) -> Metrics:
    errors = predicted - y
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        mse = float(np.mean(errors**2))
        r2 = float(1 - mse / y.var()) if y.max() > y.min() else None
    return finite({"rmse": mse**0.5, "mse": mse, "mae": float(np.abs(errors).mean()), "r2": r2})
