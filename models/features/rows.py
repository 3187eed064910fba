"""The arrays that both readers give, and that encoders take."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise, starmap
from typing import Any

import numpy as np

from models.arrays import Array
from models.tables.columns import Input

#: A block fits the processor's cache. Wide rows may overrun that, so that a call is worth its cost.
_CELLS_IN_A_BLOCK, _WORTHWHILE_ROWS, _MOST_CELLS = 2**18, 128, 2**21
_LETTERS_IN_A_BLOCK = 2**22


#: For each input, by cell.
type PreparedCells = dict[object, dict[object, Any]]


def with_missing_first(codes: Array) -> Array:
    """Category codes as positions from 1, with 0 for a missing value."""
    return np.asarray(np.fmax(codes, -1).astype(int) + 1)


@dataclass(slots=True)
class Rows:
    #: Shaped (rows, `Inputs.numeric`). Categories are codes, dates seconds, and missing is NaN.
    values: Array
    #: One sequence of cells per `Inputs.non_numeric`: strings, or the bytes of files.
    objects: list[Sequence[Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: In a training job: what `prepared` has worked out, for all folds, trials and the refit.
    cache: PreparedCells | None = None
    #: For the prediction log, as they were sent: other fields, and inputs with unseen categories.
    sent: dict[str, list[str | None]] = field(default_factory=dict)
    #: Work that several members of a blend share, by what identifies it.
    encoded: dict[object, Any] = field(default_factory=dict, init=False, compare=False)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def in_training(self) -> bool:
        return self.cache is not None

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        """Their cells alone, one part after the other."""
        columns = zip(*(part.objects for part in parts), strict=True)
        return cls(np.concatenate([x.values for x in parts]), [[*chain(*x)] for x in columns])

    def prepared(self, position: int, spec: Input, prepare: Callable[[Input, Any], Any]) -> Any:
        """An encoder's `prepare` of the input at a position of `Inputs.ordered`."""
        if position < (width := self.values.shape[1]):
            return prepare(spec, self.values[:, position])
        cells = self.objects[position - width]
        if self.cache is None:
            if (position, prepare) not in self.encoded:
                self.encoded[position, prepare] = prepare(spec, cells)
            return self.encoded[position, prepare]
        known = self.cache.setdefault((spec.name, prepare, spec.separator, spec.tokenizer), {})
        if new := [cell for cell in dict.fromkeys(cells) if cell not in known]:
            known.update(zip(new, prepare(spec, new), strict=True))
        return [known[cell] for cell in cells]

    def take(self, rows: Array) -> Rows:
        """Some rows, by increasing position."""
        if len(rows) == len(self):
            return self
        objects: list[Sequence[Any]] = [[column[i] for i in rows] for column in self.objects]
        return Rows(self.values[rows], objects, cache=self.cache)

    def block(self, start: int, stop: int) -> Rows:
        objects = [column[start:stop] for column in self.objects]
        return Rows(self.values[start:stop], objects, self.warnings, self.cache)

    def blocks(self, width: int) -> Iterator[Rows]:
        """For work in which a row takes `width` numbers."""
        step = max(1, _CELLS_IN_A_BLOCK // width, min(_WORTHWHILE_ROWS, _MOST_CELLS // width))
        starts = set(range(0, len(self), step))
        if self._has_long_texts():
            lengths = np.sum([[len(cell or "") for cell in x] for x in self.objects], axis=0)
            starts.update(
                (np.flatnonzero(np.diff(lengths.cumsum() // _LETTERS_IN_A_BLOCK)) + 1).tolist()
            )
        return starmap(self.block, pairwise([*sorted(starts), len(self)]))

    def _has_long_texts(self) -> bool:
        """A text's words take thirty times its size. A job keeps them all anyway."""
        return (
            bool(self.objects)
            and not self.in_training
            and sum(map(len, filter(None, chain(*self.objects)))) > _LETTERS_IN_A_BLOCK
        )

    def apply(self, work: Callable[[Rows], Array], width: int) -> Array:
        """The rows of `work`'s results, a block at a time, which bounds the memory it takes."""
        if len(self.values) * width <= _CELLS_IN_A_BLOCK and not self._has_long_texts():
            return work(self)
        results, done = map(work, self.blocks(width)), 0
        first = next(results)
        whole = np.empty((len(self), first.shape[1]), first.dtype)
        for result in chain([first], results):
            whole[done : (done := done + len(result))] = result
        return whole
