from fixtures import cached_encoder, database, postgresql, replica, serve, shell  # noqa: F401


def pytest_generate_tests(metafunc):
    has = metafunc.definition.get_closest_marker
    if has("both_shells") and not has("http_only") and "shell" in metafunc.fixturenames:
        metafunc.parametrize("shell", ["http", "duplex", "buffered"])
