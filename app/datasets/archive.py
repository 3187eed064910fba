"""Zip files, opened within limits."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath as Path

from app.datasets.source import unreadable
from app.settings import Settings
from models.errors import LimitError, option, quote, quote_all

#: A member is held in memory while it is read.
_LARGEST_MEMBER = 256 * 2**20
_INDEX_BYTES_PER_MEMBER = 400
_DAMAGE = (zipfile.BadZipFile, NotImplementedError, ValueError, EOFError, OSError, zlib.error)
_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
_TABLES = {".csv", ".tsv", ".tab", ".data", ".dat", ".arff", ".json", ".jsonl", ".ndjson", ".gz"}
_TABLES |= {".parquet", ".arrow", ".feather", ".xlsx", ".xls", ".xlsb", ".xlsm", ".ods"}
_ABOUT = re.compile(r"(?i)readme|licen[sc]e|index$")
type Members = dict[Path, zipfile.ZipInfo]


class _IndexedFile(io.FileIO):
    """`zipfile` takes in its index with one read, so a bound on reads bounds its memory."""

    most_members: int | None = None

    def read(self, size: int | None = -1, /) -> bytes:
        if (most := self.most_members) and (size or 0) > 2**17 + most * _INDEX_BYTES_PER_MEMBER:
            raise _too_many(most)
        return super().read(size)


def _too_many(most: int) -> LimitError:
    return LimitError("too_many_files", f"The zip has more than the limit of {most:,} files.")


@contextmanager
def open_zip(path: str, settings: Settings) -> Iterator[zipfile.ZipFile]:
    with _IndexedFile(path) as file:
        file.most_members = settings.max_archive_members
        try:
            archive = zipfile.ZipFile(file)
        except _DAMAGE as error:
            raise unreadable(f"The zip file is damaged or cut short: {error}") from None
        file.most_members = None
        if len(archive.infolist()) > settings.max_archive_members:
            raise _too_many(settings.max_archive_members)
        yield archive


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > _LARGEST_MEMBER:
        name = quote(member.filename)
        raise LimitError("too_large", f"{name} is past the limit of 256 MiB for a file in a zip.")
    return b"".join(member_blocks(archive, member))


def member_blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    name = quote(member.filename)
    # Other methods unpack without a bound, whatever size the index states.
    plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if member.flag_bits & 1 or not plain:
        raise unreadable(f"{name} is encrypted or unusually packed. Make a plain zip (Deflate).")
    try:
        with archive.open(member) as file:
            yield from iter(partial(file.read, 2**20), b"")
    except _DAMAGE as error:
        raise unreadable(f"The zip file is damaged at {name}: {error}") from None


def content_of(archive: zipfile.ZipFile) -> Members:
    """Without folders, and without the files that systems leave behind."""
    named = ((path_of(member), member) for member in archive.infolist())
    return {Path(name): member for name, member in named if _is_content(name)}


def _is_content(name: str) -> bool:
    hidden = (x.lower() in _SYSTEM_FILES or x.startswith(".") for x in Path(name).parts)
    return not name.endswith("/") and not any(hidden)


def find_tables(members: Members) -> list[Path]:
    """Plain text counts only where nothing is named as a table, as it is more often a README."""
    tables = [x for x in members if x.suffix.lower() in _TABLES]
    texts = [x for x in members if x.suffix.lower() in (".txt", "")]
    return sorted(tables or [x for x in texts if not _ABOUT.match(x.name)])


def choose_table(members: Members, wanted: str | None) -> Path:
    if wanted is not None:
        found = [x for x in members if str(x) == wanted] or [x for x in members if x.name == wanted]
        if len(found) != 1:
            raise unreadable(f"`member` must be one of {quote_all(members)}.")
        return found[0]
    tables = find_tables(members) or list(members)
    if not tables:
        raise unreadable("The zip holds no table, and no image, sound or font of a known format.")
    if len(tables) > 1:
        largest = max(tables, key=lambda x: members[x].file_size)
        raise unreadable(
            f"The zip holds no images or sounds, and several files: {quote_all(tables)}. Name the "
            f"table to read, as in {option('member', largest)}."
        )
    return tables[0]


def describe_others(members: Members, chosen: Path) -> str | None:
    if not (others := [x for x in members if x != chosen]):
        return None
    return f"Only {quote(chosen)} was read. `member` picks {quote_all(others)}."


def path_of(member: zipfile.ZipInfo) -> str:
    """With forward slashes, and in UTF-8 also where the zip's maker did not say so."""
    name = member.filename
    if not member.flag_bits & 0x800:
        try:
            name = name.encode("cp437").decode()
        except UnicodeError:
            name = member.filename
    return name.replace("\\", "/")
