"""The items that one list scores one by one: all of a small catalog, and few of a large one."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.kernels.lazy import kernels

#: Up to this size a list scores every item.
SMALL_CATALOG = 20_000
#: Of a larger one it scores the most chosen, and up to as many that the user's history leads to.
_HEAD = 1_024
_NO_SLOTS = np.zeros(1, np.int32)


class SparseRows(NamedTuple):
    """A CSR matrix."""

    starts: Array
    columns: Array
    values: Array


def stable_order(numbers: Array) -> Array:
    """A stable argsort of numbers below 2³¹, by a plain sort, which is vectorized."""
    return np.sort(numbers.astype(np.int64) << 32 | np.arange(len(numbers))).astype(np.int32)


def head_of(size: int) -> int:
    return size if size <= SMALL_CATALOG else _HEAD


class Candidates:
    """Maps items to places in an array of scores.

    The first `head` items, the most chosen, keep their numbers. Up to `room` others, the `tail`,
    get the next places through a hash table.
    """

    def __init__(self, head: int, room: int) -> None:
        self.head, self.capacity = head, head + room
        self._table = np.zeros(2 << room.bit_length(), np.int32) if room else _NO_SLOTS
        self._tail = np.zeros(room + 1, np.int32) if room else _NO_SLOTS

    @classmethod
    def of_catalog(cls, size: int, more_room: int = 0) -> Candidates:
        return cls(head := head_of(size), 0 if head == size else _HEAD + more_room)

    @property
    def tail(self) -> Array:
        return self._tail[1 : self._tail[0] + 1]

    def __len__(self) -> int:
        return self.head + int(self._tail[0])

    def places(self, items: Array) -> Array:
        """-1 for an item that there is no room for."""
        found: Array = kernels.lists.place_items(items, self.head, self._table, self._tail)
        return found

    def add(
        self,
        total: Array,
        matrix: SparseRows,
        rows: Array,
        weights: Array,
        most: tuple[int, int],
        squared: bool = False,
    ) -> None:
        """Add to `total`, by place, the weighted rows. `most` limits rows, and cells in each."""
        slots = self.head, self._table, self._tail
        kernels.lists.add_rows(total, *matrix, rows, weights, *most, squared, *slots)

    @cached_property
    def items(self) -> Array:
        """By place. Ask only once all have been added."""
        return np.concatenate([np.arange(self.head, dtype=np.int32), self.tail])

    def pick(self, per_item: Array) -> Array:
        """The entries of the candidates, by place."""
        return per_item.take(self.items) if self._tail[0] else per_item[: self.head]
