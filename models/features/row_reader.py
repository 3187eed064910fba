"""Read JSON rows: plain ones through a decoder built for the version, and any other as columns."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, starmap
from operator import getitem
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from models.arrays import Array
from models.errors import InputError, LimitError
from models.features.column_reader import ColumnReader
from models.features.rows import Rows
from models.parsing import decode_json, rows_decoder
from models.tables import cells

if TYPE_CHECKING:
    from models.features.inputs import Inputs

_Number = Annotated[float, msgspec.Meta(ge=-cells.LARGEST_NUMBER, le=cells.LARGEST_NUMBER)] | None
_Scalar = str | int | float | bool | None


class _Body(msgspec.Struct):
    rows: list[dict[str, Any]]


class RowReader:
    def __init__(self, inputs: Inputs, columns: ColumnReader) -> None:
        self._inputs, self._columns = inputs, columns
        self._numbers = sum(spec.type == "number" for spec in inputs.specs)
        self._times = [i for i, spec in enumerate(inputs.numeric) if spec.zones]
        self._pack = struct.Struct(f"{self._numbers}d").pack
        #: Parses bodies with exact names and JSON numbers straight into structs.
        specs = enumerate(inputs.ordered)
        types = {x.name: _Number if i < self._numbers else _Scalar for i, x in specs}
        self._plain = None if inputs.has_files else rows_decoder(types)

    def read_json(self, body: bytes, most_rows: int) -> Rows:
        """Read `{"rows": [...]}`. Anything unusual takes the longer way, which names the cause."""
        if self._plain is not None:
            with suppress(ValueError, RecursionError):
                plain = self._plain.decode(body).rows
                check_row_count(len(plain), most_rows)
                rows = self._from_plain(plain)
                if others := self._inputs.others:
                    rows.sent |= others.of_json(body)
                return rows
        records = decode_json(body, _Body).rows
        check_row_count(len(records), most_rows)
        return self.read(records)

    def read_plain_texts(self, records: list[dict[str, str | None]]) -> Rows | None:
        """Cells of CSV. None unless the names are exact, and the numbers written as in JSON."""
        if self._plain is not None:
            with suppress(ValueError, InputError):
                body = msgspec.convert({"rows": records}, self._plain.type, strict=False)
                rows = self._from_plain(body.rows)
                if others := self._inputs.others:
                    rows.sent |= others.of_records(records)
                return rows
        return None

    def _from_plain(self, rows: list[Any]) -> Rows:
        try:
            return self._columns.without_sentinels(self._from_structs(rows))
        except KeyError:
            return self._columns.read_matched(list(zip(*map(astuple, rows), strict=True)))

    def _only_numbers(self, rows: list[Any]) -> Array:
        try:
            # A third of the time that NumPy takes, but a null stops it.
            return np.frombuffer(bytearray().join(starmap(self._pack, map(astuple, rows))))
        except struct.error:
            flat = chain.from_iterable(map(astuple, rows))
            return np.fromiter(flat, float, len(rows) * self._numbers)

    def _from_structs(self, rows: list[Any]) -> Rows:
        """Raises KeyError for an unseen category."""
        numbers, width = self._numbers, len(self._inputs.numeric)
        readers = self._columns.cell_readers
        if numbers == len(readers):
            return Rows(self._only_numbers(rows).reshape(len(rows), width))
        tuples, other_numeric = list(map(astuple, rows)), readers[numbers:width]
        read: list[float] = []
        for row in tuples:
            read += row[:numbers]
            read += map(getitem, other_numeric, row[numbers:], strict=False)
        objects: list[Sequence[Any]] = [
            [reader[row[i]] for row in tuples] for i, reader in enumerate(readers[width:], width)
        ]
        found = Rows(np.array(read, float).reshape(len(rows), width), objects)
        for position in self._times:
            self._columns.check_zones(position, [row[position] for row in tuples], found)
        return found

    def read(self, records: Sequence[dict[str, Any]]) -> Rows:
        matched: dict[tuple[str, ...], list[str]] = {}
        table = []
        for number, record in enumerate(records, 1):
            if (keys := tuple(record)) not in matched:
                matched[keys] = self._inputs.match(keys, f"Row {number}")
            table.append([record[key] for key in matched[keys]])
        columns = list(zip(*table, strict=True))
        rows = self._columns.read_matched(columns or [()] * len(self._inputs.specs))
        if others := self._inputs.others:
            rows.sent |= others.of_records(records)
        return rows


def check_row_count(count: int, most: int) -> None:
    if count > most:
        raise LimitError(
            "too_many_rows",
            f"The request has {count:,} rows, and the limit is {most:,}. Send them in several.",
        )
