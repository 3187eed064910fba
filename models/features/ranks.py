"""Find the features whose values single precision would merge, and replace those by ranks.

A tree only asks whether a value is at or above a threshold, so ranks serve it as well.
"""

from typing import TypedDict

import numpy as np

from models.arrays import Array
from models.features.extract import FeatureExtractor
from models.features.rows import Rows
from models.tables.cells import LARGEST_NUMBER

#: Trees cut a feature into at most about this many bins, and cannot split within one.
_BINS = 1_024
#: Each is enough for 16 to a bin.
_SAMPLE_ROWS = _MOST_RANKS = 16 * _BINS
#: XGBoost puts its last cut at twice the largest value, which must still fit single precision.
_LARGEST_PLAIN = 1e38
#: Measurements collide by chance: up to these shares of few and of many values, and rows at a spot.
_CHANCE_AMONG_FEW, _CHANCE_AMONG_MANY, _CHANCE_ROWS = 0.01, 0.1, 8


class Ranking(TypedDict):
    feature: int
    #: Increasing. A value's rank is the number of edges at or below it.
    edges: Array


def fit_rankings(extractor: FeatureExtractor, rows: Rows) -> list[Ranking]:
    """One for each feature that needs it, which in an ordinary table is none."""
    features = extractor.features
    numbers = [i for i, x in enumerate(features) if x.levels is None and not x.binary]
    if not numbers:
        return []
    sample = rows
    if len(rows) > _SAMPLE_ROWS:
        chosen = np.random.default_rng(0).choice(len(rows), _SAMPLE_ROWS, replace=False)
        sample = rows.take(np.sort(chosen))
    values = extractor.values(sample)
    merging, unsure = [], []
    for i in numbers:
        ordered = _ordered(values[:, i])
        if _needs_ranks(ordered):
            merging.append(i)
        # Among few values even a rare one gets a bin, and the sample may lack it.
        elif sample is not rows and len(_steps(ordered)) < _BINS:
            unsure.append(i)

    def whole(i: int) -> Array:
        return values[:, i] if sample is rows else np.ascontiguousarray(extractor.column(rows, i))

    merging += [i for i in unsure if _is_rounded(x := whole(i)) and _needs_ranks(_ordered(x))]
    return [Ranking(feature=i, edges=_edges(_ordered(whole(i)))) for i in sorted(merging)]


def rank(values: Array, edges: Array) -> Array:
    return np.where(np.isnan(values), np.nan, edges.searchsorted(values, "right"))


def lowest_value(least_rank: float, edges: Array) -> float:
    """The value from which ranks are at or above `least_rank`."""
    return float(edges[int(np.ceil(least_rank)) - 1]) if least_rank > 0 else -LARGEST_NUMBER


def _ordered(column: Array) -> Array:
    ordered = np.sort(column)
    return ordered[: ordered.searchsorted(np.nan)]


def _steps(ordered: Array) -> Array:
    """Where each value but the first begins."""
    return np.flatnonzero(ordered[:-1] < ordered[1:]) + 1


def _is_rounded(column: Array) -> bool:
    """Whether single precision changes any value."""
    with np.errstate(over="ignore"):
        return bool((np.abs(column.astype(np.float32) - column) > 0).any())


def _needs_ranks(ordered: Array) -> bool:
    if not len(ordered):
        return False
    if max(-ordered[0], ordered[-1]) > _LARGEST_PLAIN:
        return True
    # Values are too close where single precision has no threshold between them. The bits of
    # neighbouring floats differ by one, and both zeros differ only in the sign's bit.
    single = ordered.astype(np.float32)
    steps = np.diff(single.view(np.int32))
    close = ((steps >= -1) & (steps <= 1)) | (single[:-1] == single[1:])
    if not len(at := np.flatnonzero(close & (ordered[:-1] < ordered[1:]))):
        return False
    low, high = ordered[at], ordered[at + 1]
    # Arithmetic leaves differences such as that of 0.1 + 0.2 and 0.3. A microsecond is more.
    noise = 1e-12 * np.minimum(np.abs(high), min(ordered[-1] - ordered[0], 1e5))
    at = at[(high - low > noise) & ((single[at] != low) | (single[at + 1] != high))]
    return bool(len(at)) and _beyond_chance(ordered, ordered[at])


def _beyond_chance(ordered: Array, lower_values: Array) -> bool:
    """Given the lower value of each pair that is too close."""
    starts = np.append(0, _steps(ordered))
    values, counts = ordered[starts], np.diff(starts, append=len(ordered))
    lower = values.searchsorted(lower_values)
    if len(values) <= _BINS:
        # A value that is whole or that recurs is no chance measurement.
        deliberate = (values % 1 == 0) | (counts > 1)
        some = (deliberate[lower] | deliberate[lower + 1]).any()
        return bool(some or len(lower) > _CHANCE_AMONG_FEW * len(values))
    runs = np.delete(np.arange(len(values)), lower + 1)
    hidden_rows = np.add.reduceat(counts, runs) - np.maximum.reduceat(counts, runs)
    fills_a_bin = hidden_rows.max() >= max(_CHANCE_ROWS, len(ordered) / _BINS)
    return bool(fills_a_bin or len(lower) > _CHANCE_AMONG_MANY * len(values))


def _edges(ordered: Array) -> Array:
    """Halfway between neighbouring values, so that a new one ranks with the nearest."""
    starts = _steps(ordered)
    if len(starts) > _MOST_RANKS:
        starts = starts[np.unique(starts * _MOST_RANKS // len(ordered), return_index=True)[1]]
    return halfway(ordered[starts - 1], ordered[starts])


def halfway(below: Array, above: Array) -> Array:
    """Thresholds that part each pair: the middle, unless that rounds down to the lower value."""
    return np.where((middle := below / 2 + above / 2) > below, middle, above)
