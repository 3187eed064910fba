"""Rows from a CSV or Arrow body that is not plain, read as an upload is."""

import io
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

import polars as pl
import pyarrow as pa

from app.datasets.columnar import open_arrow, simple_frame
from app.datasets.delimited import read_delimited
from app.datasets.formats import in_utf8
from app.datasets.options import ReadOptions
from app.serving import plain_tables
from app.serving.formats import json_limits
from app.settings import Settings
from models.errors import CellError, InputError
from models.features.inputs import Inputs
from models.features.row_reader import check_row_count
from models.features.rows import Rows
from models.tables.columns import ColumnProfile, Profile, TypeOptions
from models.tables.infer import infer_columns

_COUNTED_BYTES = 2**21


def read_arrow(inputs: Inputs, body: bytes, settings: Settings) -> Rows:
    limit = settings.max_body_size, "MAX_BODY_SIZE"
    names, tables = open_arrow(io.BytesIO(body), settings.max_columns, limit)
    used = plain_tables.used_columns(inputs, names)
    if not (parts := _within_limit(tables, settings)):
        return inputs.read_rows([])
    return from_arrow(inputs, pa.concat_tables(parts).select(used))


def from_arrow(inputs: Inputs, table: Any) -> Rows:
    """`table` is ordered by `used_columns`."""
    others = table.column_names[len(inputs.specs) :]
    own = table.drop_columns(others) if others else table
    if (rows := plain_tables.from_table(inputs, own)) is None:
        rows = _from_frame(inputs, simple_frame(own))
    if inputs.others:
        for name in others:
            # A column of structs, say, is no reason to refuse a prediction.
            with suppress(InputError):
                column = simple_frame(table.select([name])).to_dict()
                rows.sent |= inputs.others.of_columns(column, len(rows))
    return rows


def read_csv(inputs: Inputs, body: bytes, charset: str | None, settings: Settings) -> Rows:
    """A CSV request has a header, and gets an answer for every row."""
    file = in_utf8(body, charset)
    _count_rows(file, settings)
    options = ReadOptions(header=True, header_rows=1, skip_footer=0)
    # A header that lists the inputs between commas settles the layout.
    if header := plain_tables.header_with_inputs(inputs, file.readline()):
        layout = {"delimiter": "," if len(header) > 1 else "none", "quotes": True, "skip_rows": 0}
        options = options.model_copy(update=layout)
    file.seek(0)
    source = read_delimited(file, options, settings.max_columns)
    inputs.match(source.names, "The table")
    if not (parts := _within_limit(source.parts, settings)):
        return inputs.read_rows([])
    try:
        return _from_frame(inputs, pl.concat(parts))
    except CellError as error:
        raise error.at(source.locate(error.row)) from None


def _count_rows(file: IO[bytes], settings: Settings) -> None:
    """Short rows would make a first part of millions. Line ends in quotes do not count."""
    outside_quotes = b"x".join(file.read(_COUNTED_BYTES).split(b'"')[::2])
    file.seek(0)
    limits = json_limits(settings)
    if sum(1 for line in outside_quotes.splitlines() if line.strip(b",;\t ")) > limits.entries:
        raise limits.too_many_rows()


def _within_limit(parts: Iterable[Any], settings: Settings) -> list[Any]:
    kept = []
    for part in parts:
        kept.append(part)
        check_row_count(sum(map(len, kept)), settings.max_predict_rows)
    return kept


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
