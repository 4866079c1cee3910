"""The fixtures that start Reckon and its replicas."""

import contextlib

import openai
import pytest
from fake_replica import FakeReplica
from front import Envoy, Settings
from harness import MODEL, Router, answers
from postgresql import PostgreSql


@pytest.fixture(scope="session")
def cached_encoder():
    answers("embed", texts=[""])


@pytest.fixture
def replica():
    """Makes fake replicas."""
    made = []

    def make(*arguments, **options):
        made.append(FakeReplica(*arguments, **options))
        return made[-1]

    yield make
    for one in made:
        one.kill()


@pytest.fixture
def postgresql():
    server = PostgreSql()
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """A value for the key `database`."""
    return str(tmp_path / "reckon.db") if request.param == "sqlite" else request.getfixturevalue("postgresql").url


@pytest.fixture
def shell():
    """How requests reach Reckon: "http", or through Envoy in the mode "duplex" or "buffered"."""
    return "http"


@pytest.fixture
def serve(tmp_path_factory, replica, shell):
    """Starts Reckon in front of some replicas. It uses the screen alone unless `classifier` is given."""
    with contextlib.ExitStack() as stack:

        def start(*replicas, arguments=(), env=None, ready=True, wrapper=(), **config):
            models = [{"name": MODEL, "replicas": [r.url for r in replicas]}] if replicas else []
            config["ext_proc"] = {"notice": "1ms", **config.get("ext_proc", {})}
            config = {"models": models, "classifier": {"encoder": "off"}, "threads": 2, **config}
            if shell != "http":
                arguments = [*arguments, "--ext-proc", "0"]
            router = Router(tmp_path_factory.mktemp("router"), config, arguments, env, wrapper)
            stack.callback(router.stop)
            if ready:
                router.await_ready()
            if shell != "http":
                envoy = Envoy(tmp_path_factory.mktemp("envoy"), Settings(router.ext_proc_port, mode=shell))
                stack.callback(envoy.stop)
                router.port, router.url = envoy.port, envoy.url
            router.config = config
            router.openai = openai.OpenAI(base_url=router.url + "/v1", api_key="client-key", max_retries=0)
            stack.callback(router.openai.close)
            return router

        yield start
