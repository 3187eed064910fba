import pytest

from fitserve import Client
from tests.support.harness import ADMIN_KEY


@pytest.fixture
def url(shared_server):
    return shared_server("sqlite").url


@pytest.fixture
def fitserve(url):
    with Client(url, ADMIN_KEY) as client:
        yield client
