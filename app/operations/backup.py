"""A backup is one SQLite file with fitserve's tables, whichever database it came from."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from pydantic import SecretStr

from app import scratch
from app.db import schema
from app.db.database import Database
from app.db.migrate import migrate
from app.db.schema import ACTIVE
from app.errors import StartupError
from app.jobs.queue.durable import Producer
from app.settings import Settings

#: Workers belong to one deployment, and so does the queue, which is filled again from the jobs.
#: Messages for the webhook would be stale by the time of a restore.
_LEFT_OUT = (schema.workers, schema.webhook_messages)
_TABLES = [table for table in schema.metadata.sorted_tables if table not in _LEFT_OUT]


_PREFIX = ".fitserve-backup-"
_REMOVE_AT_END_OF_INPUT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], True)"


@contextmanager
def _work_folder(parent: Path) -> Iterator[Path]:
    """A small second process removes it as soon as this one ends, even by SIGKILL.

    Where both die at once, the next use of the same place does.
    """
    scratch.sweep(parent, _PREFIX)
    with scratch.owned_folder(parent, _PREFIX) as folder:
        command = [sys.executable, "-I", "-S", "-c", _REMOVE_AT_END_OF_INPUT, str(folder)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
            yield folder


def _open_file(settings: Settings, path: Path) -> Database:
    url = SecretStr(f"sqlite:///{path}")
    database = Database(settings.model_copy(update={"database_url": url}))
    migrate(database)
    return database


@contextmanager
def open_backup(settings: Settings, path: Path) -> Iterator[Database]:
    """A copy, because an older backup is migrated, which must not change the file itself."""
    for place in (settings.data_dir, settings.scratch_dir):
        place.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _work_folder(settings.scratch_dir) as folder:
        backup = _open_file(settings, shutil.copyfile(path, folder / "backup"))
        try:
            if backup.query(sa.select(schema.keys.c.id).limit(1)).scalar() is None:
                raise StartupError(f"{path} is not a backup of a fitserve that has served.")
            yield backup
        finally:
            backup.engine.dispose()


def open_existing(settings: Settings) -> Database:
    database = Database(settings)
    if database.is_sqlite and not Path(database.url.database or "").exists():
        raise StartupError(f"There is no database at {database.url.database}.")
    return database


def _copy(source: sa.Connection, target: sa.Connection) -> None:
    owned = sa.select(schema.blobs.c.id).where(schema.blobs.c.expires_at.is_(None))
    wanted = {"blobs": schema.blobs.c.id.in_(owned), "chunks": schema.chunks.c.blob_id.in_(owned)}
    for table in reversed(_TABLES):
        target.execute(table.delete())
    for table in _TABLES:
        # In key order, a search comes before the jobs that helped it.
        query = table.select().where(wanted.get(table.name, sa.true())).order_by(*table.primary_key)
        batch = 8 if table in (schema.chunks, schema.log_blocks) else 200
        found = source.execute(query.execution_options(yield_per=batch))
        for rows in found.mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in rows])


def back_up(settings: Settings, path: Path) -> None:
    if path.exists():
        raise StartupError(f"{path} exists. Choose another name.")
    database = open_existing(settings)
    # Written beside its place and then moved there, so that a backup that exists is whole.
    with _work_folder(path.resolve().parent) as folder:
        copy = _open_file(settings, partial := folder / "backup")
        with database.snapshot() as source, copy.write() as target:
            _require_same_schema(source, target)
            _copy(source, target)
        with copy.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=DELETE")
        copy.engine.dispose()
        partial.chmod(0o600)
        os.replace(partial, path)


def _require_same_schema(source: sa.Connection, target: sa.Connection) -> None:
    revision = sa.text("SELECT version_num FROM alembic_version")
    if source.scalar(revision) != target.scalar(revision):
        raise StartupError("Back this database up with the release of fitserve that it runs under.")


def restore(settings: Settings, path: Path) -> None:
    """The target is migrated already. The copy is one transaction."""
    database = Database(settings)
    with open_backup(settings, path) as backup:
        queue = Producer(database, None)
        with backup.read() as source, database.exclusive() as target:
            users_data = (schema.datasets, schema.models, schema.jobs)
            if any(target.scalar(sa.select(x.c.id).limit(1)) for x in users_data):
                raise StartupError("The database has data. Restore into a new one.")
            _copy(source, target)
            active = schema.jobs.update().where(schema.jobs.c.state.in_(ACTIVE))
            requeued = active.values(state="queued").returning(schema.jobs.c.id)
            for job_id in target.scalars(requeued).all():
                queue.enqueue(target, job_id)
            if not database.is_sqlite:
                last = target.scalar(sa.select(sa.func.max(schema.alias_moves.c.id))) or 1
                sequence = sa.func.pg_get_serial_sequence("alias_moves", "id")
                target.execute(sa.select(sa.func.setval(sequence, last)))
