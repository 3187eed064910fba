"""Statistics of a grid's data rows, by which headers and footers are told from data."""

import re
from collections import Counter

from models.column_types.number import readings_of_shape
from models.tables import cells, dates
from models.tables.columns import fold

SAMPLED_ROWS = 20
_DIGIT = re.compile(r"\d")
TextRow = list[str]


def kind_of(cell: str) -> str:
    if fold(cell) in cells.MISSING:
        return "missing"
    if readings_of_shape(cell):
        return "number"
    is_date = _DIGIT.search(cell) and (dates.looks_like_date(cell) or dates.is_valid_date(cell))
    return "date" if is_date else "word"


def is_typed(cell: str) -> bool:
    return kind_of(cell) in ("number", "date")


def count_filled(row: TextRow) -> int:
    return len(row) - row.count("")


class RowStats:
    """The usual width and column kinds, from the second half of the rows, past any header."""

    def __init__(self, rows: list[TextRow]) -> None:
        later = rows[len(rows) // 2 :]
        # The width is the row length that holds the most cells, so one long row does not set it.
        lengths: Counter[int] = Counter()
        for row in later:
            lengths[len(row)] += count_filled(row)
        self.width = lengths.most_common(1)[0][0]
        #: The most cells that a row of that width fills.
        self.filled = max(count_filled(row) for row in later if len(row) == self.width)
        wide = [
            row for row in rows if len(row) == self.width and 2 * count_filled(row) > self.filled
        ]
        self.rows = wide[1:]
        sample = wide[max(1, len(wide) // 2) :][-min(SAMPLED_ROWS, 3 + 2_000 // self.width) :]
        #: For each column of numbers or of dates, which of the two.
        self.kinds: dict[int, str] = {}
        for position, column in enumerate(zip(*sample, strict=True)):
            kinds = Counter(x for x in map(kind_of, column) if x != "missing")
            for kind in ("number", "date"):
                if 3 * kinds[kind] >= 2 * kinds.total() > 0:
                    self.kinds[position] = kind

    def words_and_values(self, row: TextRow) -> tuple[list[int], int]:
        """Among a row's cells in typed columns: the positions of misfits, and how many fit."""
        kinds = {i: kind_of(row[i]) for i in self.kinds if i < len(row)}
        words = [i for i, kind in kinds.items() if kind not in ("missing", self.kinds[i])]
        return words, sum(kind == self.kinds[i] for i, kind in kinds.items())

    def is_data(self, row: TextRow) -> bool:
        words, values = self.words_and_values(row)
        return values > len(words) and len(row) >= self.width

    def is_wide(self, row: TextRow) -> bool:
        """Whether the row has about the table's width, with most of its cells filled."""
        unnamed_index = len(row) == self.filled == 2 and not row[0]
        return len(row) >= self.width - 1 and (2 * count_filled(row) > self.filled or unnamed_index)

    def is_full(self, row: TextRow) -> bool:
        return self.is_wide(row) and count_filled(row) >= self.filled - (not row[0])

    def column(self, position: int, but: TextRow) -> list[str]:
        return [row[position] for row in self.rows if row != but and row[position]]
