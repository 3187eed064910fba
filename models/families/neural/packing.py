"""Pack a network's arrays into the vectors that the optimizer updates."""

from itertools import accumulate
from math import prod
from typing import Any

#: XLA compiles the optimizer once for each vector, so small arrays share one. Its loop that joins
#: their gradients is slow, so a larger array has a vector of its own.
_MOST_CELLS_SHARING = 2**14


class Packing:
    def __init__(self, shapes: list[tuple[int, ...]], numpy: Any) -> None:
        """`numpy` is NumPy itself, or TensorFlow's module with the same functions."""
        self._shapes, self._numpy = shapes, numpy
        large = [k for k, shape in enumerate(shapes) if prod(shape) > _MOST_CELLS_SHARING]
        self._groups = [[k for k in range(len(shapes)) if k not in large], *([k] for k in large)]

    def pack(self, arrays: list[Any]) -> list[Any]:
        flat = [self._numpy.reshape(array, [-1]) for array in arrays]
        return [self._numpy.concatenate([flat[k] for k in group]) for group in self._groups]

    def unpack(self, vectors: list[Any]) -> list[Any]:
        pieces: dict[int, Any] = {}
        for group, vector in zip(self._groups, vectors, strict=True):
            ends = list(accumulate(prod(self._shapes[k]) for k in group))
            pieces.update(zip(group, self._numpy.split(vector, ends[:-1]), strict=True))
        return [self._numpy.reshape(pieces[k], shape) for k, shape in enumerate(self._shapes)]
