"""95% confidence intervals for any metric, by a block jackknife with Student's t."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from models.arrays import Array
from models.metrics import SHARE, Metrics, find_metric

_BLOCKS = 20
_MOST_ROWS = 10_000
Interval = tuple[float, float]


def margins(
    metrics: Callable[[Array], Metrics], rows: Array, units: Array | None = None
) -> dict[str, float]:
    """Half the width of each interval. Rows of one of `units`, such as a user, stay together."""
    distinct, unit = np.unique(rows if units is None else units[rows], return_inverse=True)
    places = np.random.default_rng(0).permutation(len(distinct))[unit]
    # A sample gives the spread as well, and the margin shrinks with the root of the size.
    sampled = len(distinct) * _MOST_ROWS // max(len(rows), _MOST_ROWS)
    used = max(min(len(distinct), 2 * _BLOCKS), sampled)
    rows, block = rows[places < used], places[places < used] % _BLOCKS
    if (count := min(used, _BLOCKS)) < 2:
        return {}
    estimates = [metrics(rows[block != i]) for i in range(count)]
    scale = stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * used / len(distinct))
    each = {name: [estimate.get(name) for estimate in estimates] for name in estimates[0]}
    return {name: float(np.std(np.array(x)) * scale) for name, x in each.items() if None not in x}


def intervals(
    whole: Metrics, metrics: Callable[[Array], Metrics], count: int, units: Array | None = None
) -> dict[str, Interval]:
    found = {}
    for name, margin in margins(metrics, np.arange(count), units).items():
        if (value := whole.get(name)) is None or not np.isfinite(margin):
            continue
        low, high, metric = value - margin, value + margin, find_metric(name)
        if metric == SHARE:
            # The rule of three: with no error at all the blocks agree, yet the share is uncertain.
            rare = min(1.0, 3 / count)
            low, high = min(low, 1 - rare), max(high, rare)
        found[name] = (max(low, metric.low), min(high, metric.high))
    return found
