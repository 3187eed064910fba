"""Rows as they are after reading, and before any family encodes them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from models.arrays import Array

_CELLS_IN_A_BLOCK, _FEWEST_ROWS_IN_A_BLOCK = 2**18, 64


@dataclass(slots=True)
class Rows:
    #: One column per `Inputs.numeric`. Categories are codes, dates seconds, and missing is NaN.
    values: Array
    #: One sequence per `Inputs.textual`.
    texts: list[Sequence[Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> "Rows":
        """Some rows, by increasing position."""
        if len(rows) == len(self):
            return self
        return Rows(self.values[rows], [[column[i] for i in rows] for column in self.texts])

    def block(self, start: int, stop: int) -> "Rows":
        texts = [column[start:stop] for column in self.texts]
        return Rows(self.values[start:stop], texts, self.warnings)

    def blocks(self, width: int) -> Iterator["Rows"]:
        """Of a size that stays in the processor's cache when a row takes `width` numbers."""
        step = max(_FEWEST_ROWS_IN_A_BLOCK, _CELLS_IN_A_BLOCK // width)
        return (self.block(i, i + step) for i in range(0, len(self), step))

    def apply(self, work: Callable[["Rows"], Array], width: int) -> Array:
        """The rows of `work`'s results, a block at a time, which bounds the memory it takes."""
        if len(self.values) * width <= _CELLS_IN_A_BLOCK or not len(self):
            return work(self)
        results, done = map(work, self.blocks(width)), 0
        first = next(results)
        whole = np.empty((len(self), first.shape[1]), first.dtype)
        for result in chain([first], results):
            whole[done : (done := done + len(result))] = result
        return whole
