"""Bring the database to this code's schema. Safe when many processes do it at once."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

import migrations
from app.db import schema
from app.db.database import Database
from app.db.sqlite import pragma
from app.errors import StartupError

_POSTGRES_LOCK, _LIBRARY_LOCK = 0x66697473, 0x66697474


def alembic_config(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option(
        "script_location", str(Path(migrations.__file__).parent).replace("%", "%%")
    )
    return config


def migrate(database: Database) -> None:
    with database.write() as connection:
        if database.is_sqlite:
            # An older file takes this at its first `fitserve vacuum`.
            if not pragma(connection, "page_count"):
                connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            database.allow_long(connection)
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
        try:
            command.upgrade(alembic_config(connection), "head")
        except CommandError as error:
            raise StartupError(
                f"The database was written by a newer fitserve ({error}). Upgrade this one."
            ) from None
        if connection.scalar(sa.select(schema.service.c.id)) is None:
            row = {"id": 1, "revision": 0, "token_secret": secrets.token_hex(32)}
            connection.execute(schema.service.insert().values(row))


@contextmanager
def library_migration(database: Database) -> Iterator[None]:
    """One process at a time, for a library whose own lock is a session's, which poolers lose."""
    if database.postgres is None:
        yield
        return
    # Polled, and without parameters: either way a snapshot would stay open, for which
    # CREATE INDEX CONCURRENTLY waits.
    lock = f"SELECT pg_try_advisory_xact_lock({_LIBRARY_LOCK})"
    with database.read() as connection:
        while not connection.exec_driver_sql(lock).scalar():
            connection.rollback()
            time.sleep(0.1)
        try:
            with database.postgres.connecting_all_engines():
                yield
        finally:
            # Not a rollback, which fails where the server has ended the idle transaction.
            connection.invalidate()
