"""Find the table in a grid of text: the title rows above it, and whether it has a header."""

from collections import Counter
from dataclasses import dataclass

from app.datasets.options import ReadOptions
from app.datasets.source import checked_names, unreadable
from models.errors import InputError
from models.tables import cells
from models.tables.columns import fold

#: The rows that are looked at.
HEAD_ROWS = 200
TextRow = list[str]


@dataclass
class TableLayout:
    names: list[str]
    #: The position of the first row of data.
    start: int
    warnings: list[str]


def find_layout(head: list[TextRow], options: ReadOptions, most_columns: int) -> TableLayout:
    head = [list(map(str.strip, row)) for row in head]
    filled = [i for i, row in enumerate(head) if any(row) and i >= (options.skip_rows or 0)]
    if not filled:
        raise unreadable("The file has no rows.")
    rows = [head[i] for i in filled]
    titles = _title_rows(rows) if options.skip_rows is None else 0
    first, below = rows[titles], rows[titles + 1 :]
    warnings = [f"{titles} title row(s) above the table were skipped."] if titles else []

    given = options.column_names()
    header = options.header
    if header is None:
        header = _names_typed_columns(first, below) or (
            given is None and not _is_data(first, below)
        )
    width = len(first)
    # A delimiter at the end of the header alone, or of every other row, adds no column.
    usual = Counter(map(len, below)).most_common(1)[0][0] if below else width
    if header and not any(first[usual:]) and not any(any(row[width:]) for row in below):
        width = usual
    if given is not None:
        if len(given) > width or any(any(row[len(given) : width]) for row in rows[titles:]):
            raise InputError(
                "invalid_request",
                f"`columns` has {len(given)} names, and the file {width} columns.",
            )
        names = given
    elif header:
        names = first[:width]
    else:
        names = [f"column_{i}" for i in range(1, width + 1)]
        warnings.append(
            f"The first row looks like data, so the columns are column_1 to column_{width}. Name "
            "them with `columns`, or send header=true."
        )
    place = "`columns`" if given else f"The header on line {filled[titles] + 1}"
    names = checked_names(names + [""] * (width - len(names)), most_columns, place)
    return TableLayout(names, filled[titles] + header, warnings)


def _title_rows(rows: list[TextRow]) -> int:
    counts = [sum(map(bool, row)) for row in rows]
    usual = max(counts[len(counts) // 2 :])
    for i, row in enumerate(rows[:20]):
        unnamed_index = len(row) == usual == 2 and not row[0]
        if counts[i] > usual / 2 or unnamed_index:
            # Only text can head a table. Above rows of data, a thin row is data or a fault.
            return i if i < len(rows) - 1 and not _is_data(row, rows[i + 1 :]) else 0
    return 0


def _is_typed(cell: str) -> bool:
    return bool(cells.number_readings(cell)) or cells.looks_like_date(cell)


def _column(rows: list[TextRow], position: int) -> list[str]:
    return [row[position] for row in rows if position < len(row) and row[position]]


def _names_typed_columns(first: TextRow, below: list[TextRow]) -> bool:
    """Whether some cell is a word above a column of numbers or dates."""
    for position, cell in enumerate(first):
        if fold(cell) not in cells.MISSING and not _is_typed(cell):
            values = [x for x in _column(below[:30], position) if fold(x) not in cells.MISSING]
            if values and all(map(_is_typed, values)):
                return True
    return False


def _is_data(first: TextRow, below: list[TextRow]) -> bool:
    if _names_typed_columns(first, below):
        return False
    if _counts_up(first) and not any(map(_counts_up, below[:3])):
        return False
    return any(
        _is_typed(cell) or _column(below, position).count(cell) > 1
        for position, cell in enumerate(first)
    )


def _counts_up(row: TextRow) -> bool:
    """Headers such as 0, 1, 2 or 2019, 2020, 2021."""
    numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) <= 4]
    if len(numbers) < 2 or len(numbers) < sum(map(_is_typed, row)):
        return False
    consecutive = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return consecutive and (numbers[0] > 1800 or (numbers[0] <= 1 and len(numbers) > 2))
