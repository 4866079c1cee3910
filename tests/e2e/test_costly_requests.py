"""Requests of unusual shapes. Each is so large that work which grew with its square would not end."""

import hashlib
import json

import pytest
from fake_replica import typed_event
from harness import chat

pytestmark = [pytest.mark.usefixtures("cached_encoder"), pytest.mark.numeric]

EMAIL = "maria.keller@example.org"
MASK = {"classifier": {}, "guards": {"pii": "mask", "budget": "4KB"}}


def test_an_object_of_many_members_is_read_to_its_end(serve, replica):
    one = replica()
    router = serve(one, **MASK)
    members = {f"k{n}": n for n in range(400_000)}
    assert router.send(chat(documents=[{**members, "to": EMAIL}])).status == 200
    assert one.calls[0].json()["documents"] == [{**members, "to": "[EMAIL_ADDRESS_1]"}]


def test_a_message_that_repeats_a_key_is_read_to_its_end(serve, replica):
    one = replica()
    router = serve(one, **MASK)
    body = '{"messages":[{"role":"user",' + '"name":"a",' * 95_000 + '"n":0,' * 400_000 + f'"content":"{EMAIL}"}}]}}'
    assert router.send(body.encode()).status == 200
    assert one.calls[0].json()["messages"][0]["content"] == "[EMAIL_ADDRESS_1]"


def test_a_repeated_key_is_edited_once(serve, replica):
    one = replica()
    router = serve(one, rules=[{"name": "all", "then": {"system_prompt": "Be brief."}}])
    body = "{" + '"instructions":"",' * 1000 + f'"instructions":"{"Long. " * 1000}","input":"Hi"}}'
    assert router.send(body.encode(), "/v1/responses").status == 200
    assert one.calls[0].body.count(b"Be brief.") == 1
    assert one.calls[0].json()["instructions"].count("Long.") == 1000


def test_texts_past_the_limit_are_refused_or_counted_as_unchecked(serve, replica):
    one = replica()
    body = {"query": "Which?", "documents": ["a"] * 100_000 + [EMAIL]}
    reply = serve(one, **MASK).send(body, "/v1/rerank")
    assert reply.status == 413 and "over 100000 separate texts" in reply.error()
    assert not one.calls
    router = serve(one)
    assert router.send(body, "/v1/rerank").status == 200
    assert router.audit(1)[0]["guards"]["unchecked"] > 100_000 + len(EMAIL)


def test_an_event_of_many_strings_is_restored(serve, replica):
    one = replica()
    router = serve(one, **MASK)
    strings = [""] + ["a"] * 200_000 + ["[EMAIL_ADDRESS_1]"]
    one.behaviour = lambda call: call.stream([typed_event("response.completed", response={"tools": strings})])
    lines = router.send({"input": EMAIL, "stream": True}, "/v1/responses").body.decode().splitlines()
    assert json.loads(lines[1].removeprefix("data: "))["response"]["tools"] == [*strings[:-1], EMAIL]


@pytest.mark.parametrize("digits", [False, True], ids=["hashes", "digits"])
def test_values_are_found_in_a_paste_of_hashes_or_digits(serve, replica, digits):
    router = serve(replica())
    sums = [hashlib.sha256(b"%d" % n).hexdigest() for n in range(1500)]
    paste = "".join(str(int(one, 16)) for one in sums) if digits else "\n".join(sums)
    router.send(chat(f"{paste}\n4111 1111 1111 1111\n{paste}\nSSN 536904399\n{paste}"))
    assert router.audit(1)[0]["guards"]["pii"] == {"CREDIT_CARD": 1, "US_SSN": 1}
