"""Splitters: divide rows into training, validation and test.

Each row gets a rank in [0, 1), by time, by a shuffle or by a hash. Training takes the lowest ranks,
and test the highest.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from models.arrays import Array
from models.digests import salted_digests
from models.errors import InputError
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT, Split

#: The `SplitKeys.why` of a split that the request names.
ASKED = "the request asks for that"
_PERIODS_FOR_INTERVALS = 8
#: With more validation rows, folds add nothing to them.
_MOST_VALIDATION_ROWS_TO_ROTATE = 50_000


class Side(IntEnum):
    """Where a row must go, whatever the splitter would choose."""

    #: Left to the splitter.
    FREE = 0
    VALIDATION = 1
    TEST = 2
    #: For training alone.
    SYNTHETIC = 3


@dataclass(frozen=True)
class Parts:
    """The rows of each side of a split, as increasing positions."""

    train: Array
    validation: Array = field(default_factory=lambda: np.arange(0))
    test: Array = field(default_factory=lambda: np.arange(0))
    #: Where the validation rows alone are too few to choose settings on.
    folds: tuple[Parts, ...] = ()
    #: Folds that each hold out some training rows in place of the validation rows.
    rotations: tuple[Parts, ...] = ()

    @property
    def before_test(self) -> Array:
        return np.union1d(self.train, self.validation)

    def named(self) -> dict[str, Array]:
        parts = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: rows for name, rows in parts.items() if len(rows)}

    def sizes(self) -> dict[str, int]:
        return {name: len(rows) for name, rows in self.named().items()}

    @property
    def holds_out(self) -> bool:
        return bool(len(self.validation) or len(self.test))


@dataclass(frozen=True)
class SplitKeys:
    """What rows can be split by. Each array has an entry per row."""

    count: int
    strata: Array | None = None
    groups: Array | None = None
    times: Array | None = None
    #: Gives a digest of each row, or of its group, that does not depend on the other rows.
    digests: Callable[[], Array] | None = None
    #: Whether the task can pool the answers of fits from several origins in time.
    pools_origins: bool = False
    #: Whether the groups were a guess, and their column is a category among the features.
    group_is_feature: bool = False
    #: For the report: the column of the groups or times, and the reason for this split.
    column: str | None = None
    why: str = "no time was named"
    warning: str | None = None
    #: Each row's `Side`. None where all are free.
    sides: Array | None = None

    def on(self, side: Side) -> Array:
        """The positions of the rows that are fixed to this side."""
        return np.arange(0) if self.sides is None else np.flatnonzero(self.sides == side)

    @property
    def real_count(self) -> int:
        return self.count - len(self.on(Side.SYNTHETIC))

    @property
    def is_predefined(self) -> bool:
        """Whether `column` names validation or test rows."""
        return bool(len(self.on(Side.VALIDATION)) + len(self.on(Side.TEST)))

    @property
    def group_column(self) -> str | None:
        """`column`, where it names groups and not times or sides."""
        return None if self.times is not None or self.is_predefined else self.column

    def take(self, rows: Array) -> SplitKeys:
        """The keys of some rows, all of which count as free."""
        strata, groups, times = (
            None if x is None else x[rows] for x in (self.strata, self.groups, self.times)
        )
        return SplitKeys(len(rows), strata, groups, times)

    def units(self, rows: Array) -> Array | None:
        """For confidence intervals: each row's period or group. None for independent rows."""
        if self.times is not None:
            return periods(self.times[rows], _PERIODS_FOR_INTERVALS)
        return None if self.groups is None else self.groups[rows]


def periods(times: Array, count: int) -> Array:
    """Number consecutive periods of about as many rows each. Rows of one moment share a period."""
    return np.searchsorted(np.sort(times), times) * count // len(times)


@dataclass(frozen=True)
class Holdout:
    """Holds out the request's shares: the latest rows if there are times, else random ones."""

    split: Split
    seed: int

    def __call__(self, keys: SplitKeys) -> Parts:
        if keys.sides is None:
            return self._divide(keys)
        free, validation, test = self._rows_by_side(keys)
        taken = {name: 0 for name, x in (("validation", validation), ("test", test)) if len(x)}
        found = replace(self, split=self.split.model_copy(update=taken))._divide(keys.take(free))
        return Parts(
            np.union1d(free[found.train], keys.on(Side.SYNTHETIC)),
            np.union1d(free[found.validation], validation),
            np.union1d(free[found.test], test),
        )

    def _rows_by_side(self, keys: SplitKeys) -> tuple[Array, Array, Array]:
        return keys.on(Side.FREE), keys.on(Side.VALIDATION), keys.on(Side.TEST)

    def _divide(self, keys: SplitKeys) -> Parts:
        if keys.count < FEWEST_ROWS_TO_SPLIT or not self.split.validation + self.split.test:
            return Parts(np.arange(keys.count))
        return self._cut(self._ranks(keys))

    def folds(self, count: int, share: float = 1.0) -> list[Holdout]:
        return [Fold(self.split, self.seed, number, count, share) for number in range(count)]

    def _ranks(self, keys: SplitKeys) -> Array:
        if keys.times is None:
            return _shuffled_ranks(keys.count, self.seed, keys.strata, keys.groups)
        # Rows of one moment share their middle rank, and so a side. The first moment trains.
        first, last = (
            np.searchsorted(np.sort(keys.times), keys.times, x) for x in ("left", "right")
        )
        return np.where(first > 0, first + last - 1, 0) / 2 / keys.count

    def _cut(self, ranks: Array) -> Parts:
        edges = np.array([1 - self.split.validation - self.split.test, 1 - self.split.test]) - 1e-12
        side = np.searchsorted(edges, ranks)
        train, validation, test = (np.flatnonzero(side == part) for part in range(3))
        return Parts(train, validation, test)


