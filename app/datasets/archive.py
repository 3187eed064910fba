"""Zip files, opened within limits."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from app.datasets.source import unreadable
from app.settings import Settings
from models.errors import LimitError, quote

#: A member is held in memory while it is read.
_LARGEST_MEMBER = 256 * 2**20
_INDEX_BYTES_PER_MEMBER = 400
_DAMAGE = (zipfile.BadZipFile, NotImplementedError, ValueError, EOFError, OSError, zlib.error)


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
    name = quote(member.filename)
    if member.file_size > _LARGEST_MEMBER:
        raise LimitError("too_large", f"{name} is past the limit of 256 MiB for a file in a zip.")
    # Other methods unpack without a bound, whatever size the index states.
    plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if member.flag_bits & 1 or not plain:
        raise unreadable(f"{name} is encrypted or unusually packed. Make a plain zip (Deflate).")
    try:
        with archive.open(member) as file:
            return file.read(member.file_size)
    except _DAMAGE as error:
        raise unreadable(f"The zip file is damaged at {name}: {error}") from None


def path_of(member: zipfile.ZipInfo) -> str:
    """With forward slashes, and in UTF-8 also where the zip's maker did not say so."""
    name = member.filename
    if not member.flag_bits & 0x800:
        try:
            name = name.encode("cp437").decode()
        except UnicodeError:
            name = member.filename
    return name.replace("\\", "/")
