"""95% confidence intervals for any metric, by a block jackknife with Student's t.

A share gets the Clopper-Pearson interval at its effective number of rows (Korn and Graubard), and
an error an interval on the log scale. Both are then right where the figure is near its bound.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import betaincinv, stdtrit

from models.arrays import Array
from models.metrics import ERROR, SHARE, Metrics, find_metric

_BLOCKS = 20
MOST_ROWS = 10_000
_Z = 1.96
Interval = tuple[float, float]


def margins(
    metrics: Callable[[Array], Metrics],
    rows: Array,
    units: Array | None = None,
    most_rows: int = MOST_ROWS,
) -> dict[str, float]:
    """Half the width of each interval. Rows of one of `units`, such as a user, stay together."""
    distinct, unit = np.unique(rows if units is None else units[rows], return_inverse=True)
    places = np.random.default_rng(0).permutation(len(distinct))[unit]
    # A sample gives the spread as well, and the margin shrinks with the root of the size.
    sampled = len(distinct) * most_rows // max(len(rows), most_rows)
    used = max(min(len(distinct), 2 * _BLOCKS), sampled)
    rows, block = rows[places < used], places[places < used] % _BLOCKS
    if (count := min(used, _BLOCKS)) < 2:
        return {}
    estimates = [metrics(rows[block != i]) for i in range(count)]
    scale = stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * used / len(distinct))
    each = {name: [estimate.get(name) for estimate in estimates] for name in estimates[0]}
    return {name: float(np.std(np.array(x)) * scale) for name, x in each.items() if None not in x}


def intervals(
    whole: Metrics,
    metrics: Callable[[Array], Metrics],
    count: int,
    units: Array | None = None,
    trials: Mapping[str, float] | None = None,
    most_rows: int = MOST_ROWS,
) -> dict[str, Interval]:
    """`trials` has the number of rows behind each share that does not rest on all `count`."""
    halves, trials, found = margins(metrics, np.arange(count), units, most_rows), trials or {}, {}
    for name, value in whole.items():
        metric, margin = find_metric(name), halves.get(name, np.nan)
        if value is None or not (np.isfinite(margin) or name in trials):
            continue
        if metric == SHARE:
            found[name] = share_interval(min(value, 1), margin, trials.get(name, count))
        elif metric == ERROR and value > 0:
            factor = float(np.exp(min(margin / value, 10)))
            found[name] = (value / factor, value * factor)
        else:
            found[name] = (max(value - margin, metric.low), min(value + margin, metric.high))
        if name.endswith("log_loss"):
            # The rule of three: errors this rare may not have shown, and each costs log 2 or more.
            found[name] = (found[name][0], max(found[name][1], value + 3 * np.log(2) / count))
    return found


def share_interval(share: float, margin: float, trials: float) -> Interval:
    if 0 < share < 1 and margin > 0:
        trials = min(trials, share * (1 - share) * (_Z / margin) ** 2)
    hits, misses = share * trials, (1 - share) * trials
    low = float(betaincinv(hits, misses + 1, 0.025)) if share > 0 else 0.0
    return low, float(betaincinv(hits + 1, misses, 0.975)) if share < 1 else 1.0
