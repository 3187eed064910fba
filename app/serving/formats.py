"""Our own wire formats: a JSON, CSV or Arrow body to rows, and an answer to Arrow."""

import io
from email.message import Message
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from app.isolation.parser import require_parser, require_parser_if_large
from app.settings import Settings
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.json_size import JsonLimits, check_table_size
from models.tasks.base import SHARED_FIELDS

ARROW = "application/vnd.apache.arrow.stream"
_TABLE_TYPES = ("text/csv", "text/tab-separated-values", "application/vnd.apache.arrow")


def json_limits(settings: Settings) -> JsonLimits:
    return JsonLimits.around(settings.max_predict_rows, settings.max_columns)


def check_json(text: bytes | memoryview, settings: Settings) -> None:
    """Before rows to predict are parsed."""
    require_parser_if_large(text)
    check_table_size(text, json_limits(settings))


def read_request(
    body: bytes, content_type: str, settings: Settings, inputs: Inputs
) -> tuple[Rows, None]:
    return read_body_rows(inputs, body, content_type, settings), None


def read_body_rows(inputs: Inputs, body: bytes, content_type: str, settings: Settings) -> Rows:
    if not content_type.startswith(_TABLE_TYPES):
        check_json(body, settings)
        return inputs.read_json(body, settings.max_predict_rows)
    if content_type.startswith("text/"):
        return _read_csv(inputs, body, _charset(content_type), settings)
    return _read_arrow(inputs, body, settings)


def _read_csv(inputs: Inputs, body: bytes, charset: str | None, settings: Settings) -> Rows:
    require_parser_if_large(body)
    from app.serving import plain_tables  # Arrow and Polars are imported on first need.

    is_utf8 = charset in (None, "utf-8")
    if is_utf8 and (rows := plain_tables.read_csv(inputs, body, settings)) is not None:
        return rows
    require_parser()
    from app.serving import tables

    return tables.read_csv(inputs, body, charset, settings)


def _read_arrow(inputs: Inputs, body: bytes, settings: Settings) -> Rows:
    # Both at once: the first such request runs on a thread, and later ones may not.
    from app.serving import plain_tables, tables

    if (table := plain_tables.bounded_arrow(inputs, body, settings)) is None:
        require_parser()
        return tables.read_arrow(inputs, body, settings)
    return tables.from_arrow(inputs, table)


@lru_cache(maxsize=16)
def _charset(content_type: str) -> str | None:
    declared = Message()
    declared["content-type"] = content_type
    return declared.get_content_charset()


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
