"""Replace a category that has many values by the mean target of each.

Trees can divide such a category in so many ways that one always fits the noise. A mean offers
only one order. A training row gets the mean of other folds, or it would show its own target.
"""

from typing import TypedDict

import numpy as np

from models.arrays import Array
from models.features.rows import with_missing_first

_FOLDS = 5
#: The bounds on the number of rows with the overall mean that each value starts from.
_PRIOR_ROWS = (1.0, 100.0)


class TargetTable(TypedDict):
    feature: int
    #: Shaped (1 + levels, outputs), with the row for a missing or unseen value first.
    means: Array


def fit_means(
    codes: Array, levels: int, targets: Array, weights: Array, seed: int
) -> tuple[Array, Array]:
    """The table's means, and those for the rows themselves. `targets` has a column per output."""
    at, size = with_missing_first(codes), levels + 1
    folds = np.random.default_rng(seed).permutation(len(at)) % _FOLDS
    centered = targets - np.average(targets, 0, weights)

    def summed(amounts: Array) -> Array:
        return np.bincount(folds * size + at, amounts, _FOLDS * size).reshape(_FOLDS, size)

    counts = summed(weights)[..., None]
    sums = np.stack([summed(weights * column) for column in centered.T], axis=2)
    count, total = counts.sum(axis=0), sums.sum(axis=0)
    prior = _prior_rows(count, total, float(weights @ (centered**2).sum(axis=1)))
    others = (total - sums) / (count - counts + prior)
    return total / (count + prior), others[folds, at]


def _prior_rows(counts: Array, sums: Array, squares: float) -> float:
    """Empirical Bayes: the variance within values over that between them, by their moments."""
    rows, present = counts.sum(), np.count_nonzero(counts)
    explained = np.sum(sums**2 / np.maximum(counts, 1e-12))
    within = (squares - explained) / max(rows - present, 1)
    between = (explained - (present - 1) * within) / max(rows - np.sum(counts**2) / rows, 1)
    return float(np.clip(within / max(between, 1e-300 + 1e-9 * within), *_PRIOR_ROWS))
