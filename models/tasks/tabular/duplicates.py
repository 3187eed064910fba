"""Tell duplicated records, which must not straddle a split, from rows that are equal by chance.

Twins are rows with equal features, and neighbours are rows that differ in just one. Where twins
arise by chance, so do neighbours, so a repeated row without a neighbour is taken for a copy. Where
most rows have neighbours, the sign of copies is that twins agree on the target more often than
neighbours do.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.arrays import Array
from models.digests import digest_columns, salted_digests
from models.tables.columns import Column
from models.tables.table import Table
from models.tasks.fingerprints import among, cell_values, fingerprint_rows
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT

#: If this share of the rows without neighbours repeats, rows with neighbours were copied too.
_WIDESPREAD_SHARE = 0.1
_FEWEST_AS_EVIDENCE, _LEAST_EXCESS = 10, 0.05
_MOST_TWINS = 10
_MOST_CELLS_KEPT = 4_000_000
#: The share of rows that repeat by chance, from which a fingerprint no longer names a row.
_COMMON_SHARE = 0.01


@dataclass(frozen=True)
class Repeats:
    #: A code per row, shared by the rows that must stay on one side. None without copies.
    groups: Array | None = None
    #: Rows that repeat an earlier one: as its copy, and by chance.
    copied: int = 0
    by_chance: int = 0

    def are_common(self, rows: int) -> bool:
        return self.by_chance > _COMMON_SHARE * rows


class _DistinctRows:
    """Each array has an entry per distinct row. Digests are sums, so a column can be left out."""

    def __init__(
        self, table: Table, columns: Sequence[Column], y: Array, fingerprints: Array
    ) -> None:
        _, first, self.of_row, self.counts = np.unique_all(fingerprints)
        self._table, self._columns = table.take(in_order := np.sort(first)), columns
        self._places = np.searchsorted(in_order, first)
        small = len(first) * len(columns) <= _MOST_CELLS_KEPT
        self._kept = list(self._make_digests()) if small else None
        self.features = sum(self.column_digests(), np.zeros(len(first), np.uint64))
        targets = [*np.atleast_2d(y[first].T), 0 * self.features]
        self.whole = self.features + digest_columns(targets, len(first))
        self.twins = self.rows_with(self.features)

    def column_digests(self) -> Iterable[Array]:
        """A large table's are made anew each time, so that memory holds one column."""
        return self._kept or self._make_digests()

    def _make_digests(self) -> Iterator[Array]:
        for number, column in enumerate(self._columns, 1):
            yield salted_digests(cell_values(self._table, column)[self._places], number)

    def rows_with(self, digests: Array) -> Array:
        """How many of the table's rows share each digest."""
        places = np.unique_inverse(digests).inverse_indices
        return np.bincount(places, self.counts)[places]

    def without_neighbours(self) -> Array:
        alone = self.twins == self.counts
        for digest in self.column_digests():
            ordered = np.sort(others := self.features - digest)
            if len(shared := ordered[1:][ordered[1:] == ordered[:-1]]):
                alone &= ~among(others, shared)
        return np.asarray(alone)

    def twins_agree_too_often(self) -> bool:
        """Among sets of two or three twins, against their neighbours in every column."""
        few, excesses = (self.twins > 1) & (self.twins <= 3), []
        many = self.twins > 3
        # Where large sets agree as well, the features just settle the target.
        settled = many.sum() >= _FEWEST_AS_EVIDENCE and (self.twins == self.counts)[many].all()
        if settled or few.sum() < 3 * _FEWEST_AS_EVIDENCE:
            return False
        for digest in self.column_digests():
            neighbours = self.rows_with(self.features - digest) - self.twins
            if (used := few & (neighbours > 0)).sum() < 3 * _FEWEST_AS_EVIDENCE:
                continue
            counts, agreeing = self.counts[used], self.rows_with(self.whole - digest)[used]
            gaps = (counts - 1) / (self.twins[used] - 1) - (agreeing - counts) / neighbours[used]
            excesses.append(excess := np.average(gaps, weights=counts))
            if excess < max(_LEAST_EXCESS, 3 * gaps.std() / np.sqrt(len(gaps))):
                return False
        return bool(excesses)


