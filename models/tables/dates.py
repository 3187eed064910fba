"""Dates and times as people write them, and the difference between an instant and a clock."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from math import nan
from typing import Any

import regex

from models.errors import quote
from models.tables import cells
from models.tables.columns import Column, Input, Zone

#: For a column that names none. Versions were trained with this one, so it must not move.
_LATEST_YEAR = 2076
_LONGEST_DATE = 60
_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart april mei juni juli augustus september oktober november december",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
)
#: A name counts from its third letter on. The one short form that two months share is left out.
_MONTHS = {"mrz": 3, "mrt": 3} | {
    name[:length]: month
    for names in _MONTH_NAMES
    for month, name in enumerate(names.split(), 1)
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}
#: The year before each era's first.
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "民國": 1911, "民国": 1911}
#: Only abbreviations with one common meaning.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "jst": 9, "kst": 9}
_ZONE_HOURS |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_MORNING, _AFTERNOON = "上午|凌晨|早上|午前|오전", "下午|晚上|午後|오후"

_NAME = r"(?P<name>\p{L}{3,10})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|º)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_ASIAN_MONTH = (
    rf"(?:(?P<era>{'|'.join(_ERAS)}) ?(?P<year>\d{{1,3}}|元)|{_YEAR}) ?[年년]"
    r" ?(?P<month>\d\d?) ?[月월]"
)
_WEEKDAY = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}|(?:diens|donners|frei|sams|sonn)tag|mittwoch"
    r"|(?:lun|mar|mercre|jeu|vendre|same)di|dimanche)\.?,? "
)
_ASIAN_WEEKDAY = (
    r" ?\(?(?:(?:星期|周|週)[一二三四五六日天]|[月火水木金土日](?:曜日?)?"
    r"|[월화수목금토일](?:요일)?)\)?"
)
_WHOLE_DAYS = (
    r"(?P<year>\d{4})(?:[-/.]|\. )(?P<month>\d\d?)(?:[-/.]|\. )(?P<day>\d\d?)\.?",
    rf"(?P<first>\d\d?)(?P<mark>[-/.]|\. )(?P<second>\d\d?)(?P=mark){_YEAR}\.?",
    rf"{_DAY}\.?(?: de |[ /-])?{_NAME},?(?: de |[ /-])?{_YEAR}(?: ?г\.)?",
    rf"{_NAME} {_DAY},? (?P<year>\d{{4}})",
    rf"{_ASIAN_MONTH}(?: ?(?P<day>\d\d?) ?[日号일])?",
)
_TIME = (
    rf"(?:t|,? +|(?<=\P{{N}}))(?:(?P<half>{_MORNING}|{_AFTERNOON}) ?)?(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:[.,]\d+)?))?"
    r"|[时時点點시](?: ?(?P<minute>\d\d?)[分분](?: ?(?P<seconds>\d\d?)[秒초])?)?)"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    rf"(?: ?(?:(?P<zone>{'|'.join(_ZONE_HOURS)})|(?P<offset>[+-]\d\d:?(?:\d\d)?)))?"
)
_CENTURY = r"(?P<year>(?:19|20)\d\d)"
#: Forms that codes have too, so that a column holds dates only if every cell does.
_CODE_LIKE = (
    rf"{_CENTURY}(?P<month>\d\d)(?:(?P<day>\d\d)"
    r"(?:[t ]?(?P<hour>\d\d)(?P<minute>\d\d)(?P<seconds>\d\d)?(?P<zone>z)?)?)?",
    rf"{_CENTURY}(?:-(?P<month>\d\d)|[/m](?P<month>\d\d?))",
    rf"(?P<month>\d\d?)[-/]{_CENTURY}",
    rf"{_NAME}[ -]{_CENTURY}|{_CENTURY}[ -]{_NAME}",
    rf"{_CENTURY}[ -]?q(?P<quarter>[1-4])|q(?P<quarter>[1-4])[ /-]?{_CENTURY}",
)
_DATE = regex.compile(
    rf"(?:{_WEEKDAY})?(?:{'|'.join(_WHOLE_DAYS)})(?:{_ASIAN_WEEKDAY})?(?:{_TIME})?"
    rf"|(?P<code_like>{'|'.join(_CODE_LIKE)})",
)
_ISO = regex.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?")


def _match(text: str) -> regex.Match[str] | None:
    if len(text) >= _LONGEST_DATE:
        return None
    # Phones and browsers put a narrow space before AM.
    match = _DATE.fullmatch(" ".join(cells.with_ascii_digits(text).lower().split()))
    return match if match and (match["name"] is None or match["name"] in _MONTHS) else None


def looks_like_date(text: str) -> bool:
    if _ISO.fullmatch(text):
        return True
    match = _match(text)
    # 1.2.10 is more often a release than a day.
    is_release = match and match["mark"] in (".", "-") and len(text) < 8
    return match is not None and not is_release and match["code_like"] is None


def is_valid_date(text: str) -> bool:
    """Also in a form that codes have, such as 2024-03 or 20240122."""
    if (match := _match(text)) is None or match["first"]:
        return False
    try:
        _moment(match, day_first=False, year_first=False, latest_year=_LATEST_YEAR)
    except ValueError:
        return False
    return True


class DateForms:
    """What a column's spellings show of the order of their numbers, and of their century."""

    def __init__(self, texts: Iterable[str]) -> None:
        #: A date that proves each order: True where the day is first.
        self.proofs: dict[bool, str] = {}
        self.short_years: set[int] = set()
        self._firsts: set[int] = set()
        for text in texts:
            if text[4:5] == "-" == text[7:8] or (match := _match(text)) is None:
                continue
            if (order := _shows_day_first(match)) is not None:
                self.proofs.setdefault(order, text)
            if len(match["year"]) == 2 and not match["era"]:
                self.short_years.add(int(match["year"]))
                if match["first"] and int(match["second"]) <= 12:
                    self._firsts.add(int(match["first"]))

    def may_have_year_first(self) -> bool:
        """As in 24/01/22, where the last number runs like a day and the first like a year."""
        years, firsts = self.short_years, self._firsts
        if not firsts or max(firsts) > 31:
            return bool(firsts)
        like_days = (
            len(years) >= max(5, 2 * len(firsts) + 1) and 1 <= min(years) <= max(years) <= 31
        )
        like_years = 1 < max(firsts) <= date.today().year % 100 + 1
        are_close = max(firsts) - min(firsts) < 2 * len(firsts)
        return like_days and like_years and are_close and False not in self.proofs


