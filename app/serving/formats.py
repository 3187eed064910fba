"""Our own wire formats: a JSON, CSV or Arrow body to rows, and an answer to Arrow."""

import io
from typing import Any

import numpy as np
import orjson

from app.settings import Settings
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.tasks.base import SHARED_FIELDS

ARROW = "application/vnd.apache.arrow.stream"
_TABLE_TYPES = ("text/csv", "text/tab-separated-values", "application/vnd.apache.arrow")


def read_body_rows(inputs: Inputs, body: bytes, content_type: str, settings: Settings) -> Rows:
    if not content_type.startswith(_TABLE_TYPES):
        return inputs.read_json(body, settings.max_predict_rows)
    from app.serving import tables  # Polars and Arrow are imported on first need.

    if content_type.startswith("text/"):
        return tables.read_csv(inputs, body, content_type, settings)
    return tables.read_arrow(inputs, body, settings)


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
