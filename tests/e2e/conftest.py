import contextlib

import openai
import pytest
from fake_replica import FakeReplica
from harness import MODEL, Router, answers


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
def serve(tmp_path_factory, replica):
    """Starts Reckon in front of some replicas. It uses the screen alone unless `classifier` is given."""
    with contextlib.ExitStack() as stack:

        def start(*replicas, arguments=(), env=None, ready=True, **config):
            models = [{"name": MODEL, "replicas": [r.url for r in replicas]}] if replicas else []
            config = {"models": models, "classifier": {"encoder": "off"}, "threads": 2, **config}
            router = Router(tmp_path_factory.mktemp("router"), config, arguments, env)
            stack.callback(router.stop)
            router.config = config
            router.openai = openai.OpenAI(base_url=router.url + "/v1", api_key="client-key", max_retries=0)
            stack.callback(router.openai.close)
            if ready:
                router.await_ready()
            return router

        yield start
