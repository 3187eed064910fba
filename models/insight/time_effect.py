"""Measure whether time matters: Kruskal-Wallis tests across consecutive blocks of rows.

A ridge regression that knows no dates is fitted to all rows. Time matters if the target, the
residuals, their size, or their product with a feature differs between the blocks. Those show a
changed level, a change that the features do not explain, changed noise, and a changed slope.
Residuals against each row's nearest neighbours show a change that a poor linear fit would hide.
"""

import numpy as np
import polars as pl
from scipy.special import chdtrc

from models.arrays import Array
from models.training.split import periods

#: The chance of finding an effect where the times are random.
_FALSE_ALARM = 0.002
_MOST_BLOCKS, _ROWS_PER_BLOCK = 10, 20
_MOST_SLOPES = 10
_MOST_NEIGHBOURS = 1_000


def time_matters(times: Array, features: Array, targets: Array) -> bool:
    """`features` and `targets` are shaped (rows, columns). The rows must be independent."""
    count = len(times)
    blocks = int(np.clip(count // _ROWS_PER_BLOCK, 2, _MOST_BLOCKS))
    _, block = np.unique(periods(times, blocks), return_inverse=True)
    if not block.any():
        return False
    x, y = features - features.mean(axis=0), targets - targets.mean(axis=0)
    weights = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ y)
    residuals = y - x @ weights
    strongest = np.argsort(-np.abs(weights[:, 0]) * x.std(axis=0), kind="stable")[:_MOST_SLOPES]
    slopes = residuals[:, :1] * x[:, strongest]
    local = residuals - residuals[_nearest(x)]
    tested = np.hstack([y, residuals, np.abs(residuals), slopes, local])
    ranks = pl.DataFrame(tested, orient="row").select(pl.all().rank()).to_numpy()
    ranks = ranks - (count + 1) / 2
    sizes = np.bincount(block)
    between = np.array([(np.bincount(block, column) ** 2 / sizes).sum() for column in ranks.T])
    statistics = (count - 1) * between / (ranks**2).sum(axis=0).clip(1e-9)
    return bool(chdtrc(len(sizes) - 1, statistics.max()) * len(statistics) < _FALSE_ALARM)


def _nearest(x: Array) -> Array:
    """For each row, the nearest other row of a sample. Ties go at random, and not by row order."""
    random = np.random.default_rng(0)
    sample = random.permutation(len(x))[:_MOST_NEIGHBOURS]
    points = (x + random.normal(0, 0.01, x.shape)).astype(np.float32)
    distances = np.vecdot(points[sample], points[sample]) - 2 * points @ points[sample].T
    distances[sample, np.arange(len(sample))] = np.inf
    return np.asarray(sample[distances.argmin(axis=1)])