class HashHoldout(Holdout):
    """Splits by a hash, so a row has the same side in a sample as in any Dask partition."""

    def __call__(self, keys: SplitKeys) -> Parts:
        assert keys.digests is not None
        return self._cut((salted_digests(keys.digests(), self.seed) >> 11) / 2**53)

    def folds(self, count: int, share: float = 1.0) -> list[Holdout]:
        return []


@dataclass(frozen=True)
class Fold(Holdout):
    """One of `count` cross-validation folds. It leaves out the test rows of `Holdout`."""

    number: int = 0
    count: int = 1
    #: The share of the training rows to use.
    share: float = 1.0

    def _rows_by_side(self, keys: SplitKeys) -> tuple[Array, Array, Array]:
        free, validation, test = super()._rows_by_side(keys)
        return np.union1d(free, validation), validation[:0], test

    def _divide(self, keys: SplitKeys) -> Parts:
        if keys.count < FEWEST_ROWS_TO_SPLIT:
            return super()._divide(keys)
        ranks, by_time, end = self._ranks(keys), keys.times is not None, 1 - self.split.test
        start, stop = end - (self.split.validation or 0.2 * end), end
        if self.count > 1:
            # By time, each slice is predicted from those before it, so the first only trains.
            slices, number = self.count + by_time, self.number + by_time
            start, stop = end * number / slices, end * (number + 1) / slices
        side = np.searchsorted(np.array([start, stop, end]) - 1e-12, ranks)
        train = np.flatnonzero((side == 0) | ((side == 2) & (not by_time)))
        if not len(train) or not (side == 1).any():
            raise InputError("too_few_rows", "The groups or times are too few to hold some out.")
        train = train[ranks[train] <= np.quantile(ranks[train], self.share)]
        return Parts(train, np.flatnonzero(side == 1))


def _shuffled_ranks(count: int, seed: int, strata: Array | None, groups: Array | None) -> Array:
    """Random ranks in [0, 1), evenly spaced within each stratum and equal within a group.

    Every stratum has a row at 0, so that a class with one row is trained on.
    """
    stratum = np.zeros(count, np.int64) if strata is None else strata.astype(np.int64)
    sizes, member_of = np.ones(count, np.int64), np.arange(count)
    if groups is not None:
        _, first, member_of, sizes = np.unique_all(groups)
        stratum = stratum[first]
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(stratum[order], kind="stable")]
    totals = np.bincount(stratum, sizes)
    before = np.cumsum(sizes[order]) - sizes[order] - (np.cumsum(totals) - totals)[stratum[order]]
    ranks = np.empty(len(sizes))
    ranks[order] = before / totals[stratum[order]]
    return ranks[member_of]


def rolling_origins(times: Array, test: Array, count: int) -> list[Parts]:
    """Rolling-origin evaluation: each period of the test rows gets a fit on all earlier rows.

    A test row goes to a random origin before it, as a model serves both soon and long after a fit.
    """
    starts, period = np.unique(periods(times[test], count), return_inverse=True)
    origin = np.random.default_rng(0).integers(period + 1)
    firsts = (times[test[period == number]].min() for number in range(len(starts)))
    each = (Parts(np.flatnonzero(times < x), test=test[origin == i]) for i, x in enumerate(firsts))
    return [parts for parts in each if len(parts.test)]


def shuffled_before_test(keys: SplitKeys, parts: Parts, split: Split, seed: int) -> Parts:
    """The training and validation rows, and any folds, divided anew at random."""
    rows = parts.before_test
    inner, sides = keys.take(rows), None if keys.sides is None else keys.sides[rows]
    groups = None if keys.group_is_feature else inner.groups
    inner = replace(inner, groups=groups, times=None, sides=sides)
    holdout = Holdout(Split(validation=min(split.validation / (1 - split.test), 0.9), test=0), seed)

    def placed(splitter: Holdout) -> Parts:
        found = splitter(inner)
        return Parts(rows[found.train], rows[found.validation])

    return replace(placed(holdout), folds=tuple(map(placed, holdout.folds(len(parts.folds)))))


def with_rotations(keys: SplitKeys, parts: Parts, seed: int, mix_features: bool = False) -> Parts:
    """Add folds that, with the split itself, hold out every row before the test once.

    With `mix_features`, groups that are a feature need not stay together.
    """
    if not 0 < len(parts.validation) <= _MOST_VALIDATION_ROWS_TO_ROTATE:
        return parts
    if not len(rows := np.setdiff1d(parts.train, keys.on(Side.SYNTHETIC), True)):
        return parts
    count = int(np.clip(round(len(rows) / len(parts.validation)), 1, 4))
    inner = keys.take(rows)
    groups = None if mix_features and keys.group_is_feature else inner.groups
    fold_of = (_shuffled_ranks(len(rows), seed + 1, inner.strata, groups) * count).astype(int)
    held_out = (rows[fold_of == fold] for fold in np.unique(fold_of))
    rotations = (Parts(np.setdiff1d(parts.before_test, x, True), x) for x in held_out)
    return replace(parts, rotations=tuple(rotations))
