"""CSV and its relatives. Arrow parses; Python's reader finds the head, and the line of a fault."""

import codecs
import csv
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import clevercsv
import polars as pl
import pyarrow as pa
import pyarrow.csv

from app.datasets.layout import HEAD_ROWS, find_layout
from app.datasets.options import ReadOptions
from app.datasets.source import PART_BYTES, Source, unreadable
from models.errors import InputError

#: Also the limit on one row.
_BLOCK_BYTES = 4 * 2**20
csv.field_size_limit(_BLOCK_BYTES)


def read_delimited(
    file: IO[bytes],
    options: ReadOptions,
    most_columns: int,
    keep_empty_rows: bool = False,
    new_file: Callable[[], IO[bytes]] = io.BytesIO,
) -> Source:
    """`file` holds UTF-8. `new_file` opens room for a copy, which the caller closes."""
    reader = _Reader(file, options, keep_empty_rows)
    if reader.has_padded_quotes():
        reader.unpad(new_file())
    head = list(islice(reader.records(most_bytes=_BLOCK_BYTES), HEAD_ROWS))
    layout = find_layout([row for _, _, row in head], options, most_columns)
    if layout.start < len(head):
        reader.first_line, reader.offset, _ = head[layout.start]
    else:
        reader.offset = None
    parts = reader.parts(layout.names, layout.warnings)
    return Source(layout.names, parts, reader.locate, layout.warnings)


