import pytest

from tests.support.console import DESK, Console


@pytest.fixture
def console(browser, downloads, tmp_path):
    console = Console(browser.new_page(viewport=DESK), tmp_path, downloads)
    yield console
    console.page.close()
    assert console.faults == []