def find_repeats(table: Table, columns: Sequence[Column], y: Array, fingerprints: Array) -> Repeats:
    # A copy gets a new row number, or a new time of loading.
    kept = [x for x in columns if not _is_row_counter(table, x)]
    if 0 < len(kept) < len(columns):
        found = _find(table, kept, y, fingerprint_rows(table, kept, y), isolated_only=True)
        return replace(found, by_chance=0)
    return _find(table, columns, y, fingerprints, isolated_only=False)


def _is_row_counter(table: Table, column: Column) -> bool:
    written = table.profile.column(column.name)
    if not (column.type == "datetime" or (column.type == "number" and written.whole)):
        return False
    series = table.frame[written.name]
    # Two rows can be loaded in the same second.
    least = 0.95 if column.type == "datetime" else 1
    return all(x.n_unique() >= least * len(x) for x in (series.head(200), series))


def _find(
    table: Table, columns: Sequence[Column], y: Array, fingerprints: Array, isolated_only: bool
) -> Repeats:
    ordered = np.sort(fingerprints)
    if not (ordered[1:] == ordered[:-1]).any():
        return Repeats()
    rows = _DistinctRows(table, columns, y, fingerprints)
    counts, alone = rows.counts, rows.without_neighbours()
    copied = alone & (counts > 1)
    if (
        copied.sum() >= max(_FEWEST_AS_EVIDENCE, _WIDESPREAD_SHARE * alone.sum())
        or np.gcd.reduce(counts) > 1
        # Rows that are close in time agree often without being copies.
        or (not isolated_only and rows.twins_agree_too_often())
    ):
        # In a large set of twins, one more copy does not inflate the metrics.
        copied |= (counts > 1) & (rows.twins <= _MOST_TWINS)
    # A larger set would unbalance the split.
    copied &= rows.twins <= max(_MOST_TWINS, len(y) / 10)
    if len(counts) < FEWEST_ROWS_TO_SPLIT:
        copied[:] = False
    repeats, copies = int((counts - 1).sum()), int((counts - 1)[copied].sum())
    # Rows go together by their features alone. With the target, a test row's twins in training
    # would be just those with another answer, and a model would score below chance.
    twin_set = np.unique_inverse(rows.features).inverse_indices
    together = np.isin(twin_set, twin_set[copied])[rows.of_row]
    groups = np.where(together, twin_set[rows.of_row], -1 - np.arange(len(y)))
    return Repeats(groups if copies else None, copies, repeats - copies)


def find_seen(fingerprints: Array, known: Array, repeats_are_common: bool) -> Array:
    """Which rows of a table are among the sorted `known` ones.

    Where rows are often equal by chance, a match proves nothing. The table then counts as new if it
    has about as many unknown rows as a new sample would (Good-Turing). If not, each known row
    accounts for one equal row of the table, the earliest first.
    """
    seen = among(fingerprints, known)
    if not repeats_are_common:
        return seen
    cells, counts = np.unique(known, return_counts=True)
    order = np.argsort(fingerprints, kind="stable")
    ordered = fingerprints[order]
    earlier_twins = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    allowed = counts[np.searchsorted(cells, ordered).clip(max=len(cells) - 1)]
    accounted = np.zeros(len(order), bool)
    accounted[order] = seen[order] & (earlier_twins < allowed)
    expected = len(fingerprints) * (counts == 1).sum() / len(known)
    if expected >= _FEWEST_AS_EVIDENCE:
        is_new = (~seen).sum() >= min(0.8 * expected, expected - 3 * np.sqrt(expected))
    else:
        # Any large sample has every known row, but only the same rows stand together at one end.
        ends = fingerprints[: len(known)], fingerprints[-len(known) :]
        is_new = not any(np.array_equal(np.sort(end), known) for end in ends)
    return accounted & (not is_new)
