"""The array types that the learning code passes around, and helpers for them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
#: A dense array, or a SciPy CSR array where most cells are zero.
type Matrix = Any
#: The row, the column and the value of each cell of a matrix that need not be zero.
type SparseCells = tuple[Array, Array, Array]
#: Nested dicts and lists whose leaves are JSON values or arrays.
type State = dict[str, Any]

#: What fits a core's own cache, and the cache that cores share.
_CELLS_IN_A_PIECE, _CELLS_IN_CACHE = 2**15, 2**21


def row_by_row(matrix: Array, rows: Array) -> Array:
    """`rows @ matrix.T`, but adding up a row alike whatever batch it is in."""
    rows = np.ascontiguousarray(rows)
    if matrix.size <= _CELLS_IN_CACHE:
        return np.asarray(np.matvec(matrix, rows))
    # A piece that stays in the cache for all rows is read from memory only once.
    step = max(4, _CELLS_IN_A_PIECE // matrix.shape[1] // 4 * 4)
    return np.hstack([np.matvec(matrix[i : i + step], rows) for i in range(0, len(matrix), step)])


def join_cells(parts: list[SparseCells]) -> SparseCells:
    """With positions of 32 bits, which SciPy and the kernels take."""
    rows, columns, values = (
        x[0] if len(x) == 1 else np.concatenate(x) for x in zip(*parts, strict=True)
    )
    return rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False), values


def sample_rows(rows: Array, most: int, seed: int) -> Array:
    """All of `rows`, or a sorted random sample where there are more than `most`."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))
