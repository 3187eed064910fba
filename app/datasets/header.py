"""Tell a header from the titles above it and from the data below."""

import re
from collections.abc import Iterable
from itertools import pairwise

from app.datasets.body import SAMPLED_ROWS, RowStats, TextRow, count_filled, is_typed, kind_of
from models.tables.numbers import number_readings

_UNIT = re.compile(
    r"[(\[].*[)\]]|[^\d<>]{0,6}[/%°$€£¥²³][^<>]{0,6}|[kMGcdmµμn]?(?:[gmlLsVAWJNK]|Wh|Hz|Pa|mol|bar)"
    r"|[CFht]|min|sec|ms|lbs?|oz|ft|mi|mph|kph|rpm|pp[mb]|dB|psi|pcs|mmHg|deg|kcal|EUR|USD|GBP|CHF"
    r"|(?i:year|month|day|hour|minute|second|met(?:re|er)|degree|unit|count|percent)s?"
)
#: A survey's question, or the JSON that describes it.
_DESCRIPTION = re.compile(r"(\S+\s+){2}\S.*|.*[?？]|\{.*\}", re.DOTALL)
#: A line under the header, or the unit of what has none.
_RULE = re.compile(r":?[-=–][-=+:|]*+")


def find_first_row(rows: list[TextRow], places: list[int], body: RowStats) -> int:
    """The position of the header, or without one of the first row of data."""
    data = next((i for i, row in enumerate(rows) if body.is_data(row)), len(rows) - 1)
    wide = [i for i in range(data + 1) if body.is_wide(rows[i])]
    if not wide or len(rows) < 2:
        return 0
    naming = [i for i in wide if i < data and body.words_and_values(rows[i])[0]]
    # A preamble may be as wide as the table. Then it has gaps, comments, or a blank line below.
    if full := [i for i in naming if body.is_full(rows[i]) or len(rows[i]) != body.width]:
        full = [i for i in full if not rows[i][0].startswith("# ")] or full[-1:]
        steps = [0, *(b - a for a, b in pairwise(places[: data + 1]))]
        apart = [i for i in full if i > 1 and steps[i] > 1 == steps[i - 1] == steps[i + 1]]
        apart = [i for i in apart if not _repeats_a_word(rows[i], rows[:i], body)]
        return apart[-1] if apart else next((i for i in full if body.is_full(rows[i])), full[-1])
    if naming:
        return naming[-1]
    # With nothing to prove a header, a thin row is a title only if it cannot be one or data.
    top = next((i for i in wide if len(rows[i]) == body.width), wide[0])
    # A short line right above the data is a header that does not fit, which is then refused.
    is_adjacent = top == 1 == places[1] - places[0] and len(rows[0]) < body.width
    is_one_word = len(rows[0]) == 1 and body.width == 2 and " " not in rows[0][0]
    is_title = rows[0][0].startswith("#") or (
        len(rows[0]) == 1 and " " in rows[0][0] and body.width > 3
    )
    if is_adjacent and not is_title and (body.is_data(rows[1]) or is_one_word):
        return 0
    while top and _may_be_in_table(rows[top - 1], body) and places[top] == places[top - 1] + 1:
        top -= 1
    return top


def _repeats_a_word(row: TextRow, above: list[TextRow], body: RowStats) -> bool:
    """As a row of data does that has "absent" for its number."""
    return any(x[i : i + 1] == [row[i]] for i in body.words_and_values(row)[0] for x in above)


def _may_be_in_table(row: TextRow, body: RowStats) -> bool:
    if len(row) != body.width:
        return len(row) > 1 and body.is_wide(row) and not row[0].endswith(":")
    return any(body.words_and_values(row)) or (count_filled(row) > 1 and not row[0].endswith(":"))


def is_header(first: TextRow, body: RowStats, only_if_proven: bool) -> bool:
    # A word among numbers that recurs below is a level, as K is among school grades.
    words = [i for i in body.words_and_values(first)[0] if first[i] not in body.column(i, first)]
    if words or (body.rows and len(first) != body.width):
        return True
    if only_if_proven or body.rows.count(first) > max(2, len(body.rows) / 4):
        return False
    texts = {
        i: body.column(i, first) for i in range(len(first)) if i not in body.kinds and first[i]
    }
    levels = {i: x for i, x in texts.items() if 2 * len(set(x)) <= len(x)}
    recurring = sum(first[i] in values for i, values in levels.items())
    if recurring and 2 * recurring >= len(levels):
        return any(_is_unlike(first[i], x) for i, x in texts.items() if i not in levels)
    if not body.rows:
        return not any(map(is_typed, first)) or _are_labels(first, body)
    return not body.words_and_values(first)[1] or _are_labels(first, body)


