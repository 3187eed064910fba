"""Recognize a file by its content, unpack and decode it, and hand it to its reader."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from functools import partial
from tempfile import NamedTemporaryFile
from typing import IO, Any

from app.datasets import archive, columnar, records
from app.datasets.arff import read_arff
from app.datasets.delimited import in_memory, read_delimited
from app.datasets.encoding import detect_encoding, guess_warning, to_utf8
from app.datasets.media import find_media, read_font, read_media
from app.datasets.options import ReadOptions
from app.datasets.source import Source, check_unpacked, unreadable
from app.settings import Settings
from models.column_types import file_type

_BLOCK = 2**20
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\0", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd", zstd.open),
}
_BINARY_FORMATS = {
    "parquet": rb"PAR1[\0-\x1f]",
    "arrow": rb"ARROW1|\xff\xff\xff\xff",
    "zip": rb"PK\x03\x04",
    "xlsx": rb"\xd0\xcf\x11\xe0",
}
_START = rb"(?:\xef\xbb\xbf)?\s*+"
_TEXT_FORMATS = {
    "jsonl": _START + rb"\{.*\}[ \t\r]*\n\s*\S",
    "json": _START + rb'(?:\[\s*[\[{\]]|\{\s*["}]|\[[^][,]*+,[^][]*+\]\s*\Z)',
    "arff": _START + rb"(?i:(?:%.*\s++)*+@relation\s)",
}
#: Files that people take for tables, and that would be refused for a false cause.
_OTHER_FORMATS = {
    "an HTML or XML file": _START + rb"(?i:<(?:\?xml|!doctype|html|table)\b)",
    "JSON below a comment or a code fence": _START + rb'(?:(?://|```).*\s++)++[\[{]\s*["{]',
    "a PDF file": rb"%PDF-",
    "an SQLite database": rb"SQLite format 3\0",
    "an SPSS file": rb"\$FL[23]",
    "a Stata file": rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an R file": rb"RDX[23]\n|X\n\0\0\0",
    "an HDF5, NumPy, MATLAB or pickle file": rb"\x89HDF|\x93NUMPY|MATLAB \d|\x80[\x04\x05]\x95",
    "an Avro or ORC file": rb"Obj\x01|ORC[\0-\x09\x0b-\x1f]",
    "a tar, RAR or 7-Zip archive": rb"(?s:.{257})ustar[\0 ]|Rar!\x1a|7z\xbc\xaf",
}


@contextmanager
def open_source(file: IO[bytes], options: ReadOptions, settings: Settings) -> Iterator[Source]:
    """Copies of the file, unpacked or decoded, are made in its folder."""
    with ExitStack() as stack:
        yield _Opener(options, settings, stack, file).open(file)


class _Opener:
    def __init__(
        self, options: ReadOptions, settings: Settings, stack: ExitStack, sent: IO[bytes]
    ) -> None:
        self._options, self._settings, self._stack = options, settings, stack
        self._folder, self._sent_bytes = os.path.dirname(sent.name), sent.seek(0, os.SEEK_END)

    def open(self, file: IO[bytes], in_zip: bool = False) -> Source:
        options, settings = self._options, self._settings
        if name := _recognize(file, {name: x[0] for name, x in _COMPRESSIONS.items()}):
            file = self._copy(_unpacked(file, name), file.tell)
        if not _head(file):
            raise unreadable("The file is empty. Send it as the body, or as the form field `file`.")
        kind = _recognize(file, _BINARY_FORMATS)
        if kind == "zip":
            return self._open_zip(file, in_zip)
        limit = settings.unpacked_limit(self._sent_bytes)
        match options.format or kind:
            case "parquet":
                return _with_format(
                    "parquet", columnar.read_parquet(file, options, settings.max_columns, limit)
                )
            case "arrow":
                return _with_format(
                    "arrow", columnar.read_arrow(file, options, settings.max_columns, limit)
                )
            case "xlsx":
                return self._open_workbook(file)
        match None if options.format else file_type(_head(file)):
            case "font":
                return _with_format("font", read_font(file))
            case "audio":
                raise unreadable("This is one sound. Upload a zip with a folder for each class.")
        if options.format is None and (other := _recognize(file, _OTHER_FORMATS)):
            raise unreadable(f"This is {other}. Save the table in it as CSV or Parquet.")
        return self._open_text(file)

    def _open_workbook(self, file: IO[bytes], is_excel: bool = True) -> Source:
        from app.datasets.workbook import read_workbook

        return _with_format(
            "xlsx", read_workbook(file, self._options, self._settings.max_columns, is_excel)
        )

    def _open_text(self, file: IO[bytes]) -> Source:
        options, most_columns = self._options, self._settings.max_columns
        if (encoding := options.encoding or detect_encoding(file)) != "utf-8":
            file = self._copy(to_utf8(file, encoding))
        guess = None if options.encoding else guess_warning(file, encoding)
        kind = (options.format or _recognize(file, _TEXT_FORMATS)) if _head(file) else None
        if kind in ("json", "jsonl"):
            records.check_first_rows(_head(file))
        if kind == "jsonl" or (kind == "json" and _recognize(file, _TEXT_FORMATS) == "jsonl"):
            source = records.read_json_lines(file, options, most_columns)
        elif kind == "json":
            source = records.read_json(file, options, most_columns)
        elif kind == "arff":
            source = read_arff(file, options, most_columns, self._copy)
        else:
            source = read_delimited(file, options, most_columns, self._copy)
        source.reading.encoding = encoding
        source.warnings += filter(None, [guess])
        return _with_format(kind or "csv", source)

    def _open_zip(self, file: IO[bytes], in_zip: bool) -> Source:
        options, settings = self._options, self._settings
        zipped = self._stack.enter_context(archive.open_zip(file.name, settings))
        self._check_size(sum(member.file_size for member in zipped.infolist()))
        names = zipped.namelist()
        if (is_excel := "[Content_Types].xml" in names) or "mimetype" in names:
            return self._open_workbook(file, is_excel)
        if in_zip:
            raise unreadable("The zip holds another zip. Upload that one.")
        members = archive.content_of(zipped)
        if options.member is None and (media := find_media(members)):

            def read_table(content: bytes) -> Source:
                table = in_utf8(content, options.encoding)
                return read_delimited(table, options, settings.max_columns)

            return _with_format(
                "zip", read_media(zipped, media, options, read_table, settings.max_columns)
            )
        path = archive.choose_table(members, options.member)
        source = self.open(self._copy(archive.member_blocks(zipped, members[path])), in_zip=True)
        if options.member is None and (others := archive.describe_others(members, path)):
            source.warnings.append(others)
        return source

    def _copy(
        self, blocks: Iterable[bytes], bytes_read: Callable[[], int] | None = None
    ) -> IO[bytes]:
        """With `bytes_read`, too great an expansion is refused where it first shows."""
        copy = NamedTemporaryFile(dir=self._folder)  # noqa: SIM115
        self._stack.enter_context(copy)
        size = 0
        for block in blocks:
            self._check_size(size := size + len(block), bytes_read and bytes_read())
            copy.write(block)
        copy.flush()
        return copy

    def _check_size(self, size: int, packed: int | None = None) -> None:
        limit = self._settings.unpacked_limit(min(packed or self._sent_bytes, self._sent_bytes))
        check_unpacked(size, limit)


def _with_format(kind: str, source: Source) -> Source:
    source.reading.format = kind
    return source


def _head(file: IO[bytes]) -> bytes:
    file.seek(0)
    head = file.read(_BLOCK)
    file.seek(0)
    return head


def _recognize(file: IO[bytes], patterns: dict[str, bytes]) -> str | None:
    head = _head(file)
    return next((name for name, pattern in patterns.items() if re.match(pattern, head)), None)


def _unpacked(file: IO[bytes], name: str) -> Iterator[bytes]:
    try:
        with _COMPRESSIONS[name][1](file) as content:
            yield from iter(partial(content.read, _BLOCK), b"")
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise unreadable(f"The {name} file is damaged or cut short: {error}") from None


def in_utf8(content: bytes, encoding: str | None) -> IO[bytes]:
    file = in_memory([content])
    if (encoding := encoding or detect_encoding(file)) != "utf-8":
        file = in_memory(to_utf8(file, encoding))
    file.seek(0)
    return file
