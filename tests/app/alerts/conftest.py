import pytest

from tests.app.db.conftest import database, settings  # noqa: F401
from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver
