"""The table of metrics: each one's direction and range."""

import re
from math import inf, isfinite
from typing import NamedTuple

from models.arrays import Array

#: Figures by metric. One that is undefined on the given rows is None.
Metrics = dict[str, float | None]


class Metric(NamedTuple):
    higher_is_better: bool
    low: float = -inf
    high: float = inf


SHARE, ERROR = Metric(True, 0.0, 1.0), Metric(False, 0.0)
METRICS = {
    **dict.fromkeys(("rmse", "mse", "mae", "log_loss", "bellman_error"), ERROR),
    **dict.fromkeys(("weighted_log_loss", "cost", "reconstruction_error"), ERROR),
    **dict.fromkeys(("poisson_deviance", "tweedie_deviance"), ERROR),
    **dict.fromkeys(("accuracy", "exact_match", "auc", "precision", "recall", "f1"), SHARE),
    **dict.fromkeys(("weighted_accuracy", "average_precision"), SHARE),
    **dict.fromkeys(("ndcg_at_k", "precision_at_k", "recall_at_k", "coverage"), SHARE),
    **dict.fromkeys(("flagged_share", "rows_covered", "agreement"), SHARE),
    **dict.fromkeys(("r2", "explained_variance"), Metric(True, high=1.0)),
    **dict.fromkeys(("estimated_return", "logged_return"), Metric(True)),
    "mean_score": Metric(False),
}


def find_metric(name: str) -> Metric:
    return METRICS[re.sub(r"_at_\d+$", "_at_k", name)]


def as_loss(name: str, value: float) -> float:
    """The figure with a sign that makes lower better."""
    return -value if find_metric(name).higher_is_better else value


def weights_of(weights: Array | None, rows: Array) -> Array | None:
    """None stands for rows that all count alike."""
    return None if weights is None else weights[rows]


def ratio(top: float, bottom: float) -> float | None:
    return float(top / bottom) if bottom else None


def finite(metrics: Metrics) -> Metrics:
    return {name: x if x is not None and isfinite(x) else None for name, x in metrics.items()}
