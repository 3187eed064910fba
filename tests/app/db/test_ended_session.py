"""A session that Postgres ends is an outage: a request gets a 503, and a job another attempt."""

import pytest
import sqlalchemy as sa

from app.errors import to_service_error
from tests.support.harness import eventually


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_transaction_that_was_idle_for_too_long(database):
    with database.read() as connection:
        pid = connection.scalar(sa.select(sa.func.pg_backend_pid()))
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 50")
        session = sa.text(f"SELECT 1 FROM pg_stat_activity WHERE pid = {pid}")
        eventually(lambda: not database.query(session).scalar())
        with pytest.raises(sa.exc.DBAPIError) as ended:
            connection.execute(sa.select(1))
    assert to_service_error(ended.value).code == "database_unavailable"
