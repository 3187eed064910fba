"""CSV and its relatives: from a file to the table in it."""

import io
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO

from app.datasets.csv_text import CsvRecord, CsvText, is_blank, is_utf8, printable
from app.datasets.dialect import Dialect, detect_dialect
from app.datasets.footer import count_footer, tail_rows
from app.datasets.layout import (
    TableLayout,
    check_one_column,
    find_layout,
    head_rows,
)
from app.datasets.options import ReadOptions
from app.datasets.reading import Reading
from app.datasets.source import Source, as_entries, unreadable
from app.datasets.stray import find_stray_rows
from models.errors import option

#: Gives a file with these blocks as its content, which its maker closes.
type Copier = Callable[[Iterable[bytes]], IO[bytes]]


def in_memory(blocks: Iterable[bytes]) -> IO[bytes]:
    return io.BytesIO(b"".join(blocks))


def read_delimited(
    file: IO[bytes],
    options: ReadOptions,
    most_columns: int,
    copy: Copier = in_memory,
    dialect: Dialect | None = None,
) -> Source:
    """`file` holds UTF-8."""
    dialect = dialect or detect_dialect(file, options)
    text = CsvText(file if dialect.is_plain else copy(dialect.plain_blocks(file)), dialect)
    head = text.head(head_rows(options) + (options.skip_rows or 0))
    layout = find_layout([list(map(printable, x.cells)) for x in head], options, most_columns)
    if any("\ufffd" in x for x in layout.names) and not all(
        is_utf8(cell) for x in head[: layout.start] for cell in x.cells
    ):
        raise unreadable("The header is not in the file's encoding. Name the right `encoding`.")
    if options.delimiter is None:
        check_one_column(layout)
    source = Source(
        layout.names,
        text.parts(layout.names),
        text.lines_of,
        "Line {}".format,
        partial(find_stray_rows, layout, options),
        Reading(delimiter=dialect.delimiter, header=layout.has_header),
        layout.warnings,
    )
    layout.record_skipped(source, lambda i: head[i].line)
    if layout.start:
        last = head[layout.start - 1]
        text.start, text.first_line = last.end, last.line + last.height
    text.width = len(layout.names)
    _cut_footer(text, layout, options, source)
    _check_width(text, head[layout.start :], layout)
    if options.on_bad_row == "skip":
        _skip_faults(text, source, copy)
    return source


def _cut_footer(text: CsvText, layout: TableLayout, options: ReadOptions, source: Source) -> None:
    tail = text.tail(tail_rows(options))
    if count := count_footer([cells for _, cells in tail], layout.body, options):
        text.end = tail[-count][0]
        notes = [i for i, (_, cells) in enumerate(tail[-count:]) if not is_blank(cells)]
        first = text.first_line + text.count_lines()
        source.record_skipped("note", len(notes), (first + i for i in notes))


def _check_width(text: CsvText, rows: list[CsvRecord], layout: TableLayout) -> None:
    """Where most rows differ from the header, to skip them would be no remedy."""
    rows = [x for x in rows if x.start < text.end and not is_blank(x.cells)]
    misfits = [x for x in rows if len(x.cells) != text.width]
    if 2 * len(misfits) <= len(rows):
        return
    count, names = len(misfits[0].cells), layout.names
    remedy = "Give every row as many cells as the header."
    if len(names) == 1:
        title = option("skip_rows", layout.start)
        remedy = f"Upload with `delimiter=none` if it is one column, or {title} if that is a title."
    elif all(len(x.cells) == count for x in rows) and count <= 200:
        more = [f"column_{i}" for i in range(len(names) + 1, count + 1)]
        listed = ["row", *names] if len(more) == 1 else [*names, *more][:count]
        remedy = (
            f"So has every row. Name the columns, as in {option('columns', as_entries(listed))}."
        )
    raise text.ragged(misfits[0], remedy)


def _skip_faults(text: CsvText, source: Source, copy: Copier) -> None:
    """Switch `text` to a copy with empty lines for bad records, which keeps line numbers."""
    spans, first = [], None
    for record, error in text.faults(remedies=False):
        spans.append(record._replace(cells=[]))
        first = first or error.detail
    if not spans:
        return

    def blocks() -> Iterator[bytes]:
        position = text.start
        for record in spans:
            yield from text.blocks(position, record.start)
            yield b"\r\n" * record.height
            position = record.end
        yield from text.blocks(position, text.end)

    text.file = copy(blocks())
    text.start, text.end = 0, text.file.seek(0, io.SEEK_END)
    source.record_skipped("unreadable", len(spans), (x.line for x in spans), first)
