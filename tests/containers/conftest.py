import contextlib
import socket

import pytest
from engine import podman
from fake_replica import FakeReplica


@pytest.fixture(scope="session", autouse=True)
def own_network():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run these with `make test-containers`"


@pytest.fixture
def replica():
    """On the port that the shipped configuration names, and on every interface of the tests' own network."""
    made = FakeReplica(host="0.0.0.0", port=8000)
    yield made
    made.kill()


@pytest.fixture
def start():
    """Starts a container, and returns its id."""
    with contextlib.ExitStack() as stack:

        def run(*arguments):
            container = podman("run", "--detach", "--network=host", *arguments)
            stack.callback(podman, "rm", "--force", "--time=0", container)
            stack.callback(lambda: print(podman("logs", container)))
            return container

        yield run
