"""Prediction intervals for any regression, by normalized split conformal prediction.

Held-out residuals are divided by their expected size, which is a power of the prediction times a
few tables of factors, each by the bins of one column. The quantiles of those quotients are kept
by range of the prediction, as errors are skewed differently along it. They are all that a level
needs, so any level can be asked for later.
"""

from typing import NamedTuple, TypedDict

import numpy as np

from models.arrays import Array
from models.errors import InputError
from models.metrics import weights_of
from models.metrics.regression import quantiles

#: The shares below each stored quantile, which lie closer toward the tails.
_SHARES = 1 / (1 + np.exp(-np.linspace(-10, 10, 161)))
_MOST_TABLES, _MOST_BINS, _ROWS_IN_A_BIN = 8, 16, 80
#: A bin's factor starts from so many rows of the usual size, and one row counts up to so much.
_PRIOR_ROWS, _LARGEST_QUOTIENT = 25, 6.0
#: A range's quantile has half its weight, beside that of all rows, with so many rows beyond it.
_PRIOR_ROWS_IN_A_TAIL, _MOST_RANGES, _ROWS_IN_A_RANGE = 4, 12, 150
#: A lowest or highest target that this share of the rows has is a bound.
_SHARE_AT_A_BOUND = 0.01
#: Stands for the prediction among the columns.
_PREDICTION = -1


class FactorTable(TypedDict):
    column: int
    #: A value's bin is 1 more than the number of edges at or below it, and 0 where it is missing.
    edges: Array
    factors: Array


class IntervalState(TypedDict):
    rows: int
    #: The size of an error grows with this power of the prediction, from `smallest` on.
    power: float
    smallest: float
    tables: list[FactorTable]
    #: The middle of each range of predictions, and its quotient at each of `_SHARES`.
    middles: Array
    quotients: Array
    #: Shaped (ranges, 2): the shares of a range's rows that lie at the two bounds.
    at_bounds: Array
    lowest: float | None
    highest: float | None


class HeldOut(NamedTuple):
    #: As `Rows` has them.
    values: Array
    predicted: Array
    y: Array
    weights: Array | None


def highest_level(rows: int) -> float:
    """A new row falls outside all of n others with a chance of 2 / (n + 1)."""
    return min((rows - 1) / (rows + 1), 2 * _SHARES[-1] - 1)


def predict_intervals(
    state: IntervalState | None, values: Array, predicted: Array, level: float
) -> Array:
    """Shaped (rows, 2). Each interval holds its prediction."""
    if state is None:
        raise InputError(
            "no_intervals",
            "Intervals are calibrated on held-out rows, and this version has none: it had under 30 "
            "rows, a `split` that held none out, or an earlier release trained it. Train it again.",
        )
    if level > (most := highest_level(state["rows"])):
        detail = (
            f"With {state['rows']:,} held-out rows, `interval` goes up to {most // 1e-4 * 1e-4:g}."
        )
        raise InputError("no_intervals", detail)
    sizes = np.maximum(predicted, state["smallest"]) ** state["power"]
    for table in state["tables"]:
        column = predicted if table["column"] == _PREDICTION else values[:, table["column"]]
        sizes *= table["factors"][_bins(column, table["edges"])]
    # A tail that lies within a bound's many rows cannot be cut off, so the other takes its share.
    is_cut = state["at_bounds"] < (1 - level) / 2
    tails = (1 - level) * is_cut / np.maximum(is_cut.sum(axis=1, keepdims=True), 1)
    ends = []
    for shares in (tails[:, 0], 1 - tails[:, 1]):
        pairs = zip(shares, state["quotients"], strict=True)
        by_range = [np.interp(share, _SHARES, row) for share, row in pairs]
        ends.append(predicted + sizes * np.interp(predicted, state["middles"], by_range))
    # A bound leaves every actual value inside that was so before.
    low, high = np.clip(ends, state["lowest"], state["highest"])
    return np.column_stack([np.minimum(low, predicted), np.maximum(high, predicted)])


