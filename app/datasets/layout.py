"""Find the table in a grid of text: the rows above it, its header, and the rows below it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from app.datasets.options import ReadOptions
from app.datasets.source import as_entries, checked_names, unreadable
from models.column_types.number import readings_of_shape
from models.errors import InputError, option, quote
from models.tables import cells, dates
from models.tables.columns import fold
from models.tables.numbers import number_readings

#: The rows that are looked at, at each end.
HEAD_ROWS, TAIL_ROWS = 200, 120
_SAMPLED_ROWS, _MOST_HEADER_ROWS = 20, 5
_UNIT = re.compile(r"[(\[].*[)\]]|.{0,4}[/%°$€£¥²³].{0,4}|[kcmµμn]?[gml]|[a-z]{1,2}|years?|days?")
#: A line under the header, or the unit of what has none.
_RULE = re.compile(r":?[-=–][-=+:|]*+")
_DIGIT = re.compile(r"\d")
_NOTE = re.compile(r"^[*#(`※©注]|[:：](\s|$)|(\S+\s+){3}\S")
TextRow = list[str]


@dataclass
class TableLayout:
    names: list[str]
    has_header: bool
    #: Positions in the head: of the first row of data, and of the rows above it that name nothing.
    start: int
    titles: list[int]
    further_headers: list[int]
    #: The header's rows, which files that were joined repeat.
    headers: list[TextRow]
    body: Body
    warnings: list[str] = field(default_factory=list)


def _kind(cell: str) -> str:
    if fold(cell) in cells.MISSING:
        return "missing"
    if readings_of_shape(cell):
        return "number"
    is_date = _DIGIT.search(cell) and (dates.looks_like_date(cell) or dates.is_valid_date(cell))
    return "date" if is_date else "word"


def is_typed(cell: str) -> bool:
    return _kind(cell) in ("number", "date")


def _filled(row: TextRow) -> int:
    return len(row) - row.count("")


class Body:
    """What the rows of data are like, judged on the later rows of the head."""

    def __init__(self, rows: list[TextRow]) -> None:
        later = rows[len(rows) // 2 :]
        #: The most cells that a row fills. One row that is too long does not count.
        lengths: Counter[int] = Counter()
        for row in later:
            lengths[len(row)] += _filled(row)
        self.width = lengths.most_common(1)[0][0]
        self.filled = max(_filled(row) for row in later if len(row) == self.width)
        wide = [row for row in rows if len(row) == self.width and 2 * _filled(row) > self.filled]
        self.rows = wide[1:]
        sample = wide[max(1, len(wide) // 2) :][-min(_SAMPLED_ROWS, 3 + 2_000 // self.width) :]
        #: For each column of numbers or of dates, which of the two.
        self.kinds: dict[int, str] = {}
        for position, column in enumerate(zip(*sample, strict=True)):
            kinds = Counter(x for x in map(_kind, column) if x != "missing")
            for kind in ("number", "date"):
                if 3 * kinds[kind] >= 2 * kinds.total() > 0:
                    self.kinds[position] = kind

    def words_and_values(self, row: TextRow) -> tuple[list[int], int]:
        """Among a row's cells in typed columns: the positions of misfits, and how many fit."""
        kinds = {i: _kind(row[i]) for i in self.kinds if i < len(row)}
        words = [i for i, kind in kinds.items() if kind not in ("missing", self.kinds[i])]
        return words, sum(kind == self.kinds[i] for i, kind in kinds.items())

    def is_data(self, row: TextRow) -> bool:
        words, values = self.words_and_values(row)
        return values > len(words) and len(row) >= self.width

    def is_wide(self, row: TextRow) -> bool:
        unnamed_index = len(row) == self.filled == 2 and not row[0]
        return len(row) >= self.width - 1 and (2 * _filled(row) > self.filled or unnamed_index)

    def is_full(self, row: TextRow) -> bool:
        return self.is_wide(row) and _filled(row) >= self.filled - (not row[0])

    def column(self, position: int, but: TextRow) -> list[str]:
        return [row[position] for row in self.rows if row != but and row[position]]


def find_layout(head: list[TextRow], options: ReadOptions, most_columns: int) -> TableLayout:
    head = [list(map(str.strip, row)) for row in head]
    places = [i for i, row in enumerate(head) if any(row) and i >= (options.skip_rows or 0)]
    if not places:
        raise unreadable("The file has no rows.")
    rows = [head[i] for i in places]
    checked_names([""] * min(map(len, rows[-3:])), most_columns)
    body = Body(rows)
    top = _first_row(rows, places, body) if options.skip_rows is None else 0
    first, below = rows[top], rows[top + 1 :]
    if top:
        body = Body(rows[top:])

    given, header = options.column_names(), options.header
    if header is None:
        header = bool(options.header_rows) or _is_header(first, body, only_if_proven=bool(given))
    further = 0
    if header and options.header_rows:
        further = options.header_rows - 1
    elif header:
        candidates = below[: min(_MOST_HEADER_ROWS, len(below) - 1)]
        further = len(list(takewhile(lambda x: _is_further_header(x, body), candidates)))
    warnings: list[str] = []
    names = _names(first, below[further:], header, given, warnings)
    place = "`columns`" if given else f"The header on line {places[top] + 1}"
    try:
        names = checked_names(names, most_columns, place)
    except InputError as error:
        raise _with_numbered_names(error, names) from None
    headers = places[top : top + header + further]
    start = headers[-1] + 1 if headers else places[top]
    titles = [i for i, row in enumerate(head[: places[top]]) if any(row)]
    spelled = [head[i] for i in headers]
    return TableLayout(names, header, start, titles, headers[1:], spelled, body, warnings)


