"""Softmax regression on sparse rows, by dual coordinate ascent (Shalev-Shwartz and Zhang, 2013).

Each row has a residual: 1 for its class, less a probability for each class. The weights are the sum
of the rows times their residuals over λ. A step finds the best residual of one row exactly.
"""

from math import exp, log

import numpy as np
from numba import njit, uint32

from models.arrays import Array

_FAST = {"contract", "reassoc", "arcp", "nsz", "afn"}
_LEAST_CHANGE = 1e-4
#: The square of the feature whose weights are the intercepts.
CONSTANT = 0.05


@njit(cache=True, nogil=True, fastmath=_FAST)
def _omega(x: float) -> float:
    """The u for which u + log u = x."""
    if x < -3:
        u = exp(x)
        return u * (1 - u + 1.5 * u * u)
    u = x - log(x) if x > 1 else log(1 + exp(x))
    for _ in range(2):
        u *= (1 + x - log(u)) / (1 + u)
    return u


@njit(cache=True, nogil=True, fastmath=_FAST)
def _best_probabilities(targets: Array, reach: float, out: Array) -> None:
    """Solves log p + reach * p = targets - shift, with the shift at which p adds up to 1."""
    shift, total = targets.max() - reach - log(reach), reach
    for _ in range(30):
        total, slope = 0.0, 0.0
        for k in range(len(targets)):
            out[k] = _omega(targets[k] - shift)
            total += out[k]
            slope += out[k] / (1 + out[k])
        if abs(total - reach) < 1e-2 * min(reach, 1.0):
            break
        # Newton's step for the logarithm of the total, which is exact where every u is small.
        shift += log(total / reach) * total / slope
    out /= total


@njit(cache=True, nogil=True, fastmath=_FAST)
def epoch(
    x: tuple[Array, Array, Array],
    y: Array,
    row_weights: Array,
    l2: float,
    order: Array,
    residuals: Array,
    weights: Array,
    gaps: Array,
) -> float:
    """`x` is in CSR form. `weights` has a row per feature, and a last one for the intercepts.

    Notes each row's duality gap in `gaps`, and returns the sum of their losses. Both are from just
    before the row's step.
    """
    starts, columns, values = x
    classes = weights.shape[1]
    logits, change = np.empty(classes, np.float32), np.empty(classes, np.float32)
    targets, best = np.empty(classes), np.empty(classes)
    loss = 0.0
    for row in order:
        logits[:] = weights[-1]
        length = CONSTANT
        for cell in range(starts[row], starts[row + 1]):
            value, feature = values[cell], uint32(columns[cell])
            length += value * value
            for k in range(classes):
                logits[k] += value * weights[feature, k]
        highest, total = logits.max(), 0.0
        for k in range(classes):
            total += exp(logits[k] - highest)
        normalizer, step = highest + log(total), row_weights[row] / l2
        loss += row_weights[row] * (normalizer - logits[y[row]])
        gap = 0.0
        for k in range(classes):
            old = (k == y[row]) - residuals[row, k]
            targets[k] = logits[k] + step * length * old
            if old > 1e-9:
                gap += old * (log(old) - logits[k] + normalizer)
        gaps[row] = row_weights[row] * gap
        _best_probabilities(targets, step * length, best)
        largest = 0.0
        for k in range(classes):
            best[k] = (k == y[row]) - best[k]
            change[k] = step * (best[k] - residuals[row, k])
            largest = max(largest, abs(change[k]))
        if largest < _LEAST_CHANGE * min(step, 1.0):
            continue
        residuals[row] = best
        weights[-1] += np.float32(CONSTANT) * change
        for cell in range(starts[row], starts[row + 1]):
            value, feature = values[cell], uint32(columns[cell])
            for k in range(classes):
                weights[feature, k] += value * change[k]
    return loss


def warm_up() -> None:
    x = np.zeros(2, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)
    zero, ones = np.zeros(1, np.int64), np.ones(1)
    epoch(x, zero, ones, 1.0, zero, np.zeros((1, 2)), np.zeros((1, 2), np.float32), ones)
