"""Checks of an upload's columns, each against windows of the history that are as long.

A season or a trend has shown in some window before, or moves a column by little. A fault in an
export lies far beyond every window.
"""

import re
import warnings
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from models.arrays import Array
from models.errors import quote
from models.retraining.columns import Roles, values_of
from models.retraining.findings import FEWEST_ROWS, Finding
from models.tables.table import Table

_WINDOWS, _MOST_WINDOW_ROWS, _MOST_SWAPPED = 60, 400, 30
#: Both the size and the spread of a column must lie beyond all windows by this factor.
_RESCALED = 5.0
#: The fewest new rows that can show a change of units, and any other fault.
_FEWEST_FOR_SCALE, _FEWEST_TO_CHECK = 5, 8
#: One value in a whole file, or a new one, is usual for these.
_CALENDAR = re.compile(r"(?i)year|yr|season|quarter|qtr|mo?n?th|week|day|date|hour|period|batch")


class _Column:
    def __init__(self, old: Table, new: Table, name: str, order: Array) -> None:
        self.name, self.type = name, old.profile.column(name).type
        self.old, self.new = values_of(old, name)[order], values_of(new, name)
        self.size = min(len(self.new), max(len(self.old) // 3, 1))
        self.starts = np.unique(np.linspace(0, len(self.old) - self.size, _WINDOWS).astype(int))
        within = np.unique(np.linspace(0, self.size - 1, _MOST_WINDOW_ROWS).astype(int))
        #: Shaped (windows, rows).
        self.windows = self.old[self.starts[:, None] + within]

    def blank(self) -> str | None:
        share, usual = np.isnan(self.new).mean(), np.isnan(self.windows).mean(axis=1).max()
        if share < usual + 0.5:
            return None
        return f"is blank in {share:.0%} of the new rows, and before in at most {usual:.0%}"

    def constant(self, is_target: bool) -> str | None:
        present, known = self.new[~np.isnan(self.new)], self.old[~np.isnan(self.old)]
        if len(present) < _FEWEST_TO_CHECK or len(known) < FEWEST_ROWS:
            return None
        zeros, usual = np.mean(self.new == 0), np.mean(self.windows == 0, axis=1).max()
        if is_target and zeros > usual + 0.5 and len(np.unique(known)) > FEWEST_ROWS:
            return f"is 0 in {zeros:.0%} of the new rows, and before in at most {usual:.0%}"
        if np.ptp(present) or (not is_target and np.mean(known == present[0]) > 0.8):
            return None
        changes = np.flatnonzero(np.diff(known))
        longest = np.diff(changes, prepend=-1, append=len(known) - 1).max()
        if max(2 * longest, 3 * longest * (len(present) < FEWEST_ROWS)) >= min(
            len(present), len(known)
        ):
            return None
        return f"has one value in all {len(present):,} new rows, and has always varied"

    def rescaled(self) -> str | None:
        def size_and_spread(values: Array) -> tuple[Array, Array]:
            enough = np.sum(np.abs(values) > 0, axis=1) >= _FEWEST_FOR_SCALE
            values = np.where(values == 0, np.nan, values)[enough]
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                return np.nanmedian(np.abs(values), axis=1), np.nanstd(values, axis=1)

        (size, spread), (sizes, spreads) = map(size_and_spread, (self.new[None], self.windows))
        if not (len(size) and len(sizes) and spread[0]):
            return None
        larger = size[0] > _RESCALED * sizes.max() and spread[0] > _RESCALED * np.median(spreads)
        smaller = size[0] * _RESCALED < sizes.min() and spread[0] * _RESCALED < np.median(spreads)
        if not (smaller or (larger and not self._is_counter())):
            return None
        return (
            f"is typically {size[0]:.4g} in the new rows, and was between {sizes.min():.4g} and "
            f"{sizes.max():.4g}, as if in other units"
        )

    def _is_counter(self) -> bool:
        """Whether it rises steadily from where the history ends, like a running total."""
        new = self.new[~np.isnan(self.new)]
        is_steady = np.corrcoef(new, np.arange(len(new)))[0, 1] > 0.9
        return bool(is_steady and new.min() < 2 * np.nanmax(self.old))

    def negated(self) -> bool:
        old, new = (x[np.abs(x) > 0] for x in (self.old, self.new))
        if min(len(old), len(new)) < FEWEST_ROWS:
            return False
        is_as_large = np.median(np.abs(new)) > np.quantile(np.abs(old), 0.05)
        return bool(np.sign(old).mean() * np.sign(new).mean() < -0.97 and is_as_large)

    def respelled(self) -> str | None:
        """Nearly all values are new, and far fewer were in any later window of the history."""
        present = self.new[~np.isnan(self.new)]
        if len(present) < FEWEST_ROWS or (share := 1 - np.isin(present, self.old).mean()) < 0.9:
            return None
        _, first, inverse, _ = np.unique_all(np.nan_to_num(self.old))
        # A few newcomers, such as new users, may well have all the rows of a night.
        if len(np.unique(present)) < min(FEWEST_ROWS, len(first) / 4):
            return None
        later = self.starts[self.starts >= len(self.old) // 3]
        novel = [np.mean(first[inverse[x : x + self.size]] >= x) for x in later]
        if not novel or (share < 1 and max(novel) > 0.5) or max(novel) > 0.9:
            return None
        return f"has values that the history lacks in {share:.0%} of the new rows"

    def ks_distance(self, values: Array) -> float:
        """The Kolmogorov-Smirnov distance of some values from the nearest window."""
        if not len(present := np.sort(values[~np.isnan(values)])):
            return 0.0
        grid = np.quantile(present, np.linspace(0, 1, 21), method="lower")
        counts = np.sum(~np.isnan(self.windows), axis=1, keepdims=True).clip(1)
        gaps = [
            np.abs(below(self.windows[..., None], grid).sum(axis=1) / counts - ours)
            for below, side in ((np.less, "left"), (np.less_equal, "right"))
            for ours in [np.searchsorted(present, grid, side) / len(present)]  # type: ignore[call-overload]
        ]
        return float(np.max(gaps, axis=(0, 2)).min())


def _swapped(columns: list[_Column]) -> Iterator[Finding]:
    moved = [(x, far) for x in columns if (far := x.ks_distance(x.new)) > 0.4][:_MOST_SWAPPED]
    for (one, first), (other, second) in combinations(moved, 2):
        crossed = one.ks_distance(other.new), other.ks_distance(one.new)
        if crossed[0] < first and crossed[1] < second and sum(crossed) < 0.6 * (first + second):
            detail = f"Columns {quote(one.name)} and {quote(other.name)} have each other's values."
            yield Finding("swapped", detail, one.name)


def check_columns(old: Table, new: Table, roles: Roles, may_be_blank: bool) -> Iterator[Finding]:
    """`new` has the rows to judge. The likeliest cause comes first."""
    order = np.arange(len(old))
    if roles.time:
        order = np.argsort(old.numeric(roles.time), kind="stable")
    names = dict.fromkeys([*roles.targets, *roles.needed])
    columns = [_Column(old, new, x, order) for x in names if x != roles.basket]
    is_label = set(roles.targets if roles.has_classes else ())
    numbers = [x for x in columns if x.type == "number" and x.name != roles.time]
    if len(new) >= FEWEST_ROWS:
        yield from _swapped([x for x in numbers if not _CALENDAR.search(x.name)])
    for column in columns:
        name, is_target = column.name, column.name in roles.targets
        place, is_dated = f"Column {quote(name)}", name == roles.time or _CALENDAR.search(name)
        if column in numbers and name not in is_label and (what := column.rescaled()):
            yield Finding("rescaled", f"{place} {what}.", name)
        if len(new) < _FEWEST_TO_CHECK:
            continue
        if not (is_target or may_be_blank) and (what := column.blank()):
            yield Finding("blank", f"{place} {what}.", name)
        if (is_target or not is_dated) and (what := column.constant(is_target)):
            yield Finding("no_target" if is_target else "constant", f"{place} {what}.", name)
        # A file of returns has only negative quantities.
        if column in numbers and name not in roles.of_event and column.negated():
            yield Finding("flipped", f"{place} has changed its sign in the new rows.", name)
        is_named = column.type == "category" and (is_target or not is_dated)
        if is_named and (what := column.respelled()):
            yield Finding("respelled", f"{place} {what}.", name)
