"""Connections to Postgres on which nothing waits for ever.

They keep no state in the session, as a pooler may give each transaction another one: nothing is
prepared, and every setting is local to its transaction.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from math import inf
from typing import Any, cast

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen

from app.db.liveness import Liveness

_TICK_SECONDS, _SUSPECT_SECONDS, _PROBE_SECONDS = 0.1, 0.5, 3
#: The server's own timeout comes first, as that keeps the connection.
_GRACE_SECONDS = 2
_LONG_IDLE_SECONDS = 600
_OPTIONS = {
    "prepare_threshold": None,
    "fallback_application_name": "fitserve",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
}
#: No timeout of the server's covers a client that froze in the middle of sending or reading.
_END_STALLED_BLOCKERS = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
        AND application_name = current_setting('application_name')
        AND wait_event IN ('ClientRead', 'ClientWrite')
        AND state_change < now() - make_interval(secs => %s)
        AND pid IN (
            SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity
            WHERE wait_event_type = 'Lock'
        )
"""


class _Silent(psycopg.OperationalError):
    def __init__(self) -> None:
        super().__init__("the server is silent: frozen, cut off or overloaded")


class _Connection(psycopg.Connection[Any]):
    """The driver has no deadline for an answer, and all its waiting goes through `wait`."""

    liveness: Liveness | None = None
    #: Seconds without a byte from the server. A large result that keeps coming may take any time.
    max_silence = inf

    def wait[Result](
        self, gen: PQGen[Result], interval: float = _TICK_SECONDS, timeout: float | None = None
    ) -> Result:
        try:
            return super().wait(self._watch(gen) if timeout is None else gen, interval, timeout)
        except _Silent:
            self.close()
            raise

    def _watch[Result](self, steps: PQGen[Result]) -> PQGen[Result]:
        # Counted in ticks, so that a pause of this process is not held against the server.
        silence, liveness = 0.0, self.liveness
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                silence = 0.0 if ready else silence + _TICK_SECONDS
                if silence > self.max_silence or (liveness and liveness.is_silent and not ready):
                    raise _Silent
                if liveness and ready & psycopg.waiting.Ready.R:
                    liveness.heard()
                elif liveness and silence >= _SUSPECT_SECONDS:
                    liveness.suspect()
                wanted = steps.send(ready)
        except StopIteration as end:
            return cast(Result, end.value)


def _choose_format(cursor: Any, context: Any, **_: object) -> None:
    """With the execution option `binary`, bytes come four times faster than as hexadecimal text."""
    if context is not None and context.execution_options.get("binary"):
        cursor.format = psycopg.pq.Format.BINARY


class Postgres:
    def __init__(self, engine: sa.Engine, timeout: float) -> None:
        self._timeout = timeout
        self._address = dict(engine.dialect.create_connect_args(engine.url)[1])
        self._liveness = Liveness(self._probe)
        sa.event.listen(engine, "do_connect", self._connect)
        sa.event.listen(engine, "connect", self._limit_silence)
        sa.event.listen(engine, "checkin", self._limit_silence)
        sa.event.listen(engine, "begin", self._begin)
        sa.event.listen(engine, "before_cursor_execute", _choose_format, named=True)

    def _connect(self, _dialect: object, _record: object, _args: object, address: Any) -> Any:
        if self._liveness.is_silent:
            raise _Silent
        try:
            connection = _Connection.connect(**({"connect_timeout": 5} | address | _OPTIONS))
        except psycopg.errors.ConnectionTimeout:
            self._liveness.suspect()
            raise
        connection.liveness = self._liveness
        return connection

    def _limit_silence(self, connection: _Connection | None, _: object) -> None:
        if connection is not None:
            connection.max_silence = self._timeout + _GRACE_SECONDS

    def _begin(self, connection: sa.Connection) -> None:
        _set_timeouts(connection, self._timeout, self._timeout)

    def allow_long(self, connection: sa.Connection) -> None:
        _set_timeouts(connection, 0, max(self._timeout, _LONG_IDLE_SECONDS))
        _driver(connection).max_silence = inf

    def _probe(self) -> bool:
        """Whether the server answers. What has made a call wait may be a frozen client's lock."""
        options: Any = self._address | _OPTIONS | {"connect_timeout": _PROBE_SECONDS}
        try:
            with closing(_Connection.connect(**options, autocommit=True)) as connection:
                connection.max_silence = _PROBE_SECONDS
                connection.execute(_END_STALLED_BLOCKERS, [self._timeout / 2])
        except _Silent, psycopg.errors.ConnectionTimeout:
            return False
        except psycopg.Error as error:
            # A refusal, such as for too many connections, is an answer.
            return "Is the server running" not in str(error)
        return True

    @contextmanager
    def connecting_all_engines(self) -> Iterator[None]:
        """For a library that makes an engine of its own, and takes no options for it."""
        sa.event.listen(sa.Engine, "do_connect", self._connect)
        try:
            yield
        finally:
            sa.event.remove(sa.Engine, "do_connect", self._connect)


def _driver(connection: sa.Connection) -> _Connection:
    return cast(_Connection, connection.connection.driver_connection)


def _set_timeouts(connection: sa.Connection, statement: float, idle: float) -> None:
    if not _driver(connection).autocommit:
        connection.exec_driver_sql(
            f"SET LOCAL statement_timeout = {statement * 1000:.0f};"
            f"SET LOCAL idle_in_transaction_session_timeout = {idle * 1000:.0f}"
        )


def is_pooled(connection: sa.Connection) -> bool:
    """A pooler makes up the process id that it gives a client."""
    serving = connection.scalar(sa.select(sa.func.pg_backend_pid()))
    return bool(serving != _driver(connection).info.backend_pid)
