"""No call waits for ever, and none that makes progress is cut short."""

from contextlib import suppress

import pytest
import sqlalchemy as sa

from app.db import schema
from app.db.database import Database
from app.db.migrate import migrate
from app.errors import to_service_error
from tests.support.harness import eventually

on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


@pytest.fixture
def database(settings):
    migrate(patient := Database(settings))
    patient.engine.dispose()
    database = Database(settings.model_copy(update={"database_timeout_seconds": 1}))
    yield database
    database.engine.dispose()


def takes_the_lock(database):
    try:
        with database.exclusive():
            return True
    except sa.exc.DBAPIError as error:
        return to_service_error(error).status != 503 and pytest.fail(str(error))


def test_a_wait_for_the_lock_ends(database, settings):
    holder = Database(settings)
    with holder.exclusive() as connection:
        if not holder.is_sqlite:
            connection.exec_driver_sql("SET LOCAL application_name = 'an operator'")
        assert not takes_the_lock(database)
    holder.engine.dispose()
    assert takes_the_lock(database)


@on_postgres
def test_only_a_long_transaction_may_pass_the_timeout(database):
    with pytest.raises(sa.exc.OperationalError, match="statement timeout"):
        database.query(sa.select(sa.func.pg_sleep(60)))
    with database.snapshot() as connection:
        connection.execute(sa.select(sa.func.pg_sleep(3.5)))
    assert database.query(sa.text("SHOW statement_timeout")).scalar() == "1s"


@on_postgres
@pytest.mark.parametrize("mid_statement", [False, True])
def test_a_client_that_stalls_loses_the_lock(database, mid_statement):
    with suppress(sa.exc.DBAPIError), database.exclusive() as connection:
        connection.execute(schema.service.update().values(revision=7))
        if mid_statement:
            # As in a batch of inserts, where the server's timeouts do not run.
            wire = connection.connection.driver_connection.pgconn
            wire.enter_pipeline_mode()
            wire.send_query_params(b"SELECT 1", None)
            wire.send_flush_request()
            wire.flush()
        eventually(lambda: takes_the_lock(database))
        connection.invalidate()
        connection.rollback()
    assert database.query(sa.select(schema.service.c.revision)).scalar() == 0
