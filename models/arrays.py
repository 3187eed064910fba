"""The array types that the learning code passes around."""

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


def join_cells(parts: list[SparseCells]) -> SparseCells:
    """With positions of 32 bits, which SciPy and the kernels take."""
    rows, columns, values = (
        x[0] if len(x) == 1 else np.concatenate(x) for x in zip(*parts, strict=True)
    )
    return rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False), values
