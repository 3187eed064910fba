import pytest

from tests.support.console import DESK, Console


@pytest.fixture
def console(browser, tmp_path):
    console = Console(browser.new_page(viewport=DESK), tmp_path)
    yield console
    console.page.close()
    assert console.faults == []