class _Reader:
    def __init__(self, file: IO[bytes], options: ReadOptions, keep_empty_rows: bool) -> None:
        self._file = file
        self._keep_empty_rows = keep_empty_rows
        self.first_line = 1
        self.offset: int | None = 3 if file.read(3) == b"\xef\xbb\xbf" else 0
        given = "\t" if options.delimiter == "tab" else options.delimiter
        self._delimiter = given or self._detect_delimiter()
        self._quotes = options.quotes is not False
        if options.quotes is None and self._delimiter == "\t":
            # Spreadsheets quote cells in tab-separated files, and most other programs do not.
            try:
                self._check(width=None, strict=True, most_bytes=PART_BYTES)
            except InputError:
                self._quotes = False

    def has_padded_quotes(self) -> bool:
        """As in `1, "a, b"`, where Arrow would take the quotes for text."""
        with self._lines() as lines:
            head = [line for line in islice(lines, HEAD_ROWS) if f'{self._delimiter} "' in line]
        rows = (next(csv.reader([line], delimiter=self._delimiter)) for line in head)
        return self._quotes and any(cell.startswith(' "') for row in rows for cell in row)

    def unpad(self, copy: IO[bytes]) -> None:
        text = codecs.getwriter("utf-8")(copy, "surrogateescape")
        with self._lines() as lines:
            rows = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True)
            try:
                csv.writer(text, delimiter=self._delimiter).writerows(rows)
            except csv.Error as error:
                raise unreadable(f"Line {rows.line_num} cannot be read: {error}") from None
        copy.flush()
        self._file, self.offset = copy, 0

    @contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        self._file.seek(self.offset or 0)
        text = io.TextIOWrapper(self._file, "utf-8", "surrogateescape", newline="")
        try:
            yield iter(lambda: text.readline(_BLOCK_BYTES), "")
        finally:
            if not self._file.closed:
                text.detach()

    def _detect_delimiter(self) -> str:
        with self._lines() as lines:
            sample = [line.rstrip("\r\n") for line in islice(lines, 30)]
        kept = max(2, 8_000 // max([1, *map(len, sample)]))
        text = "\n".join(line[:20_000] for line in filter(None, sample[-kept:]))
        dialect = text and clevercsv.Detector().detect(text, delimiters=[",", ";", "\t", "|"])
        return str(dialect.delimiter) if dialect and dialect.delimiter else ","

    def records(
        self, strict: bool = False, most_bytes: int | None = None
    ) -> Iterator[tuple[int, int, list[str]]]:
        """Each record's line, byte offset and cells."""
        position = start = self.offset or 0
        line = self.first_line

        def counted(lines: Iterator[str]) -> Iterator[str]:
            nonlocal position
            for text in lines:
                position += len(text.encode(errors="surrogateescape"))
                yield text

        quoting: Any = csv.QUOTE_MINIMAL if self._quotes else csv.QUOTE_NONE
        with self._lines() as lines:
            rows = csv.reader(
                counted(lines), delimiter=self._delimiter, quoting=quoting, strict=strict
            )
            try:
                for row in rows:
                    yield line, start, row
                    if most_bytes is not None and position > most_bytes and line > 2:
                        return
                    line, start = self.first_line + rows.line_num, position
            except csv.Error as error:
                raise unreadable(
                    f"Line {line} opens a quote that is not closed properly, or is too long "
                    f"({error}). If quotes are plain text in this file, send quotes=false."
                ) from None

    def _check(self, width: int | None, strict: bool, most_bytes: int | None = None) -> None:
        for line, _, row in self.records(strict, most_bytes):
            if width is not None and len(row) != width and not self._is_blank(row):
                raise InputError(
                    "ragged_row",
                    f"Line {line} has {len(row)} cells, and the table has {width} columns. Quote "
                    f"cells that hold the delimiter ({self._delimiter!r}), or set `delimiter`.",
                )
            if any("\udc80" <= max(cell) <= "\udcff" for cell in row if not cell.isascii()):
                raise unreadable(f"Line {line} is not UTF-8. Name the file's `encoding`.")

    @staticmethod
    def _is_blank(row: list[str]) -> bool:
        return not any(cell.strip() for cell in row)

    def locate(self, row: int) -> str:
        lines = (
            line
            for line, _, cells in self.records()
            if (cells and self._keep_empty_rows) or not self._is_blank(cells)
        )
        return f"Line {next(islice(lines, row, None), self.first_line + row)}"

    def parts(self, names: list[str], warnings: list[str]) -> Iterator[pl.DataFrame]:
        empty_rows, multiline = 0, False
        try:
            for table in self._tables(names):
                part: Any = pl.from_arrow(table)
                multiline = multiline or _has_line_breaks(table)
                kept = part if self._keep_empty_rows else _without_empty_rows(part)
                empty_rows += len(part) - len(kept)
                yield kept
        except pa.ArrowInvalid as error:
            self._check(len(names), strict=False)
            raise unreadable(f"The file cannot be read as a table: {error}") from None
        # Arrow lets a quote that is never closed swallow the rows after it.
        if multiline:
            self._check(len(names), strict=True)
        if empty_rows:
            warnings.append(f"{empty_rows} empty row(s) were skipped.")

    def _tables(self, names: list[str]) -> Iterator[Any]:
        if self.offset is None:
            return
        self._file.seek(self.offset)
        batches = pyarrow.csv.open_csv(
            shared_view(self._file),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char='"' if self._quotes else False,
                newlines_in_values=self._quotes,
                invalid_row_handler=lambda row: (
                    "error" if row.text.strip(self._delimiter + " \t\x1a") else "skip"
                ),
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        while some := list(islice(batches, PART_BYTES // _BLOCK_BYTES)):
            yield pa.Table.from_batches(some)


def shared_view(file: IO[bytes]) -> Any:
    """The rest of the file with a position of its own: Arrow reads ahead on another thread."""
    if isinstance(file, io.BytesIO):
        return pa.BufferReader(file.getvalue()[file.tell() :])
    view = pa.OSFile(file.name)
    view.seek(file.tell())
    return view


def _has_line_breaks(table: Any) -> bool:
    texts = (chunk.buffers()[2] for column in table.columns for chunk in column.chunks)
    return any(b"\n" in text or b"\r" in text for text in (x.to_pybytes() for x in texts if x))


def _without_empty_rows(part: pl.DataFrame) -> pl.DataFrame:
    empty = pl.repeat(True, len(part), eager=True)
    for series in part:
        empty &= series.str.strip_chars().fill_null("") == ""
        if not empty.any():
            return part
    return part.filter(~empty)
