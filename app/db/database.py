"""Connections and transactions that behave alike on SQLite and Postgres."""

import secrets
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

import orjson
import sqlalchemy as sa

from app.db import schema
from app.db.sqlite import Sqlite
from app.errors import StartupError
from app.settings import Settings
from models.parsing import to_json

if TYPE_CHECKING:
    from app.db.postgres import Postgres


def new_id() -> str:
    """Unique, and ordered by time, which lists use for paging."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(7)}"


def database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir / "fitserve.db"))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except sa.exc.ArgumentError, ValueError:
        raise StartupError("FITSERVE_DATABASE_URL is not a URL.") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise StartupError("FITSERVE_DATABASE_URL must be postgresql://... or sqlite:///FILE.")
    return url


class Database:
    def __init__(self, settings: Settings) -> None:
        self.url = database_url(settings)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        timeout = settings.database_timeout_seconds
        self.engine = sa.create_engine(
            self.url,
            connect_args={"timeout": timeout} if self.is_sqlite else {},
            pool_timeout=timeout,
            pool_pre_ping=not self.is_sqlite,
            json_serializer=lambda value: to_json(value).decode(),
            json_deserializer=orjson.loads,
            # Statements carry users' rows, which must stay out of logs.
            hide_parameters=True,
        )
        self.postgres: Postgres | None = None
        self.sqlite = Sqlite(self.engine, timeout) if self.is_sqlite else None
        if not self.is_sqlite:
            # The driver takes time and memory to import.
            from app.db import postgres

            self.postgres = postgres.Postgres(self.engine, timeout)

    def allow_long(self, connection: sa.Connection) -> None:
        """Lift the timeout for this transaction, whose work grows with the stored data.

        It still fails when the database falls silent.
        """
        if self.postgres is not None:
            self.postgres.allow_long(connection)

    def read(self) -> sa.Connection:
        return self.engine.connect()

    def write(self) -> AbstractContextManager[sa.Connection]:
        return self.engine.begin()

    def query(self, query: sa.Executable) -> sa.Result[*tuple[Any, ...]]:
        """One read on a connection of its own, with all its rows fetched."""
        with self.read() as connection:
            return connection.execute(query).freeze()()

    def execute(self, statement: sa.Executable) -> int:
        """One write in a transaction of its own. Returns how many rows it changed."""
        with self.write() as connection:
            return connection.execute(statement).rowcount

    @contextmanager
    def exclusive(self) -> Iterator[sa.Connection]:
        """A write that overlaps no other exclusive one, so that what it checks stays true."""
        with self.engine.begin() as connection:
            connection.execute(schema.service.update().values(id=schema.service.c.id))
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Reads that all see one moment, while writers go on."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
                self.allow_long(connection)
            yield connection

    def clock(self) -> sa.ColumnElement[float]:
        """The database's time in seconds."""
        sql = "((julianday('now') - 2440587.5) * 86400)"
        return sa.literal_column(sql if self.is_sqlite else "extract(epoch from now())", sa.Double)

    def living_workers(self) -> sa.Select[str]:
        workers = schema.workers
        return sa.select(workers.c.id).where(workers.c.expires_at > self.clock())


def count(connection: sa.Connection, query: sa.Select[Any]) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(query.subquery())).scalar_one()


def bump_revision(connection: sa.Connection, model_id: str | None = None) -> None:
    """Tell every API process that keys, or one model's versions or aliases, have changed."""
    service, models = schema.service, schema.models
    connection.execute(service.update().values(revision=service.c.revision + 1))
    if model_id is not None:
        changed = models.update().where(models.c.id == model_id)
        connection.execute(changed.values(revision=models.c.revision + 1))
