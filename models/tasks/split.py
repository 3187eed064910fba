"""Divide rows into training, validation and test."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Array
from models.errors import InputError
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT, Split


class TrialSplit(Split):
    """Leaves the test rows out altogether."""

    #: With `of`: which of so many slices of the other rows is the validation set.
    fold: int = 0
    of: int | None = None
    #: The share of the training rows to use.
    share: float = 1.0


@dataclass(frozen=True)
class Parts:
    """Increasing row positions."""

    train: Array
    validation: Array
    test: Array

    def named(self) -> dict[str, Array]:
        parts = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: rows for name, rows in parts.items() if len(rows)}

    @property
    def holds_out(self) -> bool:
        return bool(len(self.validation) or len(self.test))


def split_rows(
    count: int,
    split: Split,
    seed: int,
    *,
    strata: Array | None = None,
    groups: Array | None = None,
    times: Array | None = None,
) -> Parts:
    if count < FEWEST_ROWS_TO_SPLIT or not (split.validation + split.test or is_trial(split)):
        return Parts(np.arange(count), np.arange(0), np.arange(0))
    if times is not None:
        # Rows of one moment share a place, and so a side.
        return cut(np.searchsorted(np.sort(times), times) / count, split)
    return cut(shuffled_places(count, seed, strata, groups), split)


def cut(places: Array, split: Split) -> Parts:
    """Training takes the places from 0 up, and test those up to 1."""
    if isinstance(split, TrialSplit):
        return _cut_for_trial(places, split)
    edges = np.array([1 - split.validation - split.test, 1 - split.test]) - 1e-12
    side = np.searchsorted(edges, places)
    return Parts(*(np.flatnonzero(side == part) for part in range(3)))


def is_trial(split: Split) -> bool:
    return isinstance(split, TrialSplit)


def _cut_for_trial(places: Array, split: TrialSplit) -> Parts:
    end = 1 - split.test
    start, stop = end - (split.validation or 0.2 * end), end
    if split.of is not None:
        # By time, each slice is predicted from those before it, so the first only trains.
        slices, number = split.of + bool(split.time), split.fold + bool(split.time)
        start, stop = end * number / slices, end * (number + 1) / slices
    side = np.searchsorted(np.array([start, stop, end]) - 1e-12, places)
    train = np.flatnonzero((side == 0) | ((side == 2) & (not split.time)))
    if not len(train) or not (side == 1).any():
        raise InputError("too_few_rows", "The groups or times are too few to hold some out.")
    train = train[places[train] <= np.quantile(places[train], split.share)]
    return Parts(train, np.flatnonzero(side == 1), np.arange(0))


def shuffled_places(count: int, seed: int, strata: Array | None, groups: Array | None) -> Array:
    """A place in [0, 1) for each row, evenly spread within each stratum and shared in a group.

    Every stratum has a row at 0, so that a class with one row is trained on.
    """
    stratum = np.zeros(count, np.int64) if strata is None else strata.astype(np.int64)
    sizes, member_of = np.ones(count, np.int64), np.arange(count)
    if groups is not None:
        _, first, member_of, sizes = np.unique(
            groups, return_index=True, return_inverse=True, return_counts=True
        )
        stratum = stratum[first]
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(stratum[order], kind="stable")]
    totals = np.bincount(stratum, sizes)
    before = np.cumsum(sizes[order]) - sizes[order] - (np.cumsum(totals) - totals)[stratum[order]]
    places = np.empty(len(sizes))
    places[order] = before / totals[stratum[order]]
    return places[member_of]


def describe_fit(parts: Parts, refitted: bool) -> str:
    if not parts.holds_out:
        return "The served fit, on the rows that it learned from."
    if refitted:
        return "A fit on the training rows. The served version was then refitted on all rows."
    return "The served fit, which learned from the training rows alone."


def split_warnings(count: int, split: Split, parts: Parts) -> list[str]:
    if count < FEWEST_ROWS_TO_SPLIT:
        return [
            f"With {count} rows, fewer than {FEWEST_ROWS_TO_SPLIT}, none were held out: the "
            "metrics describe the training rows, and no setting was chosen for you."
        ]
    return [
        f"No rows were left for {name}: the groups or times are too few to divide."
        for name, share in (("validation", split.validation), ("test", split.test))
        if share and name not in parts.named()
    ]


def sample_rows(rows: Array, most: int, seed: int) -> Array:
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))
