"""Names for the array types that the learning code passes around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: A dense array, or a SciPy CSR array where most cells are zero.
Matrix: TypeAlias = Any
#: Nested dicts and lists whose leaves are JSON values or arrays.
State: TypeAlias = dict[str, Any]
