"""Bring the database to this code's schema. Safe when many processes do it at once."""

import secrets
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

import migrations
from app.db import schema
from app.db.database import Database
from app.errors import StartupError

_POSTGRES_LOCK = 0x66697473


def alembic_config(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option(
        "script_location", str(Path(migrations.__file__).parent).replace("%", "%%")
    )
    return config


def migrate(database: Database) -> None:
    with database.write() as connection:
        if database.is_sqlite:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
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
