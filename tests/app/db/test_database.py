"""Migrations, durability and stored bytes."""

import os
import time
from datetime import timedelta

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.datasets import store
from app.db import blobs, schema
from app.db.database import Database
from app.db.migrate import alembic_config
from app.errors import ServiceError, StartupError
from app.jobs.queue.heartbeat import Heartbeat
from app.startup import prepare
from tests.support.harness import Process, eventually


def count(database, table):
    with database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_migrations_build_the_declared_schema(database):
    def ours(name, kind, _):
        return kind != "table" or name in schema.metadata.tables

    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        assert compare_metadata(context, schema.metadata) == []
        if database.is_sqlite:
            pragmas = ("journal_mode", "synchronous", "foreign_keys")
            assert [connection.scalar(sa.text(f"PRAGMA {x}")) for x in pragmas] == ["wal", 2, 1]


def test_skipped_rows_are_carried_over_from_the_first_schema(settings):
    database, now = Database(settings), schema.now()
    warnings = ["2 title row(s) above the table were skipped.", "1 column(s) were skipped."]
    key = {"name": "k", "digest": b"k", "role": "admin", "from_settings": False}
    dataset = {"name": "d", "rows": 1, "columns": [], "part_rows": [1], "warnings": warnings}
    with database.write() as connection:
        command.upgrade(alembic_config(connection), "0001")
        connection.execute(schema.keys.insert().values(id="k", created_at=now, **key))
        connection.execute(schema.blobs.insert().values(id="b", part_sizes=[]))
        datasets = sa.Table("datasets", sa.MetaData(), autoload_with=connection)
        owner = {"id": "d", "key_id": "k", "blob_id": "b", "created_at": now}
        connection.execute(datasets.insert().values(**owner, **dataset))
    prepare(settings, with_admin_key=False)
    stored = store.get(database, "d", None)
    assert ([(x.reason, x.count) for x in stored.skipped], stored.warnings) == (
        [("title", 2)],
        warnings,
    )
    database.engine.dispose()


def test_many_processes_migrate_at_once(tmp_path, database_url):
    runs = [Process(tmp_path, database_url, "migrate").launch() for _ in range(4)]
    assert [(run.process.wait(90), run.log.read_text()) for run in runs] == [(0, "")] * 4


def test_a_newer_schema_is_refused(settings, database):
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StartupError, match="newer fitserve"):
        prepare(settings, with_admin_key=False)


def test_blobs_come_back_whole_or_not_at_all(database):
    parts = [os.urandom(21 * 2**20 + 5), b"small"]
    with blobs.writing(database) as blob:
        for part in parts:
            blob.add_part(part)
        with database.write() as connection:
            blob_id = blob.keep(connection, "key")
    assert [blobs.read_part(database, blob_id, i) for i in (0, 1)] == parts
    with database.write() as connection:
        connection.execute(
            schema.chunks.update().where(schema.chunks.c.part == 1).values(data=b"smell")
        )
    with pytest.raises(ServiceError, match="checksum"):
        blobs.read_part(database, blob_id, 1)


def test_blobs_without_an_owner_are_swept(database):
    with blobs.writing(database) as given_up:
        given_up.add_part(bytes(10 * 2**20))
    assert count(database, schema.chunks) == 0

    blobs.BlobWriter(database).add_part(bytes(10 * 2**20))
    blobs.sweep(database)
    assert count(database, schema.chunks) > 0
    with database.write() as connection:
        connection.execute(
            schema.blobs.update().values(expires_at=schema.now() - timedelta(seconds=1))
        )
    blobs.sweep(database)
    assert count(database, schema.chunks) == count(database, schema.blobs) == 0


def test_a_worker_that_was_kept_from_the_database_judges_no_other(database):
    first, second = Heartbeat(database, 1), Heartbeat(database, 1)
    first.beat()
    second.beat()
    time.sleep(1.1)
    assert first.dead_among({second.worker_id}) == set()

    def found_dead():
        first.beat()
        return first.dead_among({second.worker_id})

    assert not found_dead()
    assert eventually(found_dead) == {second.worker_id}
