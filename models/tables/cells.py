"""The meaning of one cell. Every format, at upload and at predict time, ends up here.

Readers return NaN or None for a missing value, and raise ValueError with a sentence otherwise.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from math import isnan, nan
from typing import Any

from dateutil import parser as date_parser

from models.errors import CellError, quote
from models.tables.columns import Column, fold

#: Squares and sums of such numbers still fit a float.
LARGEST_NUMBER = 1e100
#: In characters.
LONGEST_NUMBER = 400
MISSING_IN_CATEGORIES = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "\\n"})
#: "None" and a dash are ordinary categories, but cannot be a number, a date or a boolean.
MISSING = MISSING_IN_CATEGORIES.union(
    ("none", "nil", "nat", "n.a.", "missing", "-", "--", ".", "–", "—")
)

TAG_SEPARATOR = "|"
BOOLEANS = dict.fromkeys(("true", "yes", "y", "t"), 1.0)
BOOLEANS |= dict.fromkeys(("false", "no", "n", "f"), 0.0)

_UNIT = r"(?:[$€£¥₹₩₽%]|US\$|R\$|USD|EUR|GBP|CHF)"
_NUMBER = re.compile(
    rf"(\()?([+−-])?(?:{_UNIT}\s?)?([+−-])?([\d.,][\d.,'’\s]*?)([eE][+-]?\d+)?(?:\s?{_UNIT})?"
    r"(?(1)\)|(-)?)"
)
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(?:(?:,\d\d)*(?:[,'’\s]\d{3})+))(?:\.(\d*))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[.'’\s]\d{3})+)(?:,(\d+))?"),
}
_NOT_DIGIT = re.compile(r"\D")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    r"(?:[a-z]{3,9},? )?(?:\d{4}[-/.]\d\d?[-/.]\d\d?"
    r"|(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?:\d{4}|\d\d)"
    rf"|{_DAY}\.?[ /-]?{_MONTH},?[ /-]?(?:\d{{4}}|\d\d)|{_MONTH} {_DAY},? \d{{4}})"
    r"(?:(?:t|,? +)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
    r"(?: ?(?:z|utc|gmt|[+-]\d\d:?(?:\d\d)?))?)?",
    re.IGNORECASE,
)


class AmbiguousError(ValueError):
    """The cell has two readings, and its column does not say which is meant."""


def as_text(value: object) -> str | None:
    """The spelling of an id, code or label: 42, 42.0 and "42" are all "42"."""
    if isinstance(value, str):
        return value.strip() or None
    if value is None:
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return None if isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, list | dict):
        raise ValueError("a list or an object is not a value. Send a string or a number.")
    return str(value)


def join_tags(value: object) -> object:
    """A list becomes the text that a table would hold for it, and anything else stays."""
    return TAG_SEPARATOR.join(filter(None, map(as_text, value))) if type(value) is list else value


def is_missing(text: str, column: Column) -> bool:
    usual = MISSING if column.kind.is_numeric else MISSING_IN_CATEGORIES
    return fold(text) in usual or text in column.missing_words


def read_text(value: object, column: Column) -> str | None:
    text = as_text(join_tags(value))
    return None if text is None or is_missing(text, column) else text


#: For each decimal mark under which a text is a number: its value, and whether it is grouped.
Readings = dict[str, tuple[float, bool]]


def number_readings(text: str) -> Readings:
    if len(text) > LONGEST_NUMBER or not (match := _NUMBER.fullmatch(text)):
        return {}
    bracket, outer_sign, inner_sign, digits, exponent, trailing_sign = match.groups()
    signs = [sign for sign in (bracket, outer_sign, inner_sign, trailing_sign) if sign]
    if len(signs) > 1:
        return {}
    sign = "-" if signs and signs != ["+"] else ""
    readings = {}
    for mark, pattern in _DIGITS.items():
        if (parts := pattern.fullmatch(digits)) and (parts[1] or parts[2]):
            whole = _NOT_DIGIT.sub("", parts[1])
            value = float(f"{sign}{whole}.{parts[2] or 0}{exponent or ''}")
            readings[mark] = (value, whole != parts[1])
    return readings


def read_number(value: object, column: Column) -> float:
    if not isinstance(value, int | float):
        text = read_text(value, column)
        if text is None:
            return nan
        value = _choose_reading(text, column)
    if abs(value) > LARGEST_NUMBER:
        raise ValueError(f"numbers must be finite and within ±{LARGEST_NUMBER:g}.")
    return float(value)


def _choose_reading(text: str, column: Column) -> float:
    readings = number_readings(text)
    values = {value for value, _ in readings.values()}
    if not values and fold(text) in ("true", "false"):
        # As JSON's own true and false count.
        return BOOLEANS[fold(text)]
    if not values:
        raise ValueError(f"{quote(text)} is not a number.")
    if len(values) == 1:
        return values.pop()
    if "." in text:
        return readings["," if column.decimal == "," and column.grouped else "."][0]
    if column.decimal == "," or (column.decimal == "." and column.grouped):
        return readings[column.decimal][0]
    raise AmbiguousError(f"{quote(text)} can be {readings[','][0]:g} or {readings['.'][0]:g}.")


def read_boolean(value: object, column: Column) -> float:
    text = read_text(value, column)
    if text is None:
        return nan
    if text in ("0", "1", "0.0", "1.0"):
        return float(text)
    if (truth := BOOLEANS.get(text.lower())) is None:
        raise ValueError(f"{quote(text)} is not true, false, yes, no, 1 or 0.")
    return truth


def looks_like_date(text: str) -> bool:
    match = _DATE.fullmatch(text) if len(text) < 60 else None
    # 1.2.10 is more often a release than a day.
    return match is not None and not (match["mark"] in (".", "-") and len(text) < 8)


def shows_day_first(text: str) -> bool | None:
    """The order that a date such as 25/12/2024 proves, if it proves one."""
    match = _DATE.fullmatch(text)
    if match is None or match["first"] is None:
        return None
    if int(match["second"]) > 12:
        return False
    return True if int(match["first"]) > 12 or match["mark"] == "." else None


def read_datetime(value: object, column: Column) -> float:
    """Seconds since 1970. A time without a zone counts as UTC."""
    if not isinstance(value, datetime):
        text = read_text(value, column)
        if text is None:
            return nan
        value = _parse_date(text, column)
    return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()


def _parse_date(text: str, column: Column) -> datetime:
    refusal = ValueError(f"{quote(text)} is not a date. Write it like 2024-12-31.")
    match = _DATE.fullmatch(text) if len(text) < 60 else None
    if match is None:
        raise refusal
    day_first = shows_day_first(text)
    if day_first is None:
        day_first = column.day_first
    if day_first is None and match["first"] and int(match["first"]) != int(match["second"]):
        raise AmbiguousError(
            f"{quote(text)} can have the day or the month first. Write it like 2024-12-31."
        )
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        try:
            return date_parser.parse(text, dayfirst=bool(day_first and match["first"]))
        except ValueError, OverflowError:
            raise refusal from None


def iso_time(seconds: float) -> str:
    earliest, latest = -62_135_596_800, 253_402_300_799
    moment = datetime(1970, 1, 1) + timedelta(seconds=min(max(seconds, earliest), latest))
    return moment.isoformat().removesuffix("T00:00:00")


def read_each(values: Iterable[object], read: Callable[[Any], Any], name: str) -> list[Any]:
    """The cells of the column `name`, with a fault's row in its error."""
    found: list[Any] = []
    try:
        # It keeps what was read before a fault, which so gives the row.
        found.extend(map(read, values))
    except ValueError as error:
        raise CellError(name, len(found), str(error)) from error
    return found


def missing_values(column: Column) -> list[float]:
    """The numbers or dates that the column's `missing_words` spell, such as -999."""
    found = []
    for word in column.missing_words if column.type in ("number", "datetime") else ():
        with suppress(ValueError):
            plain = column.model_copy(update={"missing_words": []})
            found.append(column.kind.read(word, plain))
    return found
