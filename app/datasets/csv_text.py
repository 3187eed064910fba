"""Parse CSV. Arrow reads the data, and Python's slower reader finds line numbers and faults."""

import csv
import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import IO, Any, NamedTuple, cast

import polars as pl
import pyarrow as pa
import pyarrow.csv

from app.datasets.body import TextRow
from app.datasets.dialect import Dialect
from app.datasets.source import PART_BYTES, SKIP_BAD_ROWS, unreadable
from models.errors import InputError

#: Also the limit on one row.
_BLOCK_BYTES = 4 * 2**20
_TAIL_BYTES = 2**16
_COLUMNS_PER_BLOCK = 500
csv.field_size_limit(_BLOCK_BYTES)


class CsvRecord(NamedTuple):
    #: The number of its first line, and how many it takes.
    line: int
    height: int
    #: In bytes.
    start: int
    end: int
    cells: TextRow
    #: Why Python's reader stopped at it. It is then one line, without cells.
    fault: str | None = None
    wasted_chars: int = 0


def is_blank(cells: TextRow) -> bool:
    return not any(cell.strip(" \t\x1a") for cell in cells)


class CsvText:
    """The bytes of a file from `start` to `end`."""

    def __init__(self, file: IO[bytes], dialect: Dialect) -> None:
        self.file, self._dialect = file, dialect
        self.first_line, self.width = 1, 0
        file.seek(0)
        self.start = 3 if file.read(3) == b"\xef\xbb\xbf" else 0
        self.end = file.seek(0, io.SEEK_END)
        quoting: Any = csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE
        self._reader = partial(
            csv.reader, delimiter=dialect.separator, quotechar=dialect.quote, quoting=quoting
        )

    def blocks(self, start: int, end: int) -> Iterator[bytes]:
        for position in range(start, end, _BLOCK_BYTES):
            self.file.seek(position)
            yield self.file.read(min(_BLOCK_BYTES, end - position))

    @contextmanager
    def _lines(self, start: int) -> Iterator[Iterator[str]]:
        self.file.seek(start)
        text = io.TextIOWrapper(self.file, "utf-8", "surrogateescape", newline="")
        try:
            yield iter(partial(text.readline, _BLOCK_BYTES), "")
        finally:
            if not self.file.closed:
                text.detach()

    def count_lines(self) -> int:
        blocks = self.blocks(self.start, self.end)
        counts = [(x.count(b"\n"), x.count(b"\r")) for x in blocks]
        return max(map(sum, zip(*counts, strict=True)), default=0)

    def records(self) -> Iterator[CsvRecord]:
        line, start = self.first_line, self.start
        # Parsing restarts after each fault. The budget keeps unclosed quotes from taking O(n²).
        budget = _BLOCK_BYTES + 2 * (self.end - start)
        while start < self.end:
            for record in self._records_to_a_fault(line, start):
                if (budget := budget - record.wasted_chars) < 0:
                    raise self._unclosed(record, remedies=True)
                yield record
                line, start = record.line + record.height, record.end

    def _records_to_a_fault(self, line: int, start: int) -> Iterator[CsvRecord]:
        taken: list[str] = []

        def size(text: str) -> int:
            return len(text) if text.isascii() else len(text.encode(errors="surrogateescape"))

        def take(text: str) -> str:
            taken.append(text)
            return text

        with self._lines(start) as lines:
            try:
                for cells in self._reader(map(take, lines)):
                    # A quote that is never closed would swallow the rows after it.
                    if len(taken) > 1 or (cells and cells[-1].endswith(("\r", "\n"))):
                        next(self._reader(taken, strict=True))
                    end = start + sum(map(size, taken))
                    yield CsvRecord(line, len(taken), start, end, cells)
                    if end >= self.end:
                        return
                    line, start = line + len(taken), end
                    taken.clear()
            except csv.Error as error:
                yield CsvRecord(
                    line, 1, start, start + size(taken[0]), [], str(error), sum(map(len, taken))
                )

    def head(self, count: int) -> list[CsvRecord]:
        found: list[CsvRecord] = []
        for record in islice(self.records(), count):
            found.append(record)
            if record.end > _BLOCK_BYTES and len(found) > 2:
                break
        if found and found[0].fault:
            raise self._unclosed(found[0], remedies=True)
        return found

    def tail(self, count: int) -> list[tuple[int, TextRow]]:
        """The offset and cells of the last lines, as far up as each is a whole record."""
        start, end = max(self.start, self.end - _TAIL_BYTES), self.end
        lines = b"".join(self.blocks(start, end)).splitlines(keepends=True)[start > self.start :]
        found = []
        for line in islice(reversed(lines), count):
            text, end = line.decode(errors="replace"), end - len(line)
            found.append((end, next(self._reader([text]))))
            if self._dialect.quote and text.count(self._dialect.quote) % 2:
                break
        return found[::-1]

    def lines_of(self, rows: Sequence[int]) -> list[int]:
        # Arrow passes over an empty line, and over a blank one that has too few cells.
        kept = (x.line for x in self.records() if len(x.cells) == self.width)
        lines = enumerate(islice(kept, rows[-1] + 1 if rows else 0))
        wanted = set(rows)
        found = [line for row, line in lines if row in wanted]
        if len(found) < len(wanted):
            # Arrow has made a row of a quote that is never closed.
            self._check()
        return found

    def ragged(self, record: CsvRecord, remedy: str) -> InputError:
        counts = f"{len(record.cells)} cells, and the table has {self.width} columns"
        return InputError("ragged_row", f"Line {record.line} has {counts}. {remedy}".strip())

    def _unclosed(self, record: CsvRecord, remedies: bool) -> InputError:
        cause = f"opens a quote that is not closed properly, or is too long ({record.fault})"
        remedy = " If quotes are plain text in this file, upload with `quotes=false`."
        return unreadable(f"Line {record.line} {cause}.{remedy * remedies}")

    def faults(self, remedies: bool = True) -> Iterator[tuple[CsvRecord, InputError]]:
        skip = f" To leave such rows out, upload with {SKIP_BAD_ROWS}." * remedies
        for record in self.records():
            if record.fault:
                error = self._unclosed(record, remedies)
            elif len(record.cells) != self.width and not is_blank(record.cells):
                advice = f"Quote a cell that holds the delimiter ({self._dialect.delimiter!r})."
                advice += " If it is one column, upload with `delimiter=none`." * (self.width == 1)
                error = self.ragged(record, advice * remedies)
            elif not is_utf8(",".join(record.cells)):
                advice = " Name the `encoding`, if it is all in another."
                error = unreadable(f"Line {record.line} is not in the file's encoding.{advice}")
            else:
                continue
            yield record, InputError(error.code, error.detail + skip)

    def _check(self) -> None:
        for _, error in self.faults():
            raise error

    def parts(self, names: list[str]) -> Iterator[pl.DataFrame]:
        multiline = False
        try:
            for table in self._tables(names):
                multiline = multiline or _has_line_breaks(table)
                yield cast(pl.DataFrame, pl.from_arrow(table, rechunk=False))
        except pa.ArrowInvalid as error:
            self._check()
            raise unreadable(f"The file cannot be read as a table: {error}") from None
        # Arrow lets a quote that is never closed swallow the rows after it.
        if multiline:
            self._check()

    def _tables(self, names: list[str]) -> Iterator[Any]:
        if self.start >= self.end:
            return
        # With a position of its own, as Arrow reads ahead on another thread.
        if isinstance(self.file, io.BytesIO):
            view = pa.BufferReader(self.file.getvalue())
        else:
            view = pa.OSFile(self.file.name)
        separator, quote = self._dialect.separator, self._dialect.quote
        batches = pyarrow.csv.open_csv(
            view.get_stream(self.start, self.end - self.start),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char=quote or False,
                newlines_in_values=bool(quote),
                invalid_row_handler=lambda row: (
                    "error" if row.text.strip(separator + ' \t\x1a"') else "skip"
                ),
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        # Each column of a part costs a fixed time, so a wide table gets larger parts.
        blocks = max(PART_BYTES // _BLOCK_BYTES, min(len(names), 10_000) // _COLUMNS_PER_BLOCK)

        def next_part() -> list[Any]:
            return list(islice(batches, blocks))

        # One part is parsed while the last is checked.
        with ThreadPoolExecutor(1) as parser:
            coming = parser.submit(next_part)
            while some := coming.result():
                coming = parser.submit(next_part)
                yield pa.Table.from_batches(some)


def printable(text: str) -> str:
    return (
        text if text.isascii() else text.encode(errors="surrogateescape").decode(errors="replace")
    )


def is_utf8(text: str) -> bool:
    return printable(text) == text


def _has_line_breaks(table: Any) -> bool:
    texts = (chunk.buffers()[2] for column in table.columns for chunk in column.chunks)
    return any(b"\n" in text or b"\r" in text for text in (x.to_pybytes() for x in texts if x))
