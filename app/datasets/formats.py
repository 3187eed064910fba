"""Recognize a file by its content, unpack and decode it, and hand it to its reader."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from tempfile import NamedTemporaryFile
from typing import IO

import charset_normalizer

from app.datasets import columnar, records
from app.datasets.archive import open_zip
from app.datasets.delimited import read_delimited
from app.datasets.options import ReadOptions
from app.datasets.pictures import read_pictures
from app.datasets.source import Source, unreadable
from app.settings import Settings
from models.errors import LimitError

_BLOCK = 2**20
_MARKS = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "xlsx",
}
_WORKBOOK_MARKS = {"[Content_Types].xml", "mimetype"}
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*[\[{\]]|\{\s*["}])')
_JSON_LINES = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*\{(?!\s*"(?:rows|data)"\s*:\s*\[\s*\{).*\}\s*?(?:\n\s*\{|$)'
)


@contextmanager
def open_source(file: IO[bytes], options: ReadOptions, settings: Settings) -> Iterator[Source]:
    with ExitStack() as stack:

        def new_file() -> IO[bytes]:
            return stack.enter_context(NamedTemporaryFile(dir=settings.scratch_dir))

        def rewritten(blocks: Iterable[bytes]) -> IO[bytes]:
            copy = new_file()
            for block in blocks:
                check_unpacked_size(copy.tell() + len(block), settings)
                copy.write(block)
            return copy

        if _head(file).startswith(b"\x1f\x8b"):
            file = rewritten(_gunzip(file))
        head = _head(file)
        if not head:
            raise unreadable("The file is empty. Send it as the body, or as the form field `file`.")
        marked = (x for mark, x in _MARKS.items() if head.startswith(mark))
        kind: str | None = options.format or next(marked, None)
        if kind == "parquet":
            yield columnar.read_parquet(file, settings)
        elif kind == "arrow":
            yield columnar.read_arrow(file, settings)
        elif kind == "xlsx":
            archive = stack.enter_context(open_zip(file.name, settings))
            yield _read_archive(file, archive, options, settings)
        else:
            if (encoding := options.encoding or detect_encoding(file)) != "utf-8":
                file = rewritten(to_utf8(file, encoding))
            head = _head(file)
            if kind == "jsonl" or (kind != "csv" and _JSON_LINES.match(head)):
                yield records.read_json_lines(file, settings.max_columns)
            elif head and (kind == "json" or (kind is None and _JSON.match(head))):
                yield records.read_json(file, settings.max_columns)
            else:
                yield read_delimited(file, options, settings.max_columns, new_file=new_file)


def check_unpacked_size(size: int, settings: Settings) -> None:
    if size > settings.max_decompressed_size:
        limit = settings.max_decompressed_size.human_readable()
        raise LimitError("too_large", f"The file unpacks to more than the limit of {limit}.")


def _head(file: IO[bytes]) -> bytes:
    file.seek(0)
    head = file.read(_BLOCK)
    file.seek(0)
    return head


def _gunzip(file: IO[bytes]) -> Iterator[bytes]:
    try:
        yield from iter(partial(gzip.GzipFile(fileobj=file, mode="rb").read, _BLOCK), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise unreadable(f"The gzip file is damaged or cut short: {error}") from None


def _read_archive(
    file: IO[bytes], archive: zipfile.ZipFile, options: ReadOptions, settings: Settings
) -> Source:
    check_unpacked_size(sum(member.file_size for member in archive.infolist()), settings)
    if options.format == "xlsx" or _WORKBOOK_MARKS.intersection(archive.namelist()):
        from app.datasets.workbook import read_workbook

        return read_workbook(file, options, settings.max_columns)

    def read_table(content: bytes) -> Source:
        table = in_utf8(content, options.encoding)
        return read_delimited(table, options, settings.max_columns)

    return read_pictures(archive, options, read_table, settings.max_columns)


def detect_encoding(file: IO[bytes]) -> str:
    """Judged on the first block that is not plain ASCII, where encodings begin to differ."""
    file.seek(0)
    while (sample := file.read(_BLOCK)) and sample.isascii() and b"\0" not in sample:
        pass
    if not sample:
        return "utf-8"
    # Any table in UTF-16 has NUL bytes, and no other has.
    candidates = ["utf_16", "utf_16_le", "utf_16_be"] if b"\0" in sample else ["utf_8", "cp1252"]
    if b"\0" not in sample:
        lines = (sample + file.readline(_BLOCK)).splitlines()
        sample = b"\n".join([*(x for x in lines if not x.isascii()), *lines[:10]])
    match = charset_normalizer.from_bytes(sample, cp_isolation=candidates).best()
    if match is None:
        raise unreadable(
            "This is not a table in UTF-8, UTF-16 or Windows-1252. If it is text, name its "
            "`encoding`, such as encoding=gb18030."
        )
    return codecs.lookup(match.encoding).name


def to_utf8(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
        while block := text.read(_BLOCK):
            yield block.encode()
        text.detach()
    except (ValueError, LookupError) as error:
        raise unreadable(f"The file is not {encoding} ({error}). Name its `encoding`.") from None


def in_utf8(content: bytes, encoding: str | None) -> io.BytesIO:
    file = io.BytesIO(content)
    if (encoding := encoding or detect_encoding(file)) != "utf-8":
        file = io.BytesIO(b"".join(to_utf8(file, encoding)))
    file.seek(0)
    return file
