"""The meaning of one cell. Every format, at upload and at predict time, ends up here.

Readers return NaN or None for a missing value, and raise ValueError with a sentence otherwise.
Those of `numbers` and `dates` build on these.
"""

import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from math import isnan, nan
from typing import Any

from models.errors import CellError, quote
from models.tables.columns import Column, as_seen, fold

#: Squares and sums of such numbers still fit a float.
LARGEST_NUMBER = 1e100
MISSING_IN_CATEGORIES = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "\\n"})
#: "None" and a dash are ordinary categories, but cannot be a number, a date or a boolean.
MISSING = MISSING_IN_CATEGORIES.union(
    ("none", "nil", "nat", "n.a.", "missing", "-", "--", ".", "–", "—", "―"),
    # A spreadsheet's errors, which are missing in a workbook too.
    ("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#spill!", "#calc!"),
    ("#nv", "#wert!", "#zahl!", "#valeur!", "#¡div/0!", "#¡valor!", "#n/d", "#n/b"),
)
_LONGEST_MISSING = max(map(len, MISSING))

TAG_SEPARATOR = "|"
#: The words for yes, and those for no. A column is a boolean if it keeps to one such pair.
TRUTH_WORDS = [
    (yes.split(), no.split())
    for yes, no in (
        ("true t", "false f"),
        ("yes y", "no n"),
        ("ja", "nein nee nej nei"),
        ("wahr", "falsch"),
        ("oui", "non"),
        ("vrai", "faux"),
        ("sí sì", "no"),
        ("verdadero verdadeiro vero", "falso"),
        ("sim", "não"),
        ("tak", "nie"),
        ("evet", "hayır"),
        ("да", "нет"),
        ("истина", "ложь"),
        ("是", "否"),
        ("真", "假"),
        ("有", "无 無"),
        ("はい", "いいえ"),
        ("あり 有り", "なし 無し"),
        ("예 네", "아니오 아니요"),
        ("हाँ हां", "नहीं"),
        ("نعم", "لا"),
        ("ใช่", "ไม่ใช่"),
    )
]
BOOLEANS = {x: 1.0 for yes, _ in TRUTH_WORDS for x in yes}
BOOLEANS |= {x: 0.0 for _, no in TRUTH_WORDS for x in no}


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
    if len(text) > _LONGEST_MISSING:
        return text in column.missing_words
    usual = MISSING if column.kind.is_numeric else MISSING_IN_CATEGORIES
    return fold(text) in usual or text in column.missing_words


def read_text(value: object, column: Column) -> str | None:
    text = as_text(join_tags(value))
    return None if text is None or is_missing(text, column) else text


def with_ascii_digits(text: str) -> str:
    """Any script's digits, and full-width signs. Unlike NFKC it does not make 102 of 10²."""
    return text if text.isascii() else as_seen(text).translate(_ascii_forms())


@cache
def _ascii_forms() -> dict[int, str]:
    forms = {ord(a): b for a, b in zip("٫٬٪", ".'%", strict=True)}
    digits = (x for x in map(chr, range(0x80, 0x10000)) if x.isdecimal())
    return forms | {ord(x): str(unicodedata.decimal(x)) for x in digits}


def read_boolean(value: object, column: Column) -> float:
    text = read_text(value, column)
    if text is None:
        return nan
    if text in ("0", "1", "0.0", "1.0"):
        return float(text)
    if (truth := BOOLEANS.get(text.lower())) is None:
        raise ValueError(f"{quote(text)} is not true, false, yes, no, 1 or 0.")
    return truth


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
