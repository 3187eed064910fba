"""Find the table in a grid of text: where it begins, and what its columns are called."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from app.datasets.body import SAMPLED_ROWS, RowStats, TextRow, is_typed
from app.datasets.header import find_first_row, is_further_header, is_header
from app.datasets.options import ReadOptions
from app.datasets.source import Source, as_entries, checked_names, unreadable
from models.errors import InputError, option, quote
from models.tables.columns import fold

_MOST_HEADER_ROWS = 5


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
    body: RowStats
    warnings: list[str] = field(default_factory=list)

    def record_skipped(self, source: Source, line_of: Callable[[int], int]) -> None:
        """Report the titles and extra header rows. `line_of` maps a position to its line."""
        source.record_skipped("title", len(self.titles), map(line_of, self.titles))
        further = self.further_headers
        source.record_skipped("header", len(further), map(line_of, further))


def head_rows(options: ReadOptions) -> int:
    """How many to look at, below those that are skipped. Few, where the options leave no doubt."""
    is_settled = options.skip_rows is not None and options.header_rows
    return 10 + (options.header_rows or 0) if is_settled else 200


def find_layout(head: list[TextRow], options: ReadOptions, most_columns: int) -> TableLayout:
    head = [list(map(str.strip, row)) for row in head]
    places = [i for i, row in enumerate(head) if any(row) and i >= (options.skip_rows or 0)]
    if not places:
        raise unreadable("The file has no rows.")
    rows = [["NA" if x and x in options.missing else x for x in head[i]] for i in places]
    checked_names([""] * min(map(len, rows[-3:])), most_columns)
    body = RowStats(rows)
    top = find_first_row(rows, places, body) if options.skip_rows is None else 0
    first, below = head[places[top]], rows[top + 1 :]
    if top:
        body = RowStats(rows[top:])

    given, header = options.column_names(), options.header
    if header is None:
        header = bool(options.header_rows) or is_header(rows[top], body, only_if_proven=bool(given))
    further = 0
    if header and options.header_rows:
        further = options.header_rows - 1
    elif header:
        declared = {fold(x) for x, kind in options.type_options().types.items() if kind != "number"}
        body.kinds = {
            i: x for i, x in body.kinds.items() if fold("".join(first[i : i + 1])) not in declared
        }
        while further < min(_MOST_HEADER_ROWS, len(below) - 1):
            if not is_further_header(below[further], body, follows_one=further > 0):
                break
            further += 1
    if further and not options.header_rows:
        first = _joined(first, below[0])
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


def _joined(groups: TextRow, names: TextRow) -> TextRow:
    """Where a header's upper row names groups of columns, each once."""
    if len(groups) != len(names) or all(groups[1:]) or not all(names[1:]):
        return groups
    spread = accumulate(groups[1:], lambda before, group: group or before, initial=groups[0])
    return [f"{group} {name}".strip() for group, name in zip(spread, names, strict=True)]


def _with_numbered_names(error: InputError, names: list[str]) -> InputError:
    if error.code != "duplicate_column":
        return error
    counts = Counter(names)
    numbered = (f"{x}_{i}" if x and counts[x] > 1 else x for i, x in enumerate(names, 1))
    remedy = option("columns", as_entries(numbered)) if len(names) <= 200 else "`columns`"
    return InputError(error.code, f"{error.detail[:-1]}, or name all columns with {remedy}.")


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
            "them with `columns`, or set `header=true`."
        )
        return [f"column_{i}" for i in range(1, width + 1)]
    # NumPy writes its header as a comment.
    if first[0] == "#" and len(first) == width + 1 and first[-1]:
        return first[1:]
    # A delimiter at the end of the header alone, or of every other row, adds no column.
    if not any(first[width:]) and not any(any(row[len(first) :]) for row in rows):
        return first[:width] + [""] * (width - len(first))
    # R gives its row names no heading.
    if (
        len(first) + 1 == width > 2
        and len(rows) > 2
        and all(map(_has_rising_index, pairwise(rows)))
    ):
        return ["", *first]
    return first


def _has_rising_index(rows: tuple[TextRow, TextRow]) -> bool:
    before, after = (row[0] for row in rows)
    return before.isdecimal() and after.isdecimal() and len(after) < 19 and int(before) < int(after)


def check_one_column(layout: TableLayout) -> None:
    """Refuse a single column whose cells are evidently several values, and warn if they may be."""
    # One word is the name of one column.
    if len(layout.names) > 1 or (layout.has_header and " " not in layout.names[0]):
        return
    texts = [row[0] for row in layout.body.rows[-SAMPLED_ROWS:]]
    tokens = [[] if is_typed(text) else text.split() for text in texts]
    several = [x for x in tokens if 3 * sum(map(is_typed, x)) >= max(6, 2 * len(x))]
    if 2 * len(several) > len(texts):
        raise unreadable(
            f"The file has one column, with cells such as {quote(texts[0])}. Name the `delimiter` "
            "that splits them, or keep them whole with `delimiter=none`."
        )
    if len(counts := set(map(len, tokens))) == 1 and min(counts) > 1:
        layout.warnings.append(
            f"The file has one column, with cells such as {quote(texts[0])}. `delimiter=space` "
            "splits them."
        )
