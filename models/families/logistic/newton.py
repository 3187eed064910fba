"""Newton's method for logistic regression with few weights and a penalty.

It sums the Hessian over blocks of rows, where scikit-learn's solver copies the whole matrix.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.families.links import cross_entropies, probabilities

_CELLS_IN_A_BLOCK = 2**17
_MOST_STEPS, _MOST_HALVINGS = 100, 30
#: It stops where a step promises to lower the mean loss by less than this.
_TOLERANCE = 1e-13
#: Added to the scaled Hessian, which is singular along a shift of all classes' intercepts.
_DAMPING = 1e-10


class _Point(NamedTuple):
    """Weights, and there the mean loss and its derivatives, without the penalty."""

    #: Shaped (outputs, features + 1). The last is the output for the mean row.
    weights: Array
    loss: float
    gradient: Array
    hessian: Array


class Newton:
    """Each solution starts from the last, which suits a path of penalties."""

    def __init__(self, x: Array, y: Array, shares: Array) -> None:
        """`shares` weigh the rows in the mean loss."""
        self._x, self._y, self._shares = x, y, shares
        self._means, self._classes = x.mean(axis=0), np.unique(y)

    @cached_property
    def _latest(self) -> _Point:
        """On first need, as a fit without a penalty or by another solver never asks."""
        outputs = 1 if len(self._classes) == 2 else len(self._classes)
        return self._at(np.zeros((outputs, self._x.shape[1] + 1)))

    def solve(self, l2: float) -> tuple[Array, Array, bool]:
        """The slopes and intercepts of the classes that occur, and whether they have converged."""
        decay = np.full_like(self._latest.weights, l2 / len(self._y))
        decay[:, -1] = 0
        converged = self._descend(decay)
        slopes = self._latest.weights[:, :-1].copy()
        return slopes, self._latest.weights[:, -1] - slopes @ self._means, converged

    def _descend(self, decay: Array) -> bool:
        def cost(point: _Point) -> float:
            return point.loss + float(np.sum(decay * point.weights**2)) / 2

        for _ in range(_MOST_STEPS):
            here = self._latest
            gradient = (here.gradient + decay * here.weights).ravel()
            step = _newton_step(here.hessian + np.diag(decay.ravel()), gradient)
            if not (promised := float(gradient @ step)) > _TOLERANCE:
                return abs(promised) <= _TOLERANCE
            for length in 0.5 ** np.arange(_MOST_HALVINGS):
                tried = self._at(here.weights - length * step.reshape(decay.shape))
                if cost(tried) <= cost(here) - 1e-4 * length * promised:
                    self._latest = tried
                    break
            else:
                return False
        return False

    def _at(self, weights: Array) -> _Point:
        (outputs, width), loss, gradient = weights.shape, 0.0, np.zeros_like(weights)
        within, between = np.zeros((outputs, width, width)), np.zeros((weights.size, weights.size))
        size = max(1, _CELLS_IN_A_BLOCK // weights.size)
        for rows in (slice(i, i + size) for i in range(0, len(self._y), size)):
            y, shares = self._classes.searchsorted(self._y[rows]), self._shares[rows, None]
            x = np.ones((len(y), width))
            np.subtract(self._x[rows], self._means, out=x[:, :-1])
            logits = x @ weights.T
            loss += float(cross_entropies(logits, y) @ shares[:, 0])
            chances = probabilities(logits)[:, -outputs:]
            truth = y[:, None] == np.arange(len(self._classes))[-outputs:]
            gradient += ((chances - truth) * shares).T @ x
            for output, roots in enumerate(np.sqrt(chances * (1 - chances) * shares).T):
                scaled = x * roots[:, None]
                within[output] += scaled.T @ scaled
            if outputs > 1:
                scaled = ((chances * np.sqrt(shares))[:, :, None] * x[:, None]).reshape(len(y), -1)
                between -= scaled.T @ scaled
        each = np.arange(outputs)
        between.reshape(outputs, width, outputs, width)[each, :, each] = within
        return _Point(weights, loss, gradient, between)


def _newton_step(hessian: Array, gradient: Array) -> Array:
    """Scaled to a unit diagonal, so that the features' units do not matter."""
    units = 1 / np.sqrt(hessian.diagonal().clip(1e-100))
    scaled = hessian * units * units[:, None] + _DAMPING * np.eye(len(units))
    return np.asarray(units * np.linalg.solve(scaled, units * gradient))
