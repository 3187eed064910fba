"""Click and conversion rates of lists: their intervals, and the verdict on a canary.

One user's lists are not independent. So lists are counted by a hash of the user into `BUCKETS`,
and every variance comes from a jackknife that leaves out one bucket at a time.

The last two axes of `counts` are the bucket, and the numbers of lists, of clicked lists and of
converted lists.
"""

from math import log, sqrt

import numpy as np
from scipy.special import stdtrit

from models.arrays import Array
from models.insight.decay import FEWEST_ROWS_FOR_VERDICT, Verdict, decide
from models.insight.intervals import Interval, share_interval
from models.tasks.reports import Difference

BUCKETS = 64
#: Each with its place in the counts.
RATES = {"click_rate": 1, "conversion_rate": 2}
#: A side with fewer users says too little about how users differ.
FEWEST_BUCKETS = 20
#: What the smaller side must expect at the common rate, for the difference to be near normal.
FEWEST_HITS = 10


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(np.divide(above, below, out=np.zeros(np.shape(above)), where=below > 0))


def _leave_one_out(counts: Array) -> Array:
    return np.asarray(counts.sum(-2, keepdims=True) - counts)


def _margin(estimates: Array) -> float:
    """Half of the 95% interval, from the estimates without each bucket that has lists."""
    freedom = len(estimates) - 1
    return float(stdtrit(freedom, 0.975) * np.sqrt(freedom) * estimates.std())


def _rate_margin(counts: Array, place: int) -> float:
    rest = _leave_one_out(counts[counts[:, 0] > 0])
    return _margin(rest[:, place] / rest[:, 0])


def find_rates(counts: Array) -> tuple[dict[str, float | None], dict[str, Interval]]:
    """A single bucket, and so a single user, gives no interval."""
    total = counts.sum(0)
    if not (lists := total[0]):
        return dict.fromkeys(RATES), {}
    rates = {name: min(float(total[place] / lists), 1.0) for name, place in RATES.items()}
    if np.count_nonzero(counts[:, 0]) < 2:
        return dict(rates), {}
    margins = {name: _rate_margin(counts, place) for name, place in RATES.items()}
    return dict(rates), {x: share_interval(rates[x], margins[x], lists) for x in RATES}


def compare_rates(counts: Array) -> dict[str, tuple[Verdict, Difference]]:
    """On the second of two sides, by rate. `counts` is (side, period, bucket, 3).

    A period has one share of users on each side. Sides are compared within periods, with the
    weights of Mantel and Haenszel, so that a larger share in a busy week is not taken for a lift.
    """
    counts = counts[:, (counts[..., 0].sum(2) > 0).all(0)]
    if not counts.size:
        return {}
    return {name: _compare(counts, place) for name, place in RATES.items()}


def _weighted_rates(totals: Array, place: int) -> Array:
    """From (side, period, any, 3) to (side, any)."""
    lists = totals[..., 0]
    weights = _ratio(lists.prod(0, float), lists.sum(0))
    return _ratio((weights * _ratio(totals[..., place], lists)).sum(1), weights.sum(0))


def _compare(counts: Array, place: int) -> tuple[Verdict, Difference]:
    first, second = _weighted_rates(counts.sum(2, keepdims=True), place)[:, 0].tolist()
    gain = second - first
    figures = Difference(first=first, second=second, difference=gain, interval=None)
    sides, both = counts.sum(1), counts.sum((0, 1))
    lists = sides[..., 0].sum(1)
    shares = lists / lists.sum()
    hits = float(both[:, place].sum() * shares.min())
    users = np.count_nonzero(sides[..., 0], axis=1).min()
    if lists.min() < FEWEST_ROWS_FOR_VERDICT or users < FEWEST_BUCKETS or hits < FEWEST_HITS:
        return "undecided", figures
    without = _weighted_rates(_leave_one_out(counts), place)[:, both[:, 0] > 0]
    # A side that has no heavy user yet looks steadier than it is. Both sides together show that.
    pooled = _rate_margin(both, place) / sqrt(shares.prod())
    margin = max(_margin(without[1] - without[0]), pooled)
    figures.interval = gain - margin, gain + margin
    return decide(gain, margin * _long_run_factor(hits), first), figures


def _long_run_factor(hits: float) -> float:
    """Any fixed number of standard errors is passed in the end, and lists come by the million.

    So the three of `decide` grow as the boundary of a normal mixture does (Robbins).
    """
    return sqrt(1 + log(1 + hits / FEWEST_HITS) / 9)


def deciding_rate(compared: dict[str, tuple[Verdict, Difference]]) -> str:
    """Conversions count for more, and clicks tell sooner."""
    verdict, _ = compared["conversion_rate"]
    return "conversion_rate" if verdict in ("better", "worse") else "click_rate"
