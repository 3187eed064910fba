import pytest

from tests.support.harness import fresh
from tests.support.planted import FEATURES, mixed_rows


@pytest.fixture(scope="session")
def model(client):
    request = {"rows": mixed_rows(), "target": "label", "features": FEATURES}
    return client.train("xgboost", fresh(), **request)["model"]


@pytest.fixture(scope="session")
def amounts(client):
    """Linear, so that any difference in any cell moves the answer."""
    request = {"rows": mixed_rows(), "target": "amount", "features": FEATURES}
    return client.train("linear", fresh(), **request)["model"]
