"""A version's inputs: which columns it takes, and how rows in any format become arrays."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from math import nan
from operator import getitem
from types import NoneType
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from models.arrays import Array
from models.errors import CellError, InputError, LimitError, quote, quote_all
from models.features.rows import Rows
from models.features.spec import CellReader, Input
from models.parsing import decode_json
from models.tables import cells, images
from models.tables.columns import Column, Names, Profile

if TYPE_CHECKING:
    import polars as pl

_Number = Annotated[float, msgspec.Meta(ge=-cells.LARGEST_NUMBER, le=cells.LARGEST_NUMBER)] | None
_Scalar = str | int | float | bool | None


class Inputs:
    def __init__(self, specs: Sequence[Input]) -> None:
        self.specs = list(specs)
        numbers = [spec for spec in specs if spec.type == "number"]
        self.numeric = numbers + [x for x in specs if x.is_numeric and x.type != "number"]
        self.textual = [spec for spec in specs if not spec.is_numeric]
        self._readers = [CellReader(spec) for spec in self.numeric + self.textual]
        self._numbers = len(numbers)
        self._sentinels = {
            i: x for i, spec in enumerate(self.numeric) if (x := cells.missing_values(spec))
        }
        self.has_images = any(spec.type == "image" for spec in specs)
        self._decode_plain = self._plain_decoder()

    @classmethod
    def load(cls, stored: list[dict[str, Any]]) -> Inputs:
        return cls([Input(**spec) for spec in stored])

    @property
    def state(self) -> list[dict[str, Any]]:
        return [spec.model_dump() for spec in self.specs]

    def _plain_decoder(self) -> Callable[[bytes], Any] | None:
        """Parses bodies with exact names and JSON numbers straight into tuples."""
        if self.has_images:
            return None
        names = {f"f{i}": reader.spec.name for i, reader in enumerate(self._readers)}
        fields = [(key, _Number if i < self._numbers else _Scalar) for i, key in enumerate(names)]
        try:
            row = msgspec.defstruct("Row", fields, rename=names, gc=False)
        except ValueError:  # msgspec takes no quote or backslash in a name.
            return None
        rows = list[row]  # type: ignore[valid-type]
        return msgspec.json.Decoder(msgspec.defstruct("Body", [("rows", rows)])).decode

    def from_json(self, body: bytes, most_rows: int) -> Rows:
        """Read `{"rows": [...]}`. Anything unusual takes the longer way, which names the cause."""
        if self._decode_plain is not None:
            with suppress(ValueError, RecursionError):
                rows = self._decode_plain(body).rows
                check_row_count(len(rows), most_rows)
                try:
                    return self._without_sentinels(self._from_structs(rows))
                except KeyError:
                    return self._from_lists(len(rows), list(zip(*map(astuple, rows), strict=True)))
        records = decode_json(body, _Body).rows
        check_row_count(len(records), most_rows)
        return self.from_records(records)

    def _from_structs(self, rows: list[Any]) -> Rows:
        """Raises KeyError for an unseen category."""
        numbers, width = self._numbers, len(self.numeric)
        if numbers == len(self._readers):
            flat = chain.from_iterable(map(astuple, rows))
            return Rows(np.fromiter(flat, float, len(rows) * width).reshape(len(rows), width))
        tuples = list(map(astuple, rows))
        readers = self._readers[numbers:width]
        read: list[float] = []
        for row in tuples:
            read += row[:numbers]
            read += map(getitem, readers, row[numbers:], strict=False)
        texts: list[Sequence[Any]] = [
            [reader[row[i]] for row in tuples]
            for i, reader in enumerate(self._readers[width:], width)
        ]
        return Rows(np.array(read, float).reshape(len(rows), width), texts)

    def from_records(self, records: Sequence[dict[str, Any]]) -> Rows:
        keys_by_layout: dict[tuple[str, ...], list[str]] = {}
        table = []
        for number, record in enumerate(records, 1):
            if (layout := tuple(record)) not in keys_by_layout:
                keys_by_layout[layout] = self.match(layout, f"Row {number}")
            table.append([record[key] for key in keys_by_layout[layout]])

        return self._from_lists(
            len(table), list(zip(*table, strict=True)) or [()] * len(self.specs)
        )

    def from_columns(self, columns: Mapping[str, Array | list[Any]]) -> Rows:
        arrays = [columns[name] for name in self.match(columns, "The request")]
        if len(lengths := set(map(len, arrays))) > 1:
            raise InputError(
                "invalid_request", f"The columns differ in length: {quote_all(lengths)}."
            )
        return self._from_lists(len(arrays[0]), arrays)

    def _from_lists(self, count: int, columns: Sequence[Any]) -> Rows:
        def read_column(position: int, read: Callable[[object], Any]) -> Any:
            values, reader = columns[position], self._readers[position]
            if position < self._numbers and (numbers := _plain_numbers(values)) is not None:
                return numbers
            values = values.tolist() if isinstance(values, np.ndarray) else values
            if reader.spec.is_numeric:
                # Unseen, unreadable and unhashable cells take the loop below.
                with suppress(KeyError, ValueError, TypeError):
                    return list(map(reader.__getitem__, values))
            column = []
            for row, value in enumerate(values):
                try:
                    column.append(read(value))
                except ValueError as error:
                    raise CellError(reader.spec.name, row, str(error)) from error
            return column

        return self._without_sentinels(self._collect(count, read_column))

    def from_matrix(self, matrix: Array) -> Rows:
        """Its columns are in the order of `specs`."""
        plain = self._numbers == len(self.specs) and matrix.dtype != object
        if plain and (numbers := _plain_numbers(matrix)) is not None:
            return self._without_sentinels(Rows(numbers))
        return self.from_columns({x.name: own for x, own in zip(self.specs, matrix.T, strict=True)})

    def from_frame(self, frame: pl.DataFrame, profile: Profile | None = None) -> Rows:
        """Read a table. Its `profile` says how that file writes numbers and dates."""
        from models.tables import series  # Polars is imported on first need.

        names = self.match(frame.columns, "The table")
        written = {column.name: column for column in profile.columns} if profile else {}

        def read_column(position: int, read: Callable[[object], Any]) -> Any:
            column: Column = self._readers[position].spec
            cell_values, own = frame[names[position]], written.get(names[position])
            if own is not None and own.type == column.type == "image" and not own.missing:
                return cell_values.to_list()
            if own is not None:
                column = column.as_written_in(own)
            if column.type in cells.NUMERIC_READERS:
                return series.read_numeric(cell_values, column)
            kind = float if position < len(self.numeric) else object
            return series.map_distinct(cell_values, read, column, dtype=kind)

        return self._collect(len(frame), read_column)

    def _collect(
        self, count: int, read_column: Callable[[int, Callable[[object], Any]], Sequence[Any]]
    ) -> Rows:
        rows = Rows(np.empty((count, len(self.numeric)), order="F"))
        for position, reader in enumerate(self._readers):
            unseen: list[object] = []
            read: Callable[[object], Any] = partial(reader.read, unseen)
            if reader.spec.type == "image":
                read = images.ImageReader(images.PIXELS_PER_REQUEST)
            column = read_column(position, read)
            if reader.spec.is_numeric:
                rows.values[:, position] = column
            else:
                rows.texts.append(column)
            if unseen:
                rows.warnings.append(
                    f"Column {quote(reader.spec.name)}: {quote_all(dict.fromkeys(unseen))} "
                    "was unseen or rare in training, and counts as missing."
                )
        return rows

    def _without_sentinels(self, rows: Rows) -> Rows:
        for position, sentinels in self._sentinels.items():
            rows.values[np.isin(rows.values[:, position], sentinels), position] = nan
        return rows

    def match(self, given: Iterable[str], place: str) -> list[str]:
        """The given name for each input, numeric ones first."""
        exact = dict.fromkeys(given)
        taken = {spec.name for spec in self.specs}
        # A key that is exactly one input's name never stands in for another.
        loose = Names([name for name in exact if name not in taken])
        found, absent = [], []
        for spec in self.numeric + self.textual:
            candidates = filter(None, map(loose.find, (spec.name, *spec.aliases)))
            name = spec.name if spec.name in exact else next(candidates, None)
            if name is None:
                absent.append(spec.name)
            else:
                found.append(name)
        if absent:
            raise InputError(
                "missing_feature",
                f"{place} lacks {quote_all(absent, 30)}. Send null for a value that is missing.",
            )
        return found


def _plain_numbers(values: Any) -> Array | None:
    """A copy as floats, if each value is missing or a number within the limit."""
    typed = isinstance(values, np.ndarray) and values.dtype != object
    if typed or set(map(type, values)) <= {int, float, NoneType}:
        with suppress(OverflowError):
            numbers = np.array(values, float)
            return None if (np.abs(numbers) > cells.LARGEST_NUMBER).any() else numbers
    return None


class _Body(msgspec.Struct):
    rows: list[dict[str, Any]]


def check_row_count(count: int, most: int) -> None:
    if count > most:
        raise LimitError(
            "too_many_rows",
            f"The request has {count:,} rows, and the limit is {most:,}. Send them in several.",
        )