def calibrate(held_out: HeldOut, levels: list[int], every_y: Array) -> IntervalState:
    """`levels` has each column's number of categories, or 0."""
    _, predicted, y, weights = held_out
    residuals, count = y - predicted, len(y)
    power, smallest = _choose_power(np.abs(residuals), predicted)
    sizes = np.maximum(predicted, smallest) ** power
    tables, factors = _fit_tables(held_out, levels, np.abs(residuals) / sizes)
    quotients = residuals / sizes / factors

    def conformal(rows: Array) -> Array:
        # The k-th of n values has k / (n + 1) of new ones below it.
        places = (_SHARES * (len(rows) + 1) - 0.5) / len(rows)
        return quantiles(quotients[rows], places, weights_of(weights, rows))

    ranges = int(np.clip(count // _ROWS_IN_A_RANGE, 4, _MOST_RANGES))
    edges = np.unique(np.quantile(predicted, np.arange(1, ranges) / ranges))
    bins, overall = _bins(predicted, edges), conformal(np.arange(count))
    extremes = np.array([every_y.min(), every_y.max()])
    are_bounds = (every_y[:, None] == extremes).sum(axis=0) > max(
        2, _SHARE_AT_A_BOUND * len(every_y)
    )
    middles, by_range, at_bounds = [], [], []
    for rows in (np.flatnonzero(bins == x) for x in np.unique(bins)):
        beyond = len(rows) * np.minimum(_SHARES, 1 - _SHARES)
        trust = beyond / (beyond + _PRIOR_ROWS_IN_A_TAIL)
        by_range.append(np.sort(trust * conformal(rows) + (1 - trust) * overall))
        middles.append(np.median(predicted[rows]))
        at_bounds.append((y[rows, None] == extremes).mean(axis=0) * are_bounds)
    low, high = extremes.tolist()
    return IntervalState(
        rows=count,
        power=power,
        smallest=smallest,
        tables=tables,
        middles=np.array(middles),
        quotients=np.array(by_range),
        at_bounds=np.array(at_bounds),
        lowest=low if are_bounds[0] else 0.0 if low >= 0 else None,
        highest=high if are_bounds[1] else None,
    )


def _bins(column: Array, edges: Array) -> Array:
    return np.where(np.isnan(column), 0, edges.searchsorted(column, "right") + 1)


def _choose_power(errors: Array, predicted: Array) -> tuple[float, float]:
    """By the likelihood of a Laplace distribution, as are the tables."""
    positive = predicted[predicted > 0]
    if len(positive) < 0.9 * len(predicted) or not errors.any():
        return 0.0, 1.0
    smallest = float(np.quantile(positive, 0.05))
    logs, powers = np.log(np.maximum(predicted, smallest) / smallest), np.linspace(0, 1, 11)
    costs = [np.log(np.mean(errors * np.exp(-x * logs))) + x * logs.mean() for x in powers]
    return float(powers[np.argmin(costs)]), smallest


def _fit_tables(
    held_out: HeldOut, levels: list[int], errors: Array
) -> tuple[list[FactorTable], Array]:
    """Add the column that helps most, while one does. Also gives each row's product of factors.

    A row's own factor leaves that row out, so that its quotient is like a new row's.
    """
    count = len(errors)
    shares = np.linspace(0, 1, int(np.clip(count // _ROWS_IN_A_BIN, 2, _MOST_BINS)) + 1)[1:-1]
    binned = {}
    for i, size in [(_PREDICTION, 0), *enumerate(levels)]:
        column = held_out.predicted if i == _PREDICTION else held_out.values[:, i]
        if len(present := np.sort(column[~np.isnan(column)])):
            cuts = present[(shares * len(present)).astype(int)]
            # A value that many rows have, such as 0, gets a bin to itself.
            common = cuts[
                present.searchsorted(cuts, "right") - present.searchsorted(cuts) > _PRIOR_ROWS
            ]
            edges = np.arange(1.0, size) if size else np.union1d(cuts, np.nextafter(common, np.inf))
            binned[i] = edges, _bins(column, edges)
    tables, product = list[FactorTable](), np.ones(count)
    while len(tables) < _MOST_TABLES and errors.any():
        quotients = errors / product
        quotients = np.minimum(quotients / quotients.mean(), _LARGEST_QUOTIENT)
        quotients /= quotients.mean()
        # One column of many would gain a little by chance.
        best, most = None, 1 + np.log(len(binned))
        for i, (edges, bins) in binned.items():
            sums = np.bincount(bins, quotients, len(edges) + 2) + _PRIOR_ROWS
            sizes = np.bincount(bins, minlength=len(edges) + 2) + _PRIOR_ROWS
            others = (sums[bins] - quotients) / (sizes[bins] - 1)
            if (gain := np.sum(quotients - quotients / others - np.log(others))) > most:
                best, most = (
                    (FactorTable(column=i, edges=edges, factors=sums / sizes), others),
                    gain,
                )
        if best is None:
            break
        tables.append(best[0])
        product *= best[1]
    return tables, product
