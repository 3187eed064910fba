"""Our own wire formats: a JSON, CSV or Arrow body to rows, and an answer to Arrow."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from app.settings import Settings
from models.errors import CellError
from models.features.inputs import Inputs, Rows, check_row_count
from models.tables.columns import ColumnProfile, Profile, TypeOptions
from models.tasks.base import SHARED_FIELDS

if TYPE_CHECKING:
    import polars as pl

ARROW = "application/vnd.apache.arrow.stream"
_TABLE_TYPES = ("text/csv", "text/tab-separated-values", "application/vnd.apache.arrow")


def read_rows(inputs: Inputs, body: bytes, content_type: str, settings: Settings) -> Rows:
    if not content_type.startswith(_TABLE_TYPES):
        return inputs.from_json(body, settings.max_predict_rows)
    return _read_table(inputs, body, content_type, settings)


def _read_table(inputs: Inputs, body: bytes, content_type: str, settings: Settings) -> Rows:
    # Polars and Arrow are imported on first need.
    import polars as pl

    from app.datasets.columnar import read_arrow
    from app.datasets.formats import read_csv_body

    if content_type.startswith("text/"):
        wanted = {spec.name for spec in inputs.specs}
        source = read_csv_body(body, content_type, wanted, settings.max_columns)
    else:
        source = read_arrow(io.BytesIO(body), settings.max_columns, settings.max_body_size)
    names = inputs.match(source.names, "The table")
    parts = []
    for part in source.parts:
        parts.append(part)
        check_row_count(sum(map(len, parts)), settings.max_predict_rows)
    if not parts:
        return inputs.from_records([])
    frame = pl.concat(parts)
    try:
        return inputs.from_frame(frame, _conventions(inputs, names, frame))
    except CellError as error:
        raise error.at(source.locate(error.row)) from None


def _conventions(inputs: Inputs, names: list[str], frame: "pl.DataFrame") -> Profile | None:
    """How this body writes numbers and dates, which may differ from the training file."""
    import polars as pl

    from models.tables.infer import infer_columns

    own = [(x, frame[name]) for name, x in zip(names, inputs.numeric, strict=False)]
    own = [
        (x, texts)
        for x, texts in own
        if x.type in ("number", "datetime") and texts.dtype.to_python() is str
    ]
    doubtful = any(x.decimal == "," for x, _ in own)
    for kind, mark in (("number", ","), ("datetime", r"^\s*\d\d?[-/.]")):
        if columns_of_kind := [texts for x, texts in own if x.type == kind]:
            doubtful = doubtful or pl.concat(columns_of_kind).str.contains(mark).any()
    if not doubtful:
        return None
    types = {texts.name: x.type for x, texts in own}
    columns = infer_columns(frame[list(types)], TypeOptions(types=types))
    return Profile(rows=len(frame), columns=[ColumnProfile(**dict(x)) for x in columns])


def to_arrow(answer: dict[str, Any]) -> bytes:
    """A column for each field that has an entry per row. The others are JSON in the metadata."""
    import pyarrow as pa

    columns = {}
    for name in [name for name in answer if name not in SHARED_FIELDS]:
        if isinstance(values := answer[name], np.ndarray) and values.ndim == 2:
            flat = pa.array(values.ravel(), from_pandas=True)  # NaN is null, as in JSON.
            columns[name] = pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
        else:
            columns[name] = pa.array(values)
    rest = {name: orjson.dumps(value) for name, value in answer.items() if name not in columns}
    table, sink = pa.table(columns, metadata=rest), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()
