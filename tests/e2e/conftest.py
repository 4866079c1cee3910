import os

from fixtures import cached_encoder, replica, serve, shell  # noqa: F401


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_shells") or (
        os.environ.get("ALL") and "shell" in metafunc.fixturenames
    ):
        metafunc.parametrize("shell", ["http", "duplex", "buffered"])
