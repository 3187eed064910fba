"""Figures for classifiers. One that is undefined on the given rows is None."""

from typing import Any

import numpy as np

from models.arrays import Array
from models.errors import InputError
from models.metrics import Metrics, ratio
from models.tasks.breakdown import Label


def confusion(y: Array, predicted: Array, classes: int, weights: Array | None = None) -> Array:
    """Rows are true classes and columns predicted ones."""
    cells = np.bincount(y.astype(int) * classes + predicted, weights, minlength=classes**2)
    return cells.reshape(classes, classes)


def class_figures(counts: Array, code: int) -> Metrics:
    hits, actual, predicted = counts[code, code], counts[code].sum(), counts[:, code].sum()
    return {
        "precision": ratio(hits, predicted),
        "recall": ratio(hits, actual),
        "f1": ratio(2 * hits, actual + predicted),
    }


def macro_figures(counts: Array) -> Metrics:
    """Means over the classes that occur or are predicted, with an undefined figure as 0."""
    used = np.flatnonzero(counts.sum(axis=0) + counts.sum(axis=1))
    figures = [class_figures(counts, int(code)) for code in used]
    return {name: float(np.mean([x[name] or 0.0 for x in figures])) for name in figures[0]}


def log_losses(y: Array, probabilities: Array) -> Array:
    """A label past the last class was given no probability."""
    classes = probabilities.shape[1]
    given = probabilities[np.arange(len(y)), np.minimum(y, classes - 1).astype(int)]
    losses: Array = -np.log(np.where(y < classes, given, 0).clip(np.finfo(float).eps))
    return losses


def counts_by_threshold(
    truth: Array, scores: Array, weights: Array | None = None
) -> tuple[Array, Array, Array]:
    """Each distinct score, highest first, with the true and false positives at or above it."""
    order = np.argsort(-scores)
    ranked = scores[order]
    ends = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]), len(ranked) - 1)
    sizes = 1 if weights is None else weights[order]
    hits, false_alarms = (np.cumsum(x * sizes)[ends] for x in (truth[order], ~truth[order]))
    return ranked[ends], hits, false_alarms


def ranking_figures(truth: Array, scores: Array, weights: Array | None = None) -> Metrics:
    """The area under the ROC curve, and the mean of the precisions at which positives are found."""
    if truth.all() or not truth.any():
        return {"auc": None, "average_precision": None}
    _, hits, false_alarms = counts_by_threshold(truth, scores, weights)
    area = np.trapezoid(np.append(0, hits), np.append(0, false_alarms))
    precisions = np.diff(hits, prepend=0) @ (hits / (hits + false_alarms))
    return {
        "auc": float(area / hits[-1] / false_alarms[-1]),
        "average_precision": float(precisions / hits[-1]),
    }


def auc(truth: Array, scores: Array, weights: Array | None = None) -> float | None:
    return ranking_figures(truth, scores, weights)["auc"]


def binary_figures(
    truth: Array, predicted: Array, scores: Array, weights: Array | None = None
) -> Metrics:
    counts = confusion(truth, predicted, 2, weights)
    return class_figures(counts, 1) | ranking_figures(truth == 1, scores, weights)


def count_trials(actual: Array, predicted: Array, rows: int) -> dict[str, float]:
    """How many rows each share rests on, given the counts of the classes that it averages."""

    def effective(counts: Array) -> float:
        counts = counts[counts > 0]
        return float(len(counts) ** 2 / (1 / counts).sum()) if len(counts) else 1.0

    # A high AUC is about as sure as a share of twice the smaller class (Hanley and McNeil).
    area = 2 * effective(np.minimum(actual, rows - actual))
    by_class = dict.fromkeys(("recall", "average_precision"), effective(actual))
    either = effective(np.maximum(actual, predicted))
    return by_class | {"precision": effective(predicted), "f1": either, "auc": area}


def per_class(counts: Array, weighted: Array, classes: list[Label]) -> list[dict[str, Any]]:
    return [
        {"class": label, "rows": int(counts[code].sum()), **class_figures(weighted, code)}
        for code, label in enumerate(classes)
    ]


def choose_threshold(
    truth: Array, scores: Array, rule: str | dict[str, Any], weights: Array | None = None
) -> float:
    """Halfway between two scores, so that rounding cannot move a row across it."""
    if not truth.any():
        raise InputError("threshold_unreachable", "No validation row is positive.")
    levels, hits, false_alarms = counts_by_threshold(truth, scores, weights)
    if isinstance(rule, dict) and "cost" in rule:
        return _cheapest(levels, hits[-1] - hits, false_alarms, hits[-1], rule["cost"])
    precision, recall = hits / (hits + false_alarms), hits / hits[-1]
    if isinstance(rule, str):
        best = np.argmax(2 * hits / (hits + false_alarms + hits[-1]))
    elif "min_recall" in rule:
        best = np.argmax(np.where(recall >= rule["min_recall"], precision, -1))
    elif (precise := precision >= rule["min_precision"]).any():
        best = np.argmax(np.where(precise, recall, -1))
    else:
        raise InputError(
            "threshold_unreachable",
            f"No threshold has a precision of {rule['min_precision']:g} on the validation rows. "
            f"The most is {precision.max():.3f}.",
        )
    return float(levels[best : best + 2].mean())


def _cheapest(
    levels: Array, misses: Array, false_alarms: Array, positives: float, cost: dict[str, float]
) -> float:
    """Flagging no row is a choice too. Of equals, the nearest to what exact probabilities need."""
    alarm, miss = cost["false_positive"], cost["false_negative"]
    costs = np.append(positives * miss, misses * miss + false_alarms * alarm)
    thresholds = (np.append(1.0, levels) + np.append(levels, 0.0)) / 2
    # No threshold leaves out a probability of 1.
    costs[0] = np.inf if levels[0] >= 1 else costs[0]
    cheapest = thresholds[costs <= costs.min() * (1 + 1e-12)]
    return float(cheapest[np.abs(cheapest - alarm / (alarm + miss)).argmin()])
