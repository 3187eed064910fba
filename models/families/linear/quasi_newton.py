"""L-BFGS-B for what has no direct solution: other losses than the usual, and signs held fixed."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import issparse

from models.arrays import Array, Matrix
from models.families.linear.descent import Loss, Solution

_MOST_ITERATIONS = 2_000


class QuasiNewton:
    """For one output. Each solution starts from the last, which suits a path of penalties."""

    def __init__(self, x: Matrix, signs: Array, losses: Sequence[Loss]) -> None:
        """`losses` are minimized in turn. A slope keeps its entry of `signs`, unless that is 0."""
        self._x, self._losses = x, list(losses)
        self._means = np.asarray(x.mean(axis=0))
        self._variances = (x * x).mean(axis=0) - self._means**2 if issparse(x) else x.var(axis=0)
        low, high = (np.append(np.where(signs == x, 0, -x * np.inf), -x * np.inf) for x in (1, -1))
        self._bounds = Bounds(low, high)
        #: The slopes, and then the output for the mean row.
        self._latest = np.zeros(len(signs) + 1)

    def solve(self, l2: float) -> Solution:
        x, means, decay = self._x, self._means, l2 / self._x.shape[0]
        # Steps in units of each feature's spread are all about as steep.
        spreads = np.sqrt(np.maximum(self._variances, 0) + decay)
        units = np.append(np.divide(1, spreads, np.zeros_like(means), where=spreads > 0), 1)

        def cost(point: Array, loss: Loss) -> tuple[float, Array]:
            slopes = (point * units)[:-1]
            value, errors = loss((x @ slopes + point[-1] - means @ slopes)[:, None])
            total = errors.sum()
            gradient = np.append(x.T @ errors[:, 0] - total * means + decay * slopes, total)
            return value + decay * (slopes @ slopes) / 2, gradient * units

        point = np.divide(self._latest, units, np.zeros_like(units), where=units > 0)
        options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-12, "gtol": 1e-8, "maxcor": 20}
        for loss in self._losses:
            found = minimize(
                cost, point, loss, "L-BFGS-B", True, bounds=self._bounds, options=options
            )
            point = found.x
        self._latest, self._losses = point * units, self._losses[-1:]
        slopes = self._latest[:-1].copy()
        stalled = f"The solver had not converged after {_MOST_ITERATIONS} iterations. Raise `l2`."
        warnings = [stalled] if found.nit >= _MOST_ITERATIONS else []
        return Solution(slopes[None], np.array([point[-1] - means @ slopes]), {}, warnings)
