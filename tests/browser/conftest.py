import contextlib

import pytest
from scenes import busy_router, running
from tab import Tab, start_chromium


def pytest_addoption(parser):
    parser.addoption("--screenshots", help="a folder for a picture of each page, in light, dark and narrow")


@pytest.fixture(scope="session")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture(scope="session")
def busy(tmp_path_factory):
    """Shared, so a test must leave it as it is."""
    with busy_router(tmp_path_factory.mktemp("busy")) as router:
        yield router


@pytest.fixture
def serve(tmp_path_factory):
    """Starts a router of the test's own."""
    with contextlib.ExitStack() as stack:
        yield lambda **config: stack.enter_context(running(tmp_path_factory.mktemp("router"), **config))


@pytest.fixture
def tab(chromium, serve):
    """It asks for `serve` so that it closes before the routers do."""
    opened = Tab(chromium)
    yield opened
    opened.close()
