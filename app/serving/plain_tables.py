"""CSV and Arrow bodies that cannot expand, which an API process reads itself.

One whose numbers are numbers and whose other cells are plain goes straight to the inputs. For any
other, these functions give None, and `tables.py` reads it as an upload is read.
"""

import csv
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.ipc

from app.datasets.expansion import has_known_size, text_bytes
from app.isolation.parser import SMALL_BYTES
from app.serving.arrow_stream import is_simple_stream
from app.settings import Settings
from models.errors import InputError
from models.features.inputs import Inputs
from models.features.row_reader import check_row_count
from models.features.rows import Rows

_NUMBERS = {pa.float64(), pa.float32(), pa.int64(), pa.int32()}
_PLAIN = _NUMBERS | {pa.string(), pa.large_string(), pa.string_view(), pa.bool_()}
_ALLOWED = {"number": _NUMBERS, "datetime": set()}
_ONE_THREAD = pyarrow.csv.ReadOptions(use_threads=False)
#: Python reads so many cells in the time that Arrow takes to start.
_FEW_CELLS = 1_000


def used_columns(inputs: Inputs, names: list[str]) -> list[str]:
    """One for each input, numeric ones first, and then any that the prediction log keeps."""
    matched = inputs.match(names, "The table")
    return matched + (inputs.others.beside(matched, names) if inputs.others else [])


def bounded_arrow(inputs: Inputs, body: bytes, settings: Settings) -> Any | None:
    """A table as `used_columns` orders it."""
    with suppress(pa.ArrowException, OSError, UnicodeError):
        if not is_simple_stream(body):
            return None
        reader = pyarrow.ipc.open_stream(body)
        if not _are_plain_names(names := reader.schema.names, settings):
            return None
        table = reader.read_all().select(used_columns(inputs, names))
        check_row_count(len(table), settings.max_predict_rows)
        kinds = table.schema.types
        if len(table) and all(map(has_known_size, set(kinds))):
            table.validate()
            texts = (table.column(i).chunks for i, x in enumerate(kinds) if x not in _NUMBERS)
            if sum(map(text_bytes, chain.from_iterable(texts))) <= SMALL_BYTES:
                table.validate(full=True)
                return table
    return None


def header_with_inputs(inputs: Inputs, line: bytes) -> list[str] | None:
    """The names in a first line, if it lists the inputs between commas."""
    with suppress(csv.Error):
        header = next(csv.reader([line.decode(errors="replace")]))
        if inputs.names.issubset(header):
            return header
    return None


def read_csv(inputs: Inputs, body: bytes, settings: Settings) -> Rows | None:
    specs, lines = inputs.ordered, body.rstrip().count(b"\n")
    odd_quotes = b'"' in body and (body.count(b'"') % 2 or b', "' in body)
    if odd_quotes or not 0 < lines <= settings.max_predict_rows or b"\0" in body:
        return None
    header = header_with_inputs(inputs, body[: body.index(b"\n")]) or []
    if inputs.has_conventions or len(header) < 2 or not _are_plain_names(header, settings):
        return None
    is_short = lines * len(header) <= _FEW_CELLS
    if is_short and (rows := _read_few_rows(inputs, header, body, lines)) is not None:
        return rows
    types = {x.name: pa.float64() if x.type == "number" else pa.string() for x in specs}
    others = inputs.others.beside(list(types), header) if inputs.others else []
    types |= dict.fromkeys(others, pa.string())
    options = pyarrow.csv.ConvertOptions(
        column_types=types, include_columns=list(types), null_values=["", "NA"]
    )
    with suppress(InputError, UnicodeError, pa.ArrowException):
        if not body.isascii():
            body.decode()  # Any other encoding is detected from all columns.
        table = pyarrow.csv.read_csv(pa.BufferReader(body), _ONE_THREAD, None, options)
        # With fewer rows than lines, a quote may have swallowed some.
        rows = from_table(inputs, table.drop_columns(others)) if len(table) == lines else None
        if rows is not None and inputs.others:
            rows.sent |= inputs.others.of_columns(table.select(others).to_pydict(), lines)
        return rows
    return None


def _read_few_rows(inputs: Inputs, header: list[str], body: bytes, lines: int) -> Rows | None:
    with suppress(csv.Error, ValueError):
        table = csv.reader(body.rstrip().decode().split("\n")[1:], strict=True)
        records = [dict(zip(header, [x or None for x in row], strict=True)) for row in table]
        return inputs.read_plain_texts(records) if len(records) == lines else None
    return None


def _are_plain_names(names: list[str], settings: Settings) -> bool:
    stripped = list(map(str.strip, names))
    return len(set(stripped)) == len(names) <= settings.max_columns and stripped == names


def from_table(inputs: Inputs, table: Any) -> Rows | None:
    """`table` has a column for each input, numeric ones first."""
    specs = inputs.ordered
    typed = zip(specs, table.schema.types, strict=True)
    if not len(table) or not all(kind in _ALLOWED.get(x.type, _PLAIN) for x, kind in typed):
        return None
    has_key = inputs.others and inputs.others.among(table.column_names)
    if all(spec.type == "number" for spec in specs) and not has_key:
        (batch,) = table.combine_chunks().to_batches()
        return inputs.read_columns(batch.to_tensor(null_to_nan=True).to_numpy())
    named = zip(specs, table.columns, strict=True)
    return inputs.read_columns(
        {spec.name: x.to_numpy() if spec.type == "number" else x.to_pylist() for spec, x in named}
    )