def _with_numbered_names(error: InputError, names: list[str]) -> InputError:
    if error.code != "duplicate_column":
        return error
    counts = Counter(names)
    numbered = (f"{x}_{i}" if x and counts[x] > 1 else x for i, x in enumerate(names, 1))
    remedy = option("columns", as_entries(numbered)) if len(names) <= 200 else "`columns`"
    return InputError(error.code, f"{error.detail[:-1]}, or name all columns with {remedy}.")


def _first_row(rows: list[TextRow], places: list[int], body: Body) -> int:
    """The position of the header, or without one of the first row of data."""
    data = next((i for i, row in enumerate(rows) if body.is_data(row)), len(rows) - 1)
    wide = [i for i in range(data + 1) if body.is_wide(rows[i])]
    if not wide or len(rows) < 2:
        return 0
    naming = [i for i in wide if i < data and body.words_and_values(rows[i])[0]]
    # A preamble may be as wide as the table. Then it has gaps, comments, or a blank line below.
    if full := [i for i in naming if body.is_full(rows[i]) or len(rows[i]) != body.width]:
        full = [i for i in full if not rows[i][0].startswith("# ")] or full[-1:]
        apart = [i for i in full if i and places[i] - places[i - 1] > 1]
        return apart[-1] if apart else next((i for i in full if body.is_full(rows[i])), full[-1])
    if naming:
        return naming[-1]
    # With nothing to prove a header, a thin row is a title only if it cannot be one or data.
    top = next((i for i in wide if len(rows[i]) == body.width), wide[0])
    is_under_a_word = top == 1 == len(rows[0]) == places[1] - places[0] and rows[0][0][0] != "#"
    if is_under_a_word and (body.is_data(rows[1]) or (body.width == 2 and " " not in rows[0][0])):
        return 0
    while top and _may_be_in_table(rows[top - 1], body) and places[top] == places[top - 1] + 1:
        top -= 1
    return top


def _may_be_in_table(row: TextRow, body: Body) -> bool:
    if len(row) != body.width:
        return len(row) > 1 and body.is_wide(row) and not row[0].endswith(":")
    return any(body.words_and_values(row)) or (_filled(row) > 1 and not row[0].endswith(":"))


def _is_header(first: TextRow, body: Body, only_if_proven: bool) -> bool:
    if body.words_and_values(first)[0] or (body.rows and len(first) != body.width):
        return True
    if only_if_proven:
        return False
    texts = {
        i: body.column(i, first) for i in range(len(first)) if i not in body.kinds and first[i]
    }
    levels = {i: x for i, x in texts.items() if 2 * len(set(x)) <= len(x)}
    recurring = sum(first[i] in values for i, values in levels.items())
    if recurring and 2 * recurring >= len(levels):
        return False
    if not body.rows:
        return not any(map(is_typed, first)) or _are_labels(first, body)
    return not body.words_and_values(first)[1] or _are_labels(first, body)


def _numbers(row: TextRow) -> dict[int, float]:
    readings = enumerate(map(number_readings, row))
    return {i: next(iter(x.values()))[0] for i, x in readings if x}


def _is_ordered(numbers: dict[int, float]) -> bool:
    steps = {(a < b) - (a > b) for a, b in pairwise(numbers.values())}
    return steps in ({1}, {-1})


def _are_labels(row: TextRow, body: Body) -> bool:
    """Whether a row's numbers name their columns, as years, wavelengths or 0, 1, 2 do."""
    numbers, below = _numbers(row), [_numbers(x) for x in body.rows[:_SAMPLED_ROWS]]
    if (
        not numbers
        or any(_kind(x) == "date" for x in row)
        or len(numbers) > 1 > _is_ordered(numbers)
    ):
        return False

    def is_foreign(position: int) -> bool:
        number, others = numbers[position], [x[position] for x in below if position in x]
        low, high = min(others, default=number), max(others, default=number)
        room = max(high - low, 0.3 * abs(high)) * (1 + 10 / (len(others) or 1))
        only_whole = number.is_integer() and not any(x.is_integer() for x in others)
        return not low - room <= number <= high + room or (only_whole and len(others) > 2)

    values = list(numbers.values())
    foreign = sum(map(is_foreign, numbers))
    others_ordered = 2 * sum(map(_is_ordered, below)) > len(below)
    if all(x.is_integer() and 1800 < x < 2200 for x in values):
        return foreign > 0 or (len(values) > 1 and not others_ordered)
    steps = {round(b - a, 9) for a, b in pairwise(values)}
    if len(values) > 2 and steps == {1} and values[0] in (0, 1):
        return numbers not in below and (values[0] == 0 or not others_ordered or foreign > 0)
    if len(values) > 2 and len(steps) == 1 and not others_ordered:
        return len(values) > 4 or foreign > 0
    if values == [0, 1] == list(numbers):
        return foreign == 2
    return len(values) > 1 and 3 * foreign >= 2 * len(values) and len(values) < _filled(row) + 2


