"""Names for the array types that the learning code passes around."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
#: A dense array, or a SciPy CSR array where most cells are zero.
type Matrix = Any
#: The row, the column and the value of each cell of a matrix that need not be zero.
type SparseCells = tuple[Array, Array, Array]
#: Nested dicts and lists whose leaves are JSON values or arrays.
type State = dict[str, Any]
