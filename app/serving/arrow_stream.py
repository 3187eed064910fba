"""Whether Arrow can open an IPC stream in about the memory that the stream takes.

It has no limit of its own. It unpacks compressed buffers, copies a dictionary for each addition to
it, and copies a name for each field that points to it. So the messages are looked at first, by the
tables of the format's Message.fbs and Schema.fbs.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, chain

_MOST_MESSAGES, _MOST_METADATA_BYTES = 200, 2**21
#: What each table of a schema counts as, beside its text.
_TABLE_BYTES = 200
_V5, _SCHEMA, _DICTIONARY, _BATCH = 4, 1, 2, 3
_TIMESTAMP, _UNION = 10, 14


class _Table:
    """A FlatBuffers table. Its fields go by their position in the declaration."""

    def __init__(self, data: bytes, pointer: int) -> None:
        self._data = data
        self._start = self._follow(pointer)
        self._offsets = self._start - self._read("<i", self._start)

    def _read(self, form: str, position: int) -> int:
        if position < 0:
            raise struct.error
        return int(struct.unpack_from(form, self._data, position)[0])

    def _follow(self, pointer: int) -> int:
        return pointer + self._read("<I", pointer)

    def place(self, field: int) -> int:
        """0 for an absent field."""
        entry = 4 + 2 * field
        offset = entry < self._read("<H", self._offsets) and self._read("<H", self._offsets + entry)
        return offset and self._start + offset

    def number(self, field: int, form: str = "<B") -> int:
        return (place := self.place(field)) and self._read(form, place)

    def length(self, field: int) -> int:
        """Of a string or a vector."""
        return (place := self.place(field)) and self._read("<I", self._follow(place))

    def table(self, field: int) -> _Table:
        return _Table(self._data, self.place(field) or -1)

    def tables(self, field: int) -> Iterator[_Table]:
        for index in range(1, self.length(field) + 1):
            yield _Table(self._data, self._follow(self.place(field)) + 4 * index)


def is_simple_stream(body: bytes) -> bool:
    position = total = 0
    with suppress(struct.error):
        for _ in range(_MOST_MESSAGES):
            if position == len(body):
                return True
            marker, length = struct.unpack_from("<iI", body, position)
            if marker != -1 or (total := total + length) > _MOST_METADATA_BYTES:
                return False
            if not length:
                return True
            metadata = body[position + 8 : position + 8 + length]
            if not _is_simple_message(metadata):
                return False
            position += 8 + length + _Table(metadata, 0).number(3, "<Q")
    return False


def _is_simple_message(metadata: bytes) -> bool:
    message = _Table(metadata, 0)
    version, kind, custom_metadata = message.number(0, "<h"), message.number(1), message.length(4)
    if version != _V5 or custom_metadata or kind not in (_SCHEMA, _DICTIONARY, _BATCH):
        return False
    if kind == _SCHEMA:
        return _is_small_schema(metadata)
    batch = message.table(2)
    if kind == _DICTIONARY:
        is_delta, batch = batch.number(2), batch.table(1)
        if is_delta:
            return False
    compression = batch.place(3)
    return not compression


@lru_cache(maxsize=16)
def _is_small_schema(metadata: bytes) -> bool:
    schema = _Table(metadata, 0).table(2)
    is_big_endian = schema.number(0, "<h")
    totals = accumulate(_TABLE_BYTES + size for size in _text_sizes(schema))
    return not is_big_endian and all(total <= _MOST_METADATA_BYTES for total in totals)


def _text_sizes(schema: _Table) -> Iterator[int]:
    yield from (pair.length(0) + pair.length(1) for pair in schema.tables(2))
    fields = [schema.tables(1)]
    for field in chain.from_iterable(fields):
        # These two types have a zone, or a list of codes.
        of_type = field.table(3).length(1) if field.number(2) in (_TIMESTAMP, _UNION) else 0
        yield field.length(0) + of_type
        yield from (pair.length(0) + pair.length(1) for pair in field.tables(6))
        fields.append(field.tables(5))
