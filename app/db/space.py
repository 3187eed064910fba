"""How much of the disk the database takes, and how what was deleted is given back."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from app.db import blobs, schema
from app.db.database import Database
from app.db.sqlite import Sqlite, pragma, unused_bytes
from app.errors import StartupError

_INCREMENTAL = 2
_PAGES_PER_WRITE = 256
#: Less is not worth a rewrite, and SQLite needs a few free pages on a full disk.
_LEAST_BYTES = 2**20
_ROW_HEADER_BYTES, _LEAST_WASTED_SHARE, _LOCK_TRIES = 32, 0.15, 50


@dataclass(frozen=True)
class Usage:
    size: int
    #: On Postgres an estimate.
    reclaimable: int


def usage(database: Database, connection: sa.Connection, thorough: bool = False) -> Usage:
    """On Postgres only `thorough` reads all tables. Otherwise that of the blobs stands for them."""
    if database.sqlite is not None:
        files = (Path(f"{database.sqlite.path}{suffix}") for suffix in ("", "-wal"))
        return Usage(sum(x.stat().st_size for x in files if x.exists()), unused_bytes(connection))
    size = connection.scalar(sa.select(sa.func.pg_database_size(sa.func.current_database())))
    tables = schema.metadata.sorted_tables if thorough else [schema.chunks]
    return Usage(size, sum(_wasted(connection, table) for table in tables))


def free_bytes(database: Database, data_dir: Path) -> dict[str, int]:
    """By disk. Postgres does not tell how full its own is."""
    folders = {"data": data_dir}
    if database.sqlite is not None:
        folders["database"] = database.sqlite.path.parent
    return {name: shutil.disk_usage(x).free for name, x in folders.items() if x.exists()}


def shrink(database: Database) -> None:
    """SQLite's incremental vacuum, in short steps so that other writers are not blocked."""
    if database.sqlite is None:
        return
    with database.read() as connection:
        if pragma(connection, "auto_vacuum") != _INCREMENTAL:
            return
        while unused_bytes(connection) > 2 * _LEAST_BYTES:
            # Only a script runs this to its end.
            connection.connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_WRITE})")
            time.sleep(0.01)
        connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").close()


def vacuum(database: Database) -> None:
    blobs.sweep(database)
    if database.sqlite is not None:
        _vacuum_sqlite(database, database.sqlite)
        return
    with database.read() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        database.allow_long(connection)
        for table in schema.metadata.sorted_tables:
            connection.exec_driver_sql(f'VACUUM "{table.name}"')
            if _wasted(connection, table):
                _rewrite(connection, table)


def _vacuum_sqlite(database: Database, sqlite: Sqlite) -> None:
    shrink(database)
    with database.read() as connection:
        if pragma(connection, "auto_vacuum") != _INCREMENTAL:
            size = pragma(connection, "page_count") * pragma(connection, "page_size")
            # A temporary copy, and the log.
            if sqlite.space()[0] < (needed := 2 * (size - unused_bytes(connection))):
                raise StartupError(
                    f"The first vacuum of this file needs {needed:,} free bytes beside it. Free "
                    "some, or back up to another disk and restore into a new data folder."
                )
            connection.connection.executescript("PRAGMA auto_vacuum=INCREMENTAL; VACUUM")
        # On a full disk the log's space is what lets deletions go on.
        mode = "TRUNCATE" if sqlite.has_room(connection) else "PASSIVE"
        connection.exec_driver_sql(f"PRAGMA wal_checkpoint({mode})").close()


def _wasted(connection: sa.Connection, table: sa.Table) -> int:
    """Bytes beyond what the rows take, where that is more than their ordinary overhead."""
    cells = [sa.func.coalesce(sa.func.pg_column_size(x), 0) for x in table.columns]
    rows = sa.func.coalesce(sa.func.sum(sum(cells, sa.literal(_ROW_HEADER_BYTES))), 0)
    sizes = sa.func.pg_table_size(table.name), sa.func.pg_indexes_size(table.name)
    size, indexes, used = connection.execute(sa.select(*sizes, rows).select_from(table)).one()
    # An index never shrinks by itself, and a new one is smaller than twice its rows.
    wasted = int(size - used + max(0, indexes - 2 * used))
    return wasted if wasted > max(_LEAST_BYTES, size * _LEAST_WASTED_SHARE) else 0


def _rewrite(connection: sa.Connection, table: sa.Table) -> None:
    file = sa.select(sa.func.pg_relation_filenode(table.name))
    before = connection.scalar(file)
    for _ in range(_LOCK_TRIES):
        # To wait for the lock, as behind a backup, would hold up everyone who comes later.
        connection.exec_driver_sql(f'VACUUM (FULL, SKIP_LOCKED) "{table.name}"')
        if connection.scalar(file) != before:
            return
        time.sleep(0.1)
    raise StartupError(
        f"The table {table.name} stayed in use, as during a backup, or belongs to another role. "
        "Try again later, as its owner."
    )