def _is_further_header(row: TextRow, body: Body) -> bool:
    """Units, questions or codes, and not a row of data that has a typing error."""
    if body.width > 1 and all(_RULE.fullmatch(x) for x in row if x):
        return True
    words, values = body.words_and_values(row)
    if len(words) <= 2 * values or any(row[i] in body.column(i, row) for i in words):
        return False
    others = [x for i, x in enumerate(row) if i not in words and _kind(x) != "missing"]
    return len(words) > 1 or not others or _UNIT.fullmatch(row[words[0]]) is not None


def _names(
    first: TextRow, below: list[TextRow], header: bool, given: list[str] | None, warnings: list[str]
) -> list[str]:
    rows = below if header else [first, *below]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else len(first)
    if given is not None:
        if len(given) > width or any(any(row[len(given) : width]) for row in rows):
            raise InputError(
                "invalid_request",
                f"`columns` has {len(given)} names, and the file {width} columns.",
            )
        return given + [""] * (width - len(given))
    if not header:
        warnings.append(
            f"The first row looks like data, so the columns are column_1 to column_{width}. Name "
            "them with `columns`, or send `header=true`."
        )
        return [f"column_{i}" for i in range(1, width + 1)]
    # NumPy writes its header as a comment.
    if first[0] == "#" and len(first) == width + 1 and first[-1]:
        return first[1:]
    # A delimiter at the end of the header alone, or of every other row, adds no column.
    if not any(first[width:]) and not any(any(row[len(first) :]) for row in rows):
        return first[:width] + [""] * (width - len(first))
    # R gives its row names no heading.
    if len(first) + 1 == width > 2 and len(rows) > 2 and all(map(_counts_on, pairwise(rows))):
        return ["", *first]
    return first


def _counts_on(rows: tuple[TextRow, TextRow]) -> bool:
    before, after = (row[0] for row in rows)
    return before.isdecimal() and after.isdecimal() and len(after) < 19 and int(before) < int(after)


def count_footer(tail: list[TextRow], body: Body, options: ReadOptions) -> int:
    """How many of the last rows are blank or notes. `tail` has no row of the header."""
    tail = [list(map(str.strip, row)) for row in tail]
    filled = [i for i, row in enumerate(tail) if any(row)]
    if options.skip_footer is not None:
        kept = filled[: max(0, len(filled) - options.skip_footer)]
        return len(tail) - (kept[-1] + 1 if kept else 0) if options.skip_footer else 0
    if body.width < 2:
        return 0
    # Below a blank line, a closing balance is no row of the table either.
    gap = next((b for a, b in reversed(list(pairwise(filled))) if b > a + 1), None)
    if gap and len(tail) - gap <= 10 and all(_is_summary(x, body) for x in tail[gap:] if any(x)):
        return len(tail) - gap + count_footer(tail[:gap], body, options)
    thin = list(takewhile(lambda i: _may_be_note(tail[i], body), reversed(filled[1:])))
    for i in reversed(thin):
        text = next(filter(None, tail[i]))
        is_remark = _NOTE.search(text) and not any(_NOTE.search(x[0]) for x in body.rows[:20])
        if not any(tail[i - 1]) or is_remark or body.words_and_values(tail[i])[0]:
            return len(tail) - i
    return 0


def _is_summary(row: TextRow, body: Body) -> bool:
    has_words = _filled(row) < body.filled and bool(body.words_and_values(row)[0])
    return has_words or _may_be_note(row, body)


def _may_be_note(row: TextRow, body: Body) -> bool:
    if _kind(next(filter(None, row))) != "word":
        return False
    if len(row) < body.width or row[0].endswith(":"):
        return _filled(row) <= 2
    return _filled(row) == 1 and bool(row[0]) and (body.filled > 2 or 0 in body.kinds)


def check_one_column(layout: TableLayout) -> None:
    """Refuse a single column whose cells are evidently several values."""
    texts = [row[0] for row in layout.body.rows[-_SAMPLED_ROWS:] if not is_typed(row[0])]
    tokens = [text.split() for text in texts]
    several = [x for x in tokens if 3 * sum(map(is_typed, x)) >= max(6, len(x))]
    if len(layout.names) == 1 and 2 * len(several) > len(layout.body.rows[-_SAMPLED_ROWS:]):
        raise unreadable(
            f"The file has one column, with cells such as {quote(texts[0])}. Name the `delimiter` "
            "that splits them, or keep them whole with `delimiter=none`."
        )
