import os
import shutil
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
import sqlalchemy as sa
from hypothesis import settings
from playwright.sync_api import sync_playwright

pytest.register_assert_rewrite("tests.support.harness")

from tests.support.harness import ROOT, THREAD_SETTINGS, Client, Process, Server, fresh  # noqa: E402
from tests.support.networks import write_small_bert, write_small_resnet  # noqa: E402

Process.preloaded = True
os.environ.update(THREAD_SETTINGS)
# A service then logs each fork of a process that has a second thread.
os.environ["PYTHONWARNINGS"] = "always:This process:DeprecationWarning"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

POSTGRES_URL = os.environ.get("FITSERVE_TEST_POSTGRES_URL")
DATABASES = ["sqlite", "postgres"]
#: For a test that spreads its cases over both databases, and must run them all with one.
SECOND_DATABASE = "postgres" if POSTGRES_URL else "sqlite"
#: For a slow test of what processes do, whose queries other tests run on both databases.
on_second_database = pytest.mark.parametrize("server", [SECOND_DATABASE], indirect=True)
#: These go first, so that no process is left with one when the other has finished.
SLOW_FILES = [
    "app/test_faults.py",
    "models/families/test_contract.py",
    "app/jobs/test_jobs.py",
    "app/operations/test_schedules.py",
    "app/operations/test_operations.py",
    "app/console/test_jobs.py",
    "frozen/test_frozen.py",
    "models/insight/test_diagnose.py",
    "models/features/test_features.py",
    "app/recommend/test_serving.py",
    "test_manual.py",
    "test_tutorials.py",
    "models/families/test_neural.py",
    "models/families/test_conv.py",
    "test_project.py",
    "app/registry/test_networks.py",
    "app/jobs/kinds/test_search.py",
    "app/api/test_openapi_fuzz.py",
    "app/datasets/test_external.py",
    "app/console/test_views.py",
    "app/registry/test_registry.py",
    "models/training/test_driver.py",
    "app/datasets/test_forms.py",
    "app/isolation/test_waits.py",
    "app/predictions/test_performance.py",
    "app/predictions/test_faults.py",
    "app/test_one_answer.py",
]


def pytest_collection_modifyitems(items):
    ranks = {(ROOT / "tests" / x).resolve(strict=True): i for i, x in enumerate(SLOW_FILES)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


@contextmanager
def new_database(kind):
    """Yields the URL of an empty database, or None for the default SQLite file."""
    if kind == "sqlite":
        yield None
        return
    if POSTGRES_URL is None:
        pytest.skip("needs Postgres: set FITSERVE_TEST_POSTGRES_URL")
    name = fresh("test").replace("-", "_")
    with psycopg.connect(POSTGRES_URL, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield sa.make_url(POSTGRES_URL).set(database=name).render_as_string(hide_password=False)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=DATABASES)
def database_url(request):
    with new_database(request.param) as url:
        yield url


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory):
    """Settings that allow a tiny network of each kind."""
    return {
        "text_encoders": str(write_small_bert(tmp_path_factory.mktemp("encoder"))),
        "pretrained_bases": str(write_small_resnet(tmp_path_factory.mktemp("base"))),
    }


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory, pretrained):
    """One service per database, started on first need, for tests that leave it running."""
    servers = {}
    with ExitStack() as stack:

        def get(kind):
            if kind not in servers:
                url = stack.enter_context(new_database(kind))
                # No worker takes over here, so the usual, rarer heartbeats will do.
                server = Server(
                    tmp_path_factory.mktemp(kind), url, worker_expiry_seconds=None, **pretrained
                )
                # Most tests thus meet a service that imported what a user's would, in that order.
                server.preloaded = kind != "sqlite"
                servers[kind] = stack.enter_context(server)
            return servers[kind]

        yield get
    for server in servers.values():
        assert not server.errors()
        assert "is multi-threaded" not in server.log.read_text()


@pytest.fixture(params=DATABASES)
def server(request, shared_server):
    return shared_server(request.param)


@pytest.fixture
def api(server):
    """A client of each database's service in turn."""
    return server.client


@pytest.fixture(scope="session")
def client(shared_server):
    """A client for tests in which the database plays no part."""
    return shared_server("sqlite").client


@pytest.fixture
def connect():
    """Makes further clients, and closes them."""
    with ExitStack() as stack:
        yield lambda url, key: stack.enter_context(Client(url, key))


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(downloads):
    is_firefox = os.environ.get("FITSERVE_TEST_BROWSER") == "firefox"
    names = ["firefox-esr", "firefox"] if is_firefox else ["chromium", "chromium-browser"]
    if (path := next(filter(None, map(shutil.which, names)), None)) is None:
        pytest.skip(f"needs a browser: install {names[0]}")
    options = {"executable_path": path, "downloads_path": downloads}
    with sync_playwright() as playwright:
        if is_firefox:
            yield playwright.firefox.launch(**options, channel="moz-firefox")
        else:
            yield playwright.chromium.launch(**options, args=["--disable-quic"])
