import pytest

from app.db.database import Database
from app.settings import Settings
from app.startup import prepare


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(data_dir=tmp_path, database_url=database_url)


@pytest.fixture
def database(settings):
    prepare(settings, with_admin_key=False)
    database = Database(settings)
    yield database
    database.engine.dispose()
