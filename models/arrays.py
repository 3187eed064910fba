"""Names for the array types that the learning code passes around."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
#: A dense array, or a SciPy CSR array where most cells are zero.
type Matrix = Any
#: Nested dicts and lists whose leaves are JSON values or arrays.
type State = dict[str, Any]
