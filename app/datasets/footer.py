"""Find the notes below a table."""

import re
from itertools import pairwise, takewhile

from app.datasets.body import RowStats, TextRow, count_filled, kind_of
from app.datasets.options import ReadOptions

_NOTE = re.compile(
    r"(?i)[*#`※©]|\(.*\)$|(source|note|quelle|fuente|注|出典|来源|资料来源|备注)s?\s*[:：]"
    r"|(generated|exported|printed|created|downloaded|last updated) (on|by|at|from|\d)|end of "
)
#: In a row that is too short for the table, less shows a remark.
_SENTENCE = re.compile(r"[:：](\s|$)|(\S+\s+){3}\S")


def tail_rows(options: ReadOptions) -> int:
    return 0 if options.skip_footer == 0 else 40 + 2 * (options.skip_footer or 0)


def count_footer(tail: list[TextRow], body: RowStats, options: ReadOptions) -> int:
    """How many of the last rows are blank or notes. `tail` has no row of the header."""
    tail = [list(map(str.strip, row)) for row in tail]
    filled = [i for i, row in enumerate(tail) if any(row)]
    if options.skip_footer is not None:
        kept = filled[: max(0, len(filled) - options.skip_footer)]
        return len(tail) - (kept[-1] + 1 if kept else 0) if options.skip_footer else 0
    if body.width < 2:
        return 0
    # Below a blank line, a closing balance is no row of the table either.
    gaps = [b for a, b in pairwise(filled) if b > a + 1]
    gap = gaps[-1] if gaps and 2 * len(gaps) < len(filled) else 0
    if gap and len(tail) - gap <= 10 and all(_is_summary(x, body) for x in tail[gap:] if any(x)):
        return len(tail) - gap + count_footer(tail[:gap], body, options)
    thin = list(takewhile(lambda i: _may_be_note(tail[i], body), reversed(filled[1:])))
    for i in reversed(thin):
        text = next(filter(None, tail[i]))
        is_note = _NOTE.match(text) and not any(_NOTE.match(x[0]) for x in body.rows[:20])
        is_short = len(tail[i]) < body.width
        if is_note or body.words_and_values(tail[i])[0] or (is_short and _SENTENCE.search(text)):
            return len(tail) - i
    return 0


def _is_summary(row: TextRow, body: RowStats) -> bool:
    has_words = count_filled(row) < body.filled and bool(body.words_and_values(row)[0])
    return has_words or _may_be_note(row, body)


def _may_be_note(row: TextRow, body: RowStats) -> bool:
    if kind_of(next(filter(None, row))) != "word":
        return False
    if len(row) < body.width or row[0].endswith(":"):
        return count_filled(row) <= 2
    return count_filled(row) == 1 and bool(row[0]) and (body.filled > 2 or 0 in body.kinds)
