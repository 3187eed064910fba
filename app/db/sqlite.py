"""Connections to SQLite, and the space that keeps it usable on a full disk.

To delete is to write, so a file beside the database holds space in reserve. Once the disk is
full that space moves into SQLite's own files, where no other program can take it, and whatever
would add data is refused.
"""

import errno
import os
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

_MOST_RESERVE = 2**24
_PAGE = 4096
#: Inserts into these are refused on a full disk. The other tables still take the few rows that
#: deleting, revoking, erasing and starting up need.
#: An insert that is part of a deletion has the execution option `deletes`.
_GROWING = {"blobs", "chunks", "feedback", "catalog", "jobs", "job_events", "trials", "drift"}
_GROWING |= {"rules", "log_blocks", "feedback_requests", "list_counts"}


class Sqlite:
    def __init__(self, engine: sa.Engine, timeout: float) -> None:
        self.path = Path(engine.url.database or "")
        self._timeout = timeout
        #: Only the service's own database has one, and no backup. It is empty once given up.
        self._reserve = Path(f"{self.path}-reserve")
        sa.event.listen(engine, "connect", self._set_up)
        sa.event.listen(engine, "checkout", self._adjust_reserve)
        sa.event.listen(engine, "before_execute", self._refuse_growth)

    def create(self) -> None:
        for path in (self.path, self._reserve):
            path.touch(mode=0o600)

    def space(self) -> tuple[int, int]:
        """The free bytes on the disk, and the size that the reserve has there."""
        disk = shutil.disk_usage(self.path.parent)
        return disk.free, min(_MOST_RESERVE, disk.total // 8)

    def _reserve_bytes(self) -> int | None:
        with suppress(FileNotFoundError):
            return self._reserve.stat().st_size
        return None

    def _set_up(self, connection: Any, _: object) -> None:
        connection.isolation_level = "IMMEDIATE"
        # First, as even a read makes files.
        self._adjust_reserve(connection)
        log_pages = self.space()[1] // 4 // _PAGE
        pragmas = "synchronous=FULL", "foreign_keys=ON", f"journal_size_limit={2**26}"
        for setting in (*pragmas, f"wal_autocheckpoint={log_pages}"):
            connection.execute(f"PRAGMA {setting}")

    def _adjust_reserve(self, connection: Any, *_: object) -> None:
        if (held := self._reserve_bytes()) is None:
            return
        free, size = self.space()
        if held and free < size / 4:
            os.truncate(self._reserve, held := 0)
            self._take_space(connection, size)
        elif held < size <= free / 2:
            with suppress(OSError):
                _allocate(self._reserve, size)
        # The last connection would delete the log, whose space the next start needs.
        connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, not held)

    def _take_space(self, connection: sqlite3.Connection, size: int) -> None:
        """Leave free pages in the database, and a log that is long enough to be used in turns."""
        fill = "DROP TABLE IF EXISTS filler; CREATE TABLE filler AS SELECT zeroblob({})"
        for script in (
            "PRAGMA busy_timeout=1000; PRAGMA wal_checkpoint",
            f"{fill.format(size // 16)}; DROP TABLE filler; PRAGMA wal_checkpoint",
            f"PRAGMA cache_spill=1; PRAGMA cache_size=10; BEGIN; {fill.format(size // 2)}",
        ):
            with suppress(sqlite3.Error):
                connection.executescript(script)
        connection.rollback()
        connection.executescript(
            f"PRAGMA busy_timeout={self._timeout * 1000:.0f}; PRAGMA cache_size=-2000"
        )

    def has_room(self, connection: sa.Connection) -> bool:
        if (held := self._reserve_bytes()) is None:
            return True
        free, size = self.space()
        return (held > 0 and free >= size) or unused_bytes(connection) >= size

    def _refuse_growth(self, connection: sa.Connection, statement: object, *_: object) -> None:
        if not isinstance(statement, sa.Insert) or statement.table.description not in _GROWING:
            return
        if not statement.get_execution_options().get("deletes"):
            self.require_room(connection)

    def require_room(self, connection: sa.Connection) -> None:
        if not self.has_room(connection):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.path))


def _allocate(path: Path, size: int) -> None:
    with path.open("r+b") as file:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        else:
            file.write(bytes(size))


def pragma(connection: sa.Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())


def unused_bytes(connection: sa.Connection) -> int:
    return pragma(connection, "freelist_count") * pragma(connection, "page_size")
