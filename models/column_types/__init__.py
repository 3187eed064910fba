"""The column types. Each is a module here that defines `TYPE`, and a line in `NAMES`."""

from collections import Counter
from functools import cache
from importlib import import_module

from models.column_types.base import ColumnType
from models.tables.files import as_base64

#: A column of text gets the first type that recognizes it, and `category` takes any.
NAMES = (
    "audio",
    "image",
    "font",
    "boolean",
    "number",
    "datetime",
    "text",
    "category",
)


@cache
def column_type(name: str) -> ColumnType:
    found: ColumnType = import_module(f"{__name__}.{name}").TYPE
    return found


def file_type(cell: bytes) -> str | None:
    """The type that recognizes these bytes as one of its files."""
    start = Counter([as_base64(cell[:300])])
    files = (x for x in NAMES if column_type(x).cell is bytes)
    return next((x for x in files if column_type(x).recognizes(start)), None)