def _is_unlike(cell: str, values: list[str]) -> bool:
    """As "message" is above sentences, or "name" above Ann and Bob."""
    is_prose = 2 * sum(len(x.split()) > 2 for x in values) > len(values)
    is_name = cell.isalpha() and (cell.islower() or is_prose)
    return is_name and not any(x.isalpha() and (x.islower() or is_prose) for x in values)


def _are_years(numbers: Iterable[float]) -> bool:
    return all(x.is_integer() and 1800 < x < 2200 for x in numbers)


def _numbers(row: TextRow) -> dict[int, float]:
    readings = enumerate(map(number_readings, row))
    return {i: next(iter(x.values()))[0] for i, x in readings if x}


def _is_ordered(numbers: dict[int, float]) -> bool:
    steps = {(a < b) - (a > b) for a, b in pairwise(numbers.values())}
    return steps in ({1}, {-1})


def _are_labels(row: TextRow, body: RowStats) -> bool:
    """Whether a row's numbers name their columns, as years, wavelengths or 0, 1, 2 do."""
    numbers, below = _numbers(row), [_numbers(x) for x in body.rows[:SAMPLED_ROWS]]
    if (
        not numbers
        or any(kind_of(x) == "date" for x in row)
        or len(numbers) > 1 > _is_ordered(numbers)
    ):
        return False

    values, others = list(numbers.values()), {i: [x[i] for x in below if i in x] for i in numbers}
    others_ordered = 2 * sum(map(_is_ordered, below)) > len(below)
    if _are_years(values):
        alike = [_are_years([x]) for column in others.values() for x in column]
        return 2 * sum(alike) < len(alike) or (len(values) > 1 and not others_ordered)

    def is_foreign(position: int) -> bool:
        number, column = numbers[position], others[position]
        low, high = min(column, default=number), max(column, default=number)
        room = max(high - low, 0.3 * abs(high)) * (1 + 10 / (len(column) or 1))
        return not low - room <= number <= high + room

    foreign = sum(map(is_foreign, numbers))
    fractions = [not x.is_integer() for column in others.values() for x in column]
    only_whole = len(fractions) > 3 and all(fractions) and all(x.is_integer() for x in values)
    steps = {round(b - a, 9) for a, b in pairwise(values)}
    if values == [0, 1]:
        return len(below) > 1 and not {0, 1} & {x for column in others.values() for x in column}
    if len(values) > 2 and steps == {1} and values[0] in (0, 1):
        return numbers not in below and (values[0] == 0 or not others_ordered or foreign > 0)
    if len(values) > 2 and not others_ordered:
        is_even = len(steps) == 1 and (len(values) > 4 or foreign > 0)
        return is_even or 3 * foreign >= 2 * len(values) or only_whole
    return len(values) > 1 and only_whole


def is_further_header(row: TextRow, body: RowStats, follows_one: bool) -> bool:
    """Units, questions or codes, and not a row of data that has words for its numbers."""
    if body.width > 1 and all(_RULE.fullmatch(x) for x in row if x):
        return True
    places, values = body.words_and_values(row)
    if values > 1 and not places:
        numbers = [x for other in body.rows[1:SAMPLED_ROWS] for x in _numbers(other).values()]
        are_years = _are_years(_numbers(row).values()) and set(body.kinds.values()) == {"number"}
        return are_years and len(numbers) > 3 and not any(1500 < x < 2500 for x in numbers)
    if len(places) <= 2 * values or any(row[i] in body.column(i, row) for i in places):
        return False
    words = [row[i] for i in places]
    if any(x[0] in "<>≤≥" for x in words):
        return False
    others = [x for i, x in enumerate(row) if i not in places and kind_of(x) != "missing"]
    described = sum(bool(_UNIT.fullmatch(x) or _DESCRIPTION.fullmatch(x)) for x in words)
    are_many = len(words) > 3 and len(set(words)) > 1
    return follows_one or not others or are_many or 2 * described > len(words)
