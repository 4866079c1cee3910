import contextlib

import pytest
from fake_replica import FakeReplica
from harness import Router


@pytest.fixture
def replica():
    made = FakeReplica()
    yield made
    made.kill()


@pytest.fixture
def serve(tmp_path_factory):
    """Starts Reckon on a configuration, with free loopback ports in place of its own, and waits until it is ready."""
    with contextlib.ExitStack() as stack:

        def start(config, *arguments, env=None):
            router = Router(tmp_path_factory.mktemp("router"), config, arguments, env)
            stack.callback(router.stop)
            router.await_ready()
            return router

        yield start
