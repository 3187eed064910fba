"""Rows from a CSV or Arrow body.

A body whose numbers are numbers and whose other cells are plain goes straight to the inputs. Any
other is read as an upload is, which costs most of a millisecond before the first row.
"""

import csv
import io
from collections.abc import Iterable
from contextlib import suppress
from email.message import Message
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.csv

from app.datasets.columnar import open_arrow, simple_frame
from app.datasets.delimited import read_delimited
from app.datasets.formats import in_utf8
from app.datasets.options import ReadOptions
from app.datasets.source import checked_names
from app.settings import Settings
from models.errors import CellError, InputError
from models.features.inputs import Inputs
from models.features.row_reader import check_row_count
from models.features.rows import Rows
from models.tables.columns import ColumnProfile, Profile, TypeOptions
from models.tables.infer import infer_columns

_NUMBERS = {pa.float64(), pa.float32(), pa.int64(), pa.int32()}
_PLAIN = _NUMBERS | {pa.string(), pa.large_string(), pa.string_view(), pa.bool_()}
_ONE_THREAD = pyarrow.csv.ReadOptions(use_threads=False)


def read_arrow(inputs: Inputs, body: bytes, settings: Settings) -> Rows:
    names, tables = open_arrow(io.BytesIO(body), settings.max_columns, settings.max_body_size)
    used = inputs.match(names, "The table")
    if not (parts := _within_limit(tables, settings)):
        return inputs.read_rows([])
    table = pa.concat_tables(parts).select(used)
    rows = _from_plain(inputs, table)
    return _from_frame(inputs, simple_frame(table)) if rows is None else rows


def read_csv(inputs: Inputs, body: bytes, content_type: str, settings: Settings) -> Rows:
    """A CSV request has a header, and gets an answer for every row."""
    declared = Message()
    declared["content-type"] = content_type
    file = in_utf8(body, declared.get_content_charset())
    options = ReadOptions(header=True, header_rows=1, skip_footer=0)
    # A header that lists the inputs between commas settles the layout.
    with suppress(csv.Error, InputError, pa.ArrowInvalid):
        header = next(csv.reader([file.readline().decode(errors="replace")]))
        if {spec.name for spec in inputs.specs}.issubset(header):
            delimiter = "," if len(header) > 1 else "none"
            options = options.model_copy(
                update={"delimiter": delimiter, "quotes": True, "skip_rows": 0}
            )
            checked_names(header, settings.max_columns)
            file.seek(0)
            if (
                len(header) > 1
                and (rows := _from_plain_csv(inputs, file.read(), settings)) is not None
            ):
                return rows
    file.seek(0)
    source = read_delimited(file, options, settings.max_columns)
    inputs.match(source.names, "The table")
    if not (parts := _within_limit(source.parts, settings)):
        return inputs.read_rows([])
    try:
        return _from_frame(inputs, pl.concat(parts))
    except CellError as error:
        raise error.at(source.locate(error.row)) from None


def _within_limit(parts: Iterable[Any], settings: Settings) -> list[Any]:
    kept = []
    for part in parts:
        kept.append(part)
        check_row_count(sum(map(len, kept)), settings.max_predict_rows)
    return kept


def _from_plain_csv(inputs: Inputs, body: bytes, settings: Settings) -> Rows | None:
    lines, specs = body.rstrip().count(b"\n"), inputs.ordered
    odd_quotes = b'"' in body and (body.count(b'"') % 2 or b', "' in body)
    if odd_quotes or lines > settings.max_predict_rows or any(x.decimal == "," for x in specs):
        return None
    types = {x.name: pa.float64() if x.type == "number" else pa.string() for x in specs}
    options = pyarrow.csv.ConvertOptions(
        column_types=types, include_columns=list(types), null_values=["", "NA"]
    )
    table = pyarrow.csv.read_csv(pa.BufferReader(body), _ONE_THREAD, None, options)
    # With fewer rows than lines, a quote may have swallowed some.
    return _from_plain(inputs, table) if 0 < len(table) == lines else None


def _from_plain(inputs: Inputs, table: Any) -> Rows | None:
    """`table` has a column for each input, numeric ones first."""
    specs, kinds = inputs.ordered, table.schema.types
    allowed = {"number": _NUMBERS, "datetime": set()}
    plain = (kind in allowed.get(x.type, _PLAIN) for x, kind in zip(specs, kinds, strict=True))
    if not len(table) or not all(plain):
        return None
    if all(spec.type == "number" for spec in specs):
        (batch,) = table.combine_chunks().to_batches()
        return inputs.read_columns(batch.to_tensor(null_to_nan=True).to_numpy())
    named = zip(specs, table.columns, strict=True)
    return inputs.read_columns(
        {spec.name: x.to_numpy() if spec.type == "number" else x.to_pylist() for spec, x in named}
    )


def _from_frame(inputs: Inputs, frame: pl.DataFrame) -> Rows:
    return inputs.read_columns(frame, _conventions(inputs, frame))


def _conventions(inputs: Inputs, frame: pl.DataFrame) -> Profile | None:
    """How this body writes numbers and dates, which may differ from the training file."""
    names = inputs.match(frame.columns, "The table")
    spelled = {
        name: spec
        for name, spec in zip(names, inputs.numeric, strict=False)
        if spec.type in ("number", "datetime") and frame[name].dtype == pl.String
    }
    doubtful = any(spec.decimal == "," for spec in spelled.values())
    for kind, mark in (("number", ","), ("datetime", r"^\s*\d\d?[-/.]")):
        if texts := [frame[name] for name, spec in spelled.items() if spec.type == kind]:
            doubtful = doubtful or pl.concat(texts).str.contains(mark).any()
    if not doubtful:
        return None
    types = {name: spec.type for name, spec in spelled.items()}
    columns = infer_columns(frame[list(types)], TypeOptions(types=types))
    return Profile(rows=len(frame), columns=[ColumnProfile(**dict(x)) for x in columns])
