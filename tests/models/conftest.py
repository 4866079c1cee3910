import pytest


def pytest_addoption(parser):
    parser.addoption("--data", help="a folder of JSONL files whose prompts and texts are added to the built-in ones")


@pytest.fixture(scope="session")
def texts(request):
    from common import read_texts

    return sorted(set(read_texts(request.config.getoption("--data"))))
