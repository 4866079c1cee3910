import pytest
from fixtures import replica, serve, shell  # noqa: F401
from real_vllm import starting


@pytest.fixture(scope="session")
def vllms(tmp_path_factory):
    """The URLs of two."""
    with starting(tmp_path_factory.mktemp("vllm")) as first, starting(tmp_path_factory.mktemp("vllm")) as second:
        yield [first(), second()]
