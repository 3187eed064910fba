"""The size of Arrow text once it is decoded, to refuse decompression bombs.

A dictionary or a view can repeat one long value in every row, at a few bytes each.
"""

from typing import Any

import numpy as np
import pyarrow as pa

_VIEWS = (pa.string_view(), pa.binary_view())
_WITH_OFFSETS = {
    pa.string(): "<i4",
    pa.binary(): "<i4",
    pa.large_string(): "<i8",
    pa.large_binary(): "<i8",
}


def has_known_size(kind: Any) -> bool:
    """Whether its values are of a fixed, small size, or text that `text_bytes` counts."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_primitive(kind) or kind in _VIEWS or kind in _WITH_OFFSETS)


def text_bytes(array: Any) -> int:
    """The array has passed `validate()`, which checks the sizes of its buffers."""
    if not pa.types.is_dictionary(array.type):
        return int(_lengths(array).sum(dtype=np.int64))
    if not len(lengths := _lengths(array.dictionary)):
        return 0
    codes = array.indices.drop_null().to_numpy().astype(np.int64)
    return int(max(x.sum(dtype=np.int64) for x in (lengths, lengths.take(codes, mode="clip"))))


def _lengths(array: Any) -> Any:
    """Of each value. Empty for an array that holds no text."""
    kind, start, count = array.type, array.offset, len(array)
    if count and kind in _VIEWS:
        # A view has 16 bytes, and begins with the length.
        return np.frombuffer(array.buffers()[1], "<u4", 4 * count, 16 * start)[::4]
    if count and kind in _WITH_OFFSETS:
        offsets = np.frombuffer(array.buffers()[1], _WITH_OFFSETS[kind], start + count + 1)
        return np.diff(offsets[start:])
    return np.empty(0, np.int64)
