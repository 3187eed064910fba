"""Rows of one shape, kept in a scratch file so that memory holds only a batch."""

from collections.abc import Iterable
from typing import IO

import numpy as np

from models.arrays import Array


class DiskArray:
    def __init__(self, file: IO[bytes], rows: Iterable[Array]) -> None:
        self._file = file
        for row in rows:
            file.write(row.tobytes())
        self._like = row

    def take(self, positions: Array) -> Array:
        size, pieces = self._like.nbytes, []
        for position in positions.tolist():
            self._file.seek(position * size)
            pieces.append(self._file.read(size))
        return np.frombuffer(b"".join(pieces), self._like.dtype).reshape(-1, *self._like.shape)
