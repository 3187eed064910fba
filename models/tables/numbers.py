"""Numbers as people write them: with separators, signs, brackets, currencies and any digits."""

import re
from contextlib import suppress
from math import inf, nan

from models.errors import quote
from models.tables import cells
from models.tables.columns import Column, fold

#: In characters.
LONGEST_NUMBER = 400
INFINITY = re.compile(r"(?i)([+−-])?(?:inf|infinity|∞)")

_UNIT = (
    r"([$¢£¤¥\u058f\u060b৳฿៛\u20a0-\u20c0\ufdfc￠￡￥￦%元円원圓]|(?:US|R|A|AU|C|CA|HK|NT|NZ|S|MX)\$|[美日欧港]元|zł|Kč"
    r"|Ft|บาท|(?:kr|Rs|руб|грн)\.?|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|KRW|CAD|AUD|BRL|PLN"
    r"|SEK|NOK|DKK|RUB)"
)
_POWERS = {"万": 4, "萬": 4, "만": 4, "亿": 8, "億": 8, "억": 8}
_NUMBER = re.compile(
    rf"(\()?([+−▲△-])?(?:{_UNIT}\s?)?([+−-])?([0-9.,][0-9.,'’\s]*?)"
    rf"(?:([eE][+-]?[0-9]+)|([{''.join(_POWERS)}]))?(?:\s?{_UNIT})?(?(1)\)|(-)?)"
)
_SEPARATORS = re.compile(r"\D")
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(?:(?:,\d\d)*(?:[,'’\s]\d{3})+))(?:\.(\d*))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[.'’\s]\d{3})+)(?:,(\d+))?"),
}

#: For each decimal mark under which a text is a number: its value, and whether it is grouped.
Readings = dict[str, tuple[float, bool]]


def _match(text: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(cells.with_ascii_digits(text)) if len(text) <= LONGEST_NUMBER else None


def number_readings(text: str) -> Readings:
    if not (match := _match(text)):
        return {}
    bracket, outer_sign, _, inner_sign, digits, exponent, power, _, last_sign = match.groups()
    signs = [sign for sign in (bracket, outer_sign, inner_sign, last_sign) if sign]
    if len(signs) > 1:
        return {}
    sign = "-" if signs and signs != ["+"] else ""
    exponent = f"e{_POWERS[power]}" if power else exponent or ""
    readings = {}
    for mark, pattern in _DIGITS.items():
        if (parts := pattern.fullmatch(digits)) and (parts[1] or parts[2]):
            whole = _SEPARATORS.sub("", parts[1])
            readings[mark] = (float(f"{sign}{whole}.{parts[2] or 0}{exponent}"), whole != parts[1])
    return readings


def unit_of(text: str) -> str | None:
    """The currency or percent sign that reading drops."""
    return (match[3] or match[8]) if (match := _match(text)) else None


def read_number(value: object, column: Column) -> float:
    if not isinstance(value, int | float):
        text = cells.read_text(value, column)
        if text is None:
            return nan
        value = _choose_reading(text, column)
    if abs(value) > cells.LARGEST_NUMBER:
        if _is_declared_missing(value, column):
            return nan
        raise ValueError(f"numbers must be finite and within ±{cells.LARGEST_NUMBER:g}.")
    return float(value)


def _is_declared_missing(value: float, column: Column) -> bool:
    """`missing=inf` covers both signs and every spelling."""
    for word in column.missing_words:
        with suppress(ValueError):
            declared = _choose_reading(word, column)
            if declared == value or abs(declared) == abs(value) == inf:
                return True
    return False


def _choose_reading(text: str, column: Column) -> float:
    readings = number_readings(text)
    values = {value for value, _ in readings.values()}
    if not values and fold(text) in ("true", "false"):
        # As JSON's own true and false count.
        return cells.BOOLEANS[fold(text)]
    if not values and INFINITY.fullmatch(text):
        return inf
    if not values:
        raise ValueError(f"{quote(text)} is not a number.")
    if len(values) == 1:
        return values.pop()
    if not readings["."][1]:
        return readings["," if column.decimal == "," and column.grouped else "."][0]
    if column.decimal == "," or (column.decimal == "." and column.grouped):
        return readings[column.decimal][0]
    raise cells.AmbiguousError(
        f"{quote(text)} can be {readings[','][0]:g} or {readings['.'][0]:g}."
    )
