"""Newton's method for `logistic`, held to scikit-learn's on awkward tables."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from models.families.links import cross_entropies
from models.families.logistic import newton


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(12))
def test_it_reaches_the_lowest_cost(seed, monkeypatch):
    """With separable, repeated, constant and unscaled columns, and rows without weight."""
    monkeypatch.setattr(newton, "_CELLS_IN_A_BLOCK", 500)
    random, classes, rows = np.random.default_rng(seed), 2 + seed % 3, (20, 300)[seed % 2]
    x = random.normal(size=(rows, 4))
    signal = x @ random.normal(size=(4, classes)) * random.choice([1, 100])
    labels = 2 * (signal + random.gumbel(size=signal.shape)).argmax(axis=1)
    x = np.hstack([x, x[:, :1], 0 * x[:, :1], np.eye(3)[random.integers(0, 3, rows)]])
    if seed % 4 == 0:
        x = x * 10.0 ** random.integers(-3, 6, 9) + 1e4
    weights = random.exponential(size=rows) * (random.random(rows) > 0.1)
    solver, codes = newton.Newton(x, labels, weights / rows), np.unique_inverse(labels)[1]

    def cost(slopes, intercepts, l2):
        losses = cross_entropies(x @ slopes.T + intercepts, codes)
        return (losses @ weights + l2 * np.sum(slopes**2) / 2) / rows

    for l2 in (100, 1, 1e-3):
        *found, converged = solver.solve(l2)
        other = LogisticRegression(alpha=l2, solver="newton-cholesky", tol=1e-9)
        other.fit(x, labels, weights)
        assert converged
        assert cost(*found, l2) <= cost(other.coef_, other.intercept_, l2) + 1e-9
