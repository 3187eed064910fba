"""Read JSON rows: plain ones through a decoder built for the version, and any other as columns."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from operator import getitem
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from models.errors import LimitError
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
        self._decode_plain = None if inputs.has_files else self._plain_decoder()

    def _plain_decoder(self) -> Callable[[bytes], Any] | None:
        """Parses bodies with exact names and JSON numbers straight into tuples."""
        specs = enumerate(self._inputs.ordered)
        return rows_decoder({x.name: _Number if i < self._numbers else _Scalar for i, x in specs})

    def read_json(self, body: bytes, most_rows: int) -> Rows:
        """Read `{"rows": [...]}`. Anything unusual takes the longer way, which names the cause."""
        if self._decode_plain is not None:
            with suppress(ValueError, RecursionError):
                plain = self._decode_plain(body).rows
                check_row_count(len(plain), most_rows)
                try:
                    rows = self._columns.without_sentinels(self._from_structs(plain))
                except KeyError:
                    rows = self._columns.read_matched(list(zip(*map(astuple, plain), strict=True)))
                if others := self._inputs.others:
                    rows.sent |= others.of_json(body)
                return rows
        records = decode_json(body, _Body).rows
        check_row_count(len(records), most_rows)
        return self.read(records)

    def _from_structs(self, rows: list[Any]) -> Rows:
        """Raises KeyError for an unseen category."""
        numbers, width = self._numbers, len(self._inputs.numeric)
        readers = self._columns.cell_readers
        if numbers == len(readers):
            flat = chain.from_iterable(map(astuple, rows))
            return Rows(np.fromiter(flat, float, len(rows) * width).reshape(len(rows), width))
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
