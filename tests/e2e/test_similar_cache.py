"""A rewording gets the stored reply, a look-alike does not, and wrong hits raise the threshold."""

import pytest
from harness import chat, eventually, key_of, tenants
from thinking_replica import PATHS, is_judging, say, thinking

pytestmark = pytest.mark.numeric

QUESTION = "How do I reset my password?"
REWORDING = "How can I reset my password?"
LOOK_ALIKES = [
    ("How do I enable two-factor authentication?", "How do I disable two-factor authentication?"),
    ("What is 15% of 240?", "What is 15% of 420?"),
    ("Convert miles to kilometres.", "Convert kilometres to miles."),
    ("Is it safe to mix these two drugs?", "Is it unsafe to mix these two drugs?"),
    ("How do I make my coffee stronger?", "How do I make my coffee weaker?"),
    ("Can I give my dog grapes?", "Can I give my cat grapes?"),
]


def similar(check=0, **settings):
    return {"cache": {"mode": "similar", "check": check, "deadline": "30s", **settings}}


def result(router, body, **options):
    return router.send(body, **options).headers["x-reckon-cache"]


def test_a_rewording_hits_on_every_api_and_a_look_alike_misses(serve, replica):
    backend = replica()
    router = serve(backend, reasoning={"mode": "never"}, **similar())
    for api, path in PATHS.items():
        bodies = [chat(text, max_tokens=99, stream=text == REWORDING) for text in (QUESTION, REWORDING)]
        if api == "responses":
            bodies = [{"input": body["messages"], "stream": body["stream"]} for body in bodies]
        first, second = (router.send(body, path) for body in bodies)
        assert (first.headers["x-reckon-cache"], second.headers["x-reckon-cache"]) == ("miss", "similar")
        assert "héllo" in second.body.decode()
    assert len(backend.calls) == 3
    for pair in LOOK_ALIKES:
        assert [result(router, chat(text)) for text in pair] == ["miss", "miss"], pair


def test_only_the_persons_last_words_may_differ(serve, replica):
    router = serve(replica(), reasoning={"mode": "never"}, **similar(), **tenants("a", "b"))

    def results(make, callers="aa"):
        bodies = make(QUESTION, 1), make(REWORDING, 2)
        return [result(router, body, headers=key_of(name)) for body, name in zip(bodies, callers, strict=True)][1]

    def after(text, *earlier):
        return {"messages": [*earlier, {"role": "user", "content": text}]}

    def noted(text, note):
        return chat(f"<system-reminder>The user's plan is number {note}.</system-reminder>\n{text}")

    tools = [{"type": "function", "function": {"name": "f"}}]
    assert results(lambda text, _: noted(text, 0)) == "similar"
    assert results(lambda text, _: after(text, {"role": "system", "content": "Be brief."})) == "similar"
    assert results(noted) == "miss"
    assert results(lambda text, n: after(text, {"role": "system", "content": f"You are bot {n}."})) == "miss"
    assert results(lambda text, _: chat(text), callers="ab") == "miss"
    for fields in ({"tools": tools}, {"temperature": 0.7}, {"logprobs": True}):
        assert results(lambda text, _, own=fields: chat(text, **own)) == "miss", fields
    # The embedder would not read the end of the first, and does not know the language of the second.
    assert results(lambda text, _: chat("I am on a z z z z z z z z z z z z z z z z z z z z bus. " * 5 + text)) == "miss"
    assert results(lambda _, n: chat(f"Wie kann ich denn mein Passwort für das Konto ändern{'?' * n}")) == "miss"


def test_a_missing_verifier_leaves_only_exact_hits(serve, replica, tmp_path):
    router = serve(replica(), **similar(verifier=str(tmp_path)))
    assert [result(router, chat(text)) for text in (QUESTION, REWORDING, QUESTION)] == ["miss", "miss", "hit"]
    assert "the verifier is unavailable" in router.log()


def ask_pairs(router, numbers):
    """The results of the rewordings, each once its check has ended."""
    results = []
    for number in numbers:
        done = len(router.audit(0))
        results += [result(router, chat(text, seed=number)) for text in (QUESTION, REWORDING)][1:]
        router.audit(done + 2)
    return results


@pytest.mark.parametrize("verdict", ["SAME", "DIFFERENT"])
@pytest.mark.threads
def test_hits_are_checked_against_the_model_and_wrong_ones_stop_them(serve, replica, verdict):
    def behaviour(call):
        say(
            call,
            f"Verdict: {verdict}" if is_judging(call) else "Use the link. " + call.json()["messages"][0]["content"],
        )

    router = serve(thinking(replica(), behaviour), reasoning={"mode": "never"}, **similar(check=1))
    results = ask_pairs(router, range(4))
    view = router.api("cache").json()["tenants"][0]
    if verdict == "SAME":
        assert results == ["similar"] * 4 and (view["checked"], view["wrong"], view["threshold"]) == (4, 0, 0.75)
    else:
        assert results == ["similar", "similar", "miss", "miss"]
        assert (view["checked"], view["wrong"], view["threshold"]) == (4, 4, 1)
    hit = router.audit(8)[1]
    assert [call["purpose"] for call in hit["calls"]] == ["cache_check", "judge"] and "replica" not in hit
    assert router.metric("reckon_tenant_tokens_total") == 8 * 31


def test_shadow_mode_measures_similar_hits_without_serving_them(serve, replica):
    backend = thinking(replica(), lambda call: say(call, "Answer: 4" if b"How do" in call.body else "Answer: 5"))
    router = serve(backend, shadow=True, **similar(check=1))
    assert ask_pairs(router, [1]) == ["miss"] and len(backend.calls) == 2
    assert {key: router.audit(2)[1]["cache"][key] for key in ("result", "check")} == {
        "result": "similar",
        "check": "wrong",
    }
    eventually(lambda: router.metric("reckon_cache_checks_total", result="wrong") == 1)
