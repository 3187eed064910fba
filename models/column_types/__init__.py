"""The column types. Each is a module here that defines `TYPE`, and a line in `NAMES`."""

from functools import cache
from importlib import import_module

from models.column_types.base import ColumnType

#: A column of text gets the first type that recognizes it, and `category` takes any.
NAMES = (
    "image",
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
