"""Softmax regression on text, where it takes a tenth of the time that L-BFGS does."""

import numpy as np

from models.arrays import Array, Matrix
from models.kernels import softmax

#: The share of the cost by which a solution may miss the lowest.
_TOLERANCE, _MOST_EPOCHS = 5e-3, 100


class DualAscent:
    """Each solution starts from the last, which suits a path of falling penalties."""

    def __init__(self, x: Matrix, y: Array, row_weights: Array | None) -> None:
        classes, self._y = np.unique_inverse(y)
        self._x = x.indptr.astype(np.int64), x.indices.astype(np.int32), x.data.astype(np.float32)
        self._row_weights = np.ones(len(y)) if row_weights is None else row_weights
        self._residuals = np.zeros((len(y), len(classes)))
        self._weights = np.zeros((x.shape[1] + 1, len(classes)), np.float32)
        self._random, self._l2 = np.random.default_rng(0), np.inf

    def solve(self, l2: float) -> tuple[Array, Array, bool]:
        """The slopes and intercepts of the classes that occur, and whether they have converged."""
        residuals, weights, counted = self._residuals, self._weights, self._row_weights
        # Residuals in proportion to λ stand for the same weights.
        residuals *= min(l2 / self._l2, 1)
        weights[:-1] *= min(self._l2 / l2, 1)
        self._l2, converged = l2, False
        for _ in range(_MOST_EPOCHS):
            order = self._random.permutation(np.flatnonzero(counted))
            loss, gap = softmax.epoch(self._x, self._y, counted, l2, order, residuals, weights)
            penalty = l2 * float(np.vdot(weights[:-1], weights[:-1])) / 2
            # The kernel penalizes the intercepts too. This moves the point that they are drawn to
            # along with them (the method of multipliers), which takes that penalty away.
            move = softmax.INTERCEPT_STEP * (pull := counted @ residuals) / l2
            allowed = _TOLERANCE * (loss + penalty)
            if converged := max(gap, float(pull @ move)) <= allowed:
                break
            weights[-1] += move
        return weights[:-1].T.copy(), weights[-1].astype(float), converged
