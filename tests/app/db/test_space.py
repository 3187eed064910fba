"""Deleted data gives its space back."""

import os

import pytest
import sqlalchemy as sa

from app.db import blobs, schema, space
from app.db.migrate import migrate
from app.db.sqlite import pragma

MIB = 2**20
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def store(database, data):
    with blobs.writing(database) as blob:
        blob.add_part(data)
        with database.write() as connection:
            return blob.keep(connection, "key")


def usage(database):
    with database.read() as connection:
        return space.usage(database, connection)


def delete_before_another(database):
    """The gap is not at the file's end, where a truncation would do."""
    deleted, data = store(database, os.urandom(12 * MIB)), os.urandom(2 * MIB)
    kept = store(database, data)
    with database.write() as connection:
        blobs.release(connection, [deleted])
    blobs.sweep(database)
    return lambda: blobs.read_part(database, kept, 0) == data


def test_a_vacuum_gives_back_what_is_reclaimable(database):
    if database.is_sqlite:
        with database.read() as connection:
            # As an earlier release made its files.
            connection.connection.executescript("PRAGMA auto_vacuum=NONE; VACUUM")
        migrate(database)
    is_intact = delete_before_another(database)
    before = usage(database)
    assert before.reclaimable == pytest.approx(12 * MIB, rel=0.15)
    space.vacuum(database)
    after = usage(database)
    assert (after.reclaimable, is_intact()) == (0, True)
    assert after.size < before.size - 11 * MIB
    if database.is_sqlite:
        with database.read() as connection:
            assert pragma(connection, "auto_vacuum") == 2


@on_sqlite
def test_a_new_sqlite_file_shrinks_in_steps(database):
    is_intact = delete_before_another(database)
    space.shrink(database)
    assert database.sqlite.path.stat().st_size < 6 * MIB
    assert is_intact()


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_vacuum_shrinks_the_indexes_of_an_emptied_table(database):
    empty = usage(database).size
    rows = "SELECT md5(n::text), n FROM generate_series(1, 50000) n"
    database.execute(sa.text(f"INSERT INTO workers (id, expires_at) {rows}"))
    database.execute(schema.workers.delete())
    space.vacuum(database)
    assert usage(database).size < empty + MIB
