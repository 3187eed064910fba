"""Whether a window of served rows has shifted so clearly that it is worth an alert.

A window covers a short time, in which real traffic is narrower than the training table: one
month, one kind of weather. So a column may vary as much as it did between blocks of the table.
"""

import re
from collections.abc import Sequence
from math import pi, sqrt
from typing import NamedTuple, TypedDict

import numpy as np

from models.arrays import Array, State
from models.errors import quote
from models.tables.columns import Input

#: The fewest rows that are judged.
WINDOW_ROWS = 200
_MOST_BLOCKS, _FEWEST_BLOCKS = 100, 4
#: As shares of the rows: the least shift, the least beyond the usual, and the hysteresis.
_LEAST_SHIFT, _MARGIN, _HYSTERESIS = 0.2, 0.1, 0.03
#: Cohen's kappa between the bins of one row and the next, from which a column is autocorrelated.
_LEAST_KAPPA = 0.4
_MOST_NAMED = 8
_CALENDAR = re.compile(
    r"(?<!per )\b(year|yr|season|quarter|qtr|month|mnth|week|weekday|dayofweek|dow|day|dayofyear"
    r"|doy|weekend|workingday|workday|holiday|hour|hr|minute)( (num|number|no|name|id|code))?$"
)
_CLOCK = re.compile(r"\b(date|time|timestamp|elapsed|year)\b")


class Variation(TypedDict):
    """How a column differs between blocks of consecutive training rows."""

    #: The largest total variation distance of a block from the whole table.
    distance: float
    #: The largest excess share of missing values, plus the share of unseen ones to be expected.
    missing: float
    #: Whether consecutive rows are alike, as with weather.
    is_slow: bool
    is_sorted: bool


#: For a version that has none stored. Only values that training did not have then count.
UNKNOWN = Variation(distance=1, missing=0, is_slow=True, is_sorted=False)


class Baseline(TypedDict):
    """All that `judge` needs of a column."""

    label: str
    counts: list[float]
    #: The bins of the values that are missing, unseen or out of range, and no matter of time.
    outside: list[int]
    usual_outside: float
    #: None where the column follows time, so that any mix of its values is normal.
    usual_distance: float | None


class ShiftResult(NamedTuple):
    #: Set where there is a shift.
    detail: str | None
    #: Whether no column is even near its limit.
    is_calm: bool


def blocks_of(order: Array) -> Array:
    """Evenly spaced runs of consecutive entries, shaped (blocks, rows)."""
    length = max(1, min(WINDOW_ROWS, len(order) // _FEWEST_BLOCKS))
    count = min(_MOST_BLOCKS, 2 * len(order) // length)
    starts = np.linspace(0, len(order) - length, count).astype(int)
    return np.asarray(order[starts[:, None] + np.arange(length)])


def variation(counts: list[float], bins: Array, values: Array, unseen: float = 0) -> Variation:
    """`bins` and `values` are shaped (orders of the rows, blocks, rows)."""
    whole = np.array(counts) / sum(counts)
    runs = bins.reshape(-1, bins.shape[-1])
    shares = np.array([np.bincount(run, minlength=len(whole)) for run in runs]) / runs.shape[1]
    by_chance = float(whole @ whole)
    kept = (bins[..., 1:] == bins[..., :-1]).sum(axis=(1, 2)).max() / max(1, bins[0, :, 1:].size)
    is_slow = bool(kept - by_chance > _LEAST_KAPPA * (1 - by_chance) + 1e-9)
    steps = np.diff(np.fmax.reduce(values, axis=2), axis=1)
    is_sorted = ((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)) & steps.any(axis=1)
    return Variation(
        distance=float(np.abs(shares - whole).sum(axis=1).max() / 2),
        missing=float(max(0, shares[:, 0].max() - whole[0]) + unseen),
        is_slow=is_slow,
        is_sorted=bool(is_slow and is_sorted.any()),
    )


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()


def is_calendar(spec: Input, bounds: State) -> bool:
    """Such as `arrival_month`: named so, with categories or with whole numbers in its bins."""
    return bool(_CALENDAR.search(_words(spec.name))) and _are_whole(bounds)


def _are_whole(bounds: State) -> bool:
    return not any(edge % 1 for edge in bounds.get("edges", [])[:-1])


def baseline(spec: Input, bounds: State, counts: list[float], usual: Variation) -> Baseline:
    is_time = spec.type == "datetime" or is_calendar(spec, bounds)
    # Other numbers may be in order just because the file was sorted by them.
    is_counter = usual["is_sorted"] and (_are_whole(bounds) or _CLOCK.search(_words(spec.name)))
    if spec.categories is not None:
        outside = [] if is_time else [0]
    else:
        missing, under, above = 0, 1, len(counts) - 1
        ends = [] if is_time else [under] if is_counter else [under, above]
        outside = [missing, *ends]
    follows_time = is_time or usual["is_slow"]
    return Baseline(
        label=quote(spec.name),
        counts=counts,
        outside=outside,
        usual_outside=usual["missing"],
        usual_distance=None if follows_time else usual["distance"] + usual["missing"],
    )


def _excess(column: Baseline, counts: Sequence[float]) -> tuple[float, str]:
    """By what share of the rows the column is past its limit, and how."""
    known, served = sum(column["counts"]), sum(counts)
    p, q = [x / known for x in column["counts"]], [x / served for x in counts]
    sampling = 1 / known + 1 / served
    before, after = (sum(x[i] for i in column["outside"]) for x in (p, q))
    # A share beyond the range of n rows is about 2 / n.
    noise = 3 * sqrt(max(0, before * (1 - before)) * sampling) + 6 / known
    limit = before + column["usual_outside"] + _LEAST_SHIFT + noise
    how = "missing or unseen" if q[0] > after / 2 else "out of range"
    found = (after - limit, f"{max(q[0], after - q[0]):.0%} {how}")
    if (usual := column["usual_distance"]) is None or found[0] > 0:
        return found
    distance = sum(abs(a - b) for a, b in zip(p, q, strict=True)) / 2
    # The distance that two samples of one distribution have on average.
    noise = sum(sqrt(x * (1 - x) * sampling / (2 * pi)) for x in p)
    limit = max(_LEAST_SHIFT + noise, usual + _MARGIN)
    return max(found, (distance - limit, f"{distance:.0%} of the rows moved"))


def judge(
    baselines: Sequence[Sequence[Baseline]], counts: Sequence[Sequence[float]]
) -> ShiftResult:
    """Each column is judged by the nearest of its baselines. The last may have none."""
    each = [
        min((*_excess(x, served), x["label"]) for x in column)
        for column, served in zip(baselines, counts, strict=False)
    ]
    shifted = [
        f"{label} ({how})" for excess, how, label in sorted(each, reverse=True) if excess > 0
    ]
    if not shifted:
        return ShiftResult(None, all(excess < -_HYSTERESIS for excess, *_ in each))
    more = f" and {len(shifted) - _MOST_NAMED} more" if len(shifted) > _MOST_NAMED else ""
    detail = f"Recent rows differ from training in {', '.join(shifted[:_MOST_NAMED])}{more}."
    return ShiftResult(f"{detail} Check what callers send, or train on newer rows.", False)