def _shows_day_first(match: regex.Match[str]) -> bool | None:
    if match["first"] is None:
        return None
    if int(match["second"]) > 12:
        return False
    return True if int(match["first"]) > 12 or match["mark"][0] == "." else None


def read_moment(value: object, column: Column) -> datetime | None:
    """With the zone that the cell has, if any."""
    if isinstance(value, datetime):
        return value
    if (text := cells.read_text(value, column)) is None:
        return None
    with suppress(ValueError):
        if _ISO.fullmatch(text):
            return datetime.fromisoformat(text)
    refusal = ValueError(f"{quote(text)} is not a date. Write it like 2024-12-31.")
    if (match := _match(text)) is None:
        raise refusal
    year_first = bool(column.year_first and match["first"] and len(match["year"]) == 2)
    if (day_first := _shows_day_first(match)) is None:
        day_first = column.day_first
    doubtful = match["first"] and int(match["first"]) != int(match["second"])
    if doubtful and day_first is None and not year_first:
        raise cells.AmbiguousError(
            f"{quote(text)} can have the day or the month first. Write it like 2024-12-31."
        )
    try:
        return _moment(match, bool(day_first), year_first, column.latest_year or _LATEST_YEAR)
    except ValueError, OverflowError:
        raise refusal from None


def _moment(
    match: regex.Match[str], day_first: bool, year_first: bool, latest_year: int
) -> datetime:
    parts = match.groupdict()
    year, month, day = parts["year"], parts["month"], parts["day"]
    if year_first:
        year, month, day = parts["first"].zfill(2), parts["second"], year
    elif parts["first"]:
        day, month = (parts["first"], parts["second"])[:: 1 if day_first else -1]
    elif parts["name"]:
        month = _MONTHS[parts["name"]]
    elif parts["quarter"]:
        month = 3 * int(parts["quarter"]) - 2
    if parts["era"]:
        year = _ERAS[parts["era"]] + int(year.replace("元", "1"))
    elif len(year) == 2:
        year = latest_year - (latest_year - int(year)) % 100
    start = date(int(year), int(month), int(day or 1))
    if parts["hour"] is None:
        return datetime(start.year, start.month, start.day)

    hour, minute = int(parts["hour"]), int(parts["minute"] or 0)
    if half := parts["half"]:
        is_afternoon = half == "p" or half in _AFTERNOON
        if hour > 12 and not is_afternoon:
            raise ValueError
        hour = hour % 12 + 12 * is_afternoon if hour <= 12 else hour
    seconds, _, fraction = (parts["seconds"] or "0").replace(",", ".").partition(".")
    if (hour, minute, int(seconds)) == (24, 0, 0):
        start, hour = start + timedelta(days=1), 0
    clock = time(hour, minute, int(seconds), int(fraction.ljust(6, "0")[:6]))
    zone = None
    if parts["zone"]:
        zone = timezone(timedelta(hours=_ZONE_HOURS[parts["zone"]]))
    elif offset := (parts["offset"] or "").replace(":", ""):
        size = timedelta(hours=int(offset[1:3]), minutes=int(offset[3:] or 0))
        zone = timezone(-size if offset[0] == "-" else size)
    return datetime.combine(start, clock, zone)


def reads_local_clock(column: Column) -> bool:
    """A version's features follow the clock as written. Rows are ordered by their instants."""
    return isinstance(column, Input) and column.local_clock


def read_datetime(value: object, column: Column) -> float:
    """Seconds since 1970. A time without a zone counts as UTC."""
    if (moment := read_moment(value, column)) is None:
        return nan
    if moment.tzinfo is None or reads_local_clock(column):
        moment = moment.replace(tzinfo=UTC)
    return moment.timestamp()


def zone_of(moment: datetime | None) -> Zone | None:
    """None for a plain date, which programs also write as midnight in UTC."""
    if moment is None:
        return None
    if moment.utcoffset():
        return "offset"
    return None if moment.time() == time() else "utc" if moment.tzinfo else "none"


def zones_among(values: Any, column: Column) -> list[Zone]:
    """Judged on thirty evenly spaced cells of a series or a sequence."""
    found = set()
    for value in values[:: len(values) // 30 + 1]:
        with suppress(ValueError):
            found.add(zone_of(read_moment(value, column)))
    return sorted(x for x in found if x)


def describe_zones(zones: Iterable[Zone]) -> str:
    words = {"none": "without a zone", "utc": "in UTC", "offset": "with an offset from UTC"}
    return " and ".join(words[zone] for zone in zones)


def with_zone(moment: datetime | None) -> str | None:
    """A row that is sent back to predict must keep its clock."""
    return None if moment is None else moment.isoformat().removesuffix("T00:00:00")


def iso_time(seconds: float) -> str:
    earliest, latest = -62_135_596_800, 253_402_300_799
    moment = datetime(1970, 1, 1) + timedelta(seconds=min(max(seconds, earliest), latest))
    return moment.isoformat().removesuffix("T00:00:00")
