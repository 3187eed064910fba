"""ROC, precision-recall and calibration curves, and residuals, thinned for a chart."""

from typing import Any

import numpy as np

from models.arrays import Array
from models.metrics.classification import counts_by_threshold

_MOST_POINTS = 200
_CALIBRATION_BINS = 10


def _evenly_spaced(count: int, most: int = _MOST_POINTS) -> Array:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def threshold_curve(truth: Array, scores: Array, most: int = _MOST_POINTS) -> list[dict[str, Any]]:
    """Both the ROC and the precision-recall curve. A score at the threshold is positive."""
    positives, negatives = int(truth.sum()), int((~truth).sum())
    if not positives or not negatives:
        return []
    levels, hits, false_alarms = counts_by_threshold(truth, scores)
    kept = _evenly_spaced(len(levels), most)
    return [
        {
            "threshold": level,
            "tp": tp,
            "fp": fp,
            "fn": positives - tp,
            "tn": negatives - fp,
            "precision": tp / (tp + fp),
            "recall": tp / positives,
            "false_positive_rate": fp / negatives,
        }
        for level, tp, fp in zip(
            *(x[kept].tolist() for x in (levels, hits, false_alarms)), strict=True
        )
    ]


def calibration(truth: Array, chances: Array) -> list[dict[str, float]]:
    bins = np.minimum(chances * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    masks = (bins == i for i in np.unique(bins))
    each = ((int(x.sum()), float(chances[x].mean()), float(truth[x].mean())) for x in masks)
    return [{"rows": rows, "predicted": mean, "observed": share} for rows, mean, share in each]


def residuals(y: Array, predicted: Array) -> dict[str, Any]:
    """A residual is the actual value less the predicted one."""
    errors = y - predicted
    shares = (0.05, 0.25, 0.5, 0.75, 0.95)
    shown = np.argsort(predicted, kind="stable")[_evenly_spaced(len(y))]
    return {
        "mean": float(errors.mean()),
        "quantiles": dict(zip(map(str, shares), np.quantile(errors, shares).tolist(), strict=True)),
        "points": [{"predicted": float(predicted[i]), "residual": float(errors[i])} for i in shown],
    }
