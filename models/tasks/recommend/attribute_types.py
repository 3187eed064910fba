"""The type of an attribute that no table describes, and a patch's value read by that type."""

import re
from collections import Counter
from collections.abc import Iterable
from math import isnan
from typing import Any

from models.column_types import column_type
from models.column_types.number import readings_of_shape
from models.tables import cells, dates
from models.tables.columns import CODE, Column, has_code_name
from models.tables.numbers import read_number

#: In a patch, no value whatever the table has. None gives the table's value back.
BLANK = ""
_is_code = re.compile(CODE).match


def infer_column(name: str, values: Iterable[Any]) -> Column | None:
    """From distinct JSON values. None where they say nothing."""
    number = Column(name=name, type="number")
    given = list(values)
    stripped = (x.strip() for x in given if type(x) is str)
    texts = Counter(x for x in stripped if not cells.is_missing(x, number))
    kinds = Counter(type(x) for x in given)
    numbers = kinds[int] + kinds[float]
    if not (texts or numbers or kinds[bool]):
        return None
    # Where JSON numbers outnumber the words, it is the words that are wrong.
    words = (x for x in texts if _is_code(x) or not readings_of_shape(x))
    is_numeric = all(count < numbers for count, _ in enumerate(words))
    if is_numeric and (numbers or (texts and not has_code_name(name))):
        return number
    if kinds[bool] and all(x.lower() in cells.BOOLEANS for x in texts):
        return Column(name=name, type="boolean")
    found = (x for x in ("boolean", "datetime") if texts and column_type(x).recognizes(texts))
    return Column(name=name, type=next(found, "category"))


def read_value(value: Any, column: Column | None) -> Any:
    """As a table's cell would be given out. Raises `ValueError` with a sentence."""
    if value is None:
        return None
    if column is None or not column.kind.is_numeric:
        return cells.as_text(value) or BLANK
    if column.type == "datetime":
        moment = dates.read_moment(value, column)
        if moment is None or dates.zone_of(moment) is None:
            return dates.with_zone(moment and moment.replace(tzinfo=None)) or BLANK
        return dates.with_zone(moment)
    if column.type == "boolean":
        return BLANK if isnan(truth := cells.read_boolean(value, column)) else bool(truth)
    is_text = type(value) is str and not (value.isdecimal() and not _is_code(value))
    if is_text and has_code_name(column.name):
        return value.strip()
    if isnan(number := read_number(value, column)):
        return BLANK
    if type(value) in (int, float):
        return value
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
