"""Tell copied records from different cases that happen to have equal values.

Where rows are equal by chance, others differ from them in just one column. So a repeated row
without such a neighbour is taken for a copy.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from models.arrays import Array
from models.tables.columns import Column
from models.tables.table import Table
from models.tasks.fingerprints import among, cell_values
from models.training.split import digest_columns

#: If this share of the rows without neighbours repeats, rows with neighbours were copied too.
_WIDESPREAD_SHARE = 0.1
_FEWEST_AS_EVIDENCE = 10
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


def find_repeats(table: Table, columns: Sequence[Column], y: Array, fingerprints: Array) -> Repeats:
    ordered = np.sort(fingerprints)
    if not (ordered[1:] == ordered[:-1]).any():
        return Repeats()
    _, first, cell_of, counts = np.unique_all(fingerprints)
    distinct = table.take(first_rows := np.sort(first))
    places = np.searchsorted(first_rows, first)

    def digests() -> Iterator[Array]:
        """Of each column's cells. They are made twice, so that memory holds one column."""
        for number, column in enumerate(columns, 1):
            salt = np.full(len(first), number, np.uint64)
            yield digest_columns([cell_values(distinct, column)[places], salt, salt], len(first))

    features = sum(digests(), np.zeros(len(first), np.uint64))
    whole = features + digest_columns([*np.atleast_2d(y[first].T), 0 * features], len(first))
    alone = ~_is_repeated(features)
    # With one column, every row would be the neighbour of every other.
    for digest in digests() if len(columns) > 1 else ():
        alone &= ~_is_repeated(whole - digest)
    copied = alone & (counts > 1)
    multiplied = len(counts) >= 3 * _FEWEST_AS_EVIDENCE and np.gcd.reduce(counts) > 1
    if multiplied or copied.sum() >= max(_FEWEST_AS_EVIDENCE, _WIDESPREAD_SHARE * alone.sum()):
        copied = counts > 1
    # Rows go together by their features alone. With the target, a test row's twins in training
    # would be just those with another answer, and a model would score below chance.
    _, _, twins_of, _ = np.unique_all(features)
    twins = np.bincount(twins_of, counts)
    # A large set of twins would unbalance the split, and one copy more in it flatters nothing.
    copied &= twins[twins_of] <= max(_FEWEST_AS_EVIDENCE, len(y) / 50)
    repeats, copies = int((counts - 1).sum()), int((counts - 1)[copied].sum())
    together = np.isin(twins_of, twins_of[copied])[cell_of]
    groups = np.where(together, twins_of[cell_of], -1 - np.arange(len(y)))
    return Repeats(groups if copies else None, copies, repeats - copies)


def _is_repeated(values: Array) -> Array:
    ordered = np.sort(values)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return among(values, repeated) if len(repeated) else np.zeros(len(values), bool)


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
        is_new = accounted.sum() < len(known)
    return accounted & (not is_new)
