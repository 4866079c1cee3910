"""Reckon in front of one real vLLM with two data-parallel ranks."""

import re
import urllib.request

import pytest
from harness import chat
from real_vllm import starting

pytestmark = pytest.mark.timeout(1200)


def test_each_conversation_finds_its_cache_on_its_own_rank(serve, tmp_path):
    def turn(reader, count):
        texts = [f"Reader {reader} says {number}. " * 30 for number in range(2 * count + 1)]
        messages = [{"role": ["user", "assistant"][n % 2], "content": text} for n, text in enumerate(texts)]
        return chat(messages=messages, max_tokens=2)

    with starting(tmp_path, ranks=2) as wait:
        url = wait()
        router = serve(arguments=["--backend", url])
        turns = [[router.send(turn(reader, count)).json()["usage"] for reader in range(5)] for count in range(3)]
        ranks = [record["rank"] for record in router.audit(15)]
        with urllib.request.urlopen(url + "/metrics") as page:
            counted = re.findall(
                r'^vllm:e2e_request_latency_seconds_count{engine="(\d)".* (\S+)$', page.read().decode(), re.M
            )

    assert set(ranks) == {0, 1} and ranks == ranks[:5] * 3
    assert {int(rank): float(count) for rank, count in counted} == {rank: ranks.count(rank) for rank in (0, 1)}
    for earlier, later in zip(turns[0] + turns[1], turns[1] + turns[2], strict=True):
        assert later["prompt_tokens_details"]["cached_tokens"] > earlier["prompt_tokens"] - 64
