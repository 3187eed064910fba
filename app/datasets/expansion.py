"""What Arrow data takes once it is unpacked and its text is spelled out.

A dictionary or a view can name one long value in every row, at a few bytes each.
"""

import struct
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.ipc

_MOST_MESSAGES = 200
_BATCHES = ("record batch", "dictionary")
#: The numbers of fields in Message, DictionaryBatch and RecordBatch.
_HEADER, _DATA, _COMPRESSION = 2, 1, 3
_VIEWS = (pa.string_view(), pa.binary_view())
_WITH_OFFSETS = {
    pa.string(): "<i4",
    pa.binary(): "<i4",
    pa.large_string(): "<i8",
    pa.large_binary(): "<i8",
}


def is_simple_stream(body: bytes) -> bool:
    """Uncompressed, and of few messages. Arrow would unpack any without a bound."""
    messages = list(islice(pyarrow.ipc.MessageReader.open_stream(body), _MOST_MESSAGES))
    return len(messages) < _MOST_MESSAGES and not any(map(_is_compressed, messages[1:]))


def _is_compressed(message: Any) -> bool:
    """By the FlatBuffers tables of the format's Message.fbs, which Arrow has verified."""
    data = message.metadata

    def read(form: str, position: int) -> int:
        return int(struct.unpack_from(form, data, position)[0])

    def table_in(table: int, field: int) -> int:
        """0 for an absent one."""
        if not table:
            return 0
        offsets, entry = table - read("<i", table), 4 + 2 * field
        offset = entry < read("<H", offsets) and read("<H", offsets + entry)
        return offset and table + offset + read("<I", table + offset)

    # Before version 5, compression could also be named among the custom metadata.
    if message.metadata_version != pa.MetadataVersion.V5 or message.type not in _BATCHES:
        return True
    batch = table_in(read("<I", 0), _HEADER)
    if message.type == "dictionary":
        batch = table_in(batch, _DATA)
    return not batch or bool(table_in(batch, _COMPRESSION))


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
