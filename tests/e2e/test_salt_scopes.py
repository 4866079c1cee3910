"""What divides a cache salt or a response's id, and which replicas `require_salts` lets a tenant use."""

import json

import pytest
from fake_replica import chat_answer
from harness import MODEL, SECRET, chat, eventually, key_of, run, tenants
from test_tenants import caching, salt


def test_each_way_to_name_a_cache_gives_a_salt_of_its_own(serve, replica):
    one = replica()
    router = serve(one, **tenants("g", member={"group": "g"}, u={"scope": "user"}, w={"scope": "workflow"}))
    salts = [salt(router, one, key_of(name)) for name in ("g", "member", "u")]
    salts += [salt(router, one, {**key_of("u"), "x-user-id": name}) for name in "xy"]
    salts += [salt(router, one, key_of("u"), metadata={"user_id": name}) for name in "xy"]
    # The same letters, divided differently between the workflow and the client's own salt.
    for workflow, own in [("ab", "c"), ("a", "bc")]:
        salts.append(salt(router, one, {**key_of("w"), "x-workflow-id": workflow}, cache_salt=own))
    assert len(set(salts)) == len(salts)


def test_the_routes_outside_v1_get_the_salt_but_for_the_tokenizers(serve, replica):
    one = replica()
    router = serve(one, **tenants("a"))
    own = salt(router, one, key_of("a"))
    paths = ["/generate", "/inference/v1/generate", "/cohere/v2/chat", "/v2/embed", "/score", "/classify", "/pooling"]
    for path in [*paths, "/tokenize", "/detokenize"]:
        assert router.send(chat(), path, headers=key_of("a")).status == 200
        assert one.calls[-1].json().get("cache_salt") == (own if path in paths else None), path


def test_forgetting_a_tenant_gives_its_group_a_new_salt(serve, replica):
    one = replica()
    router = serve(one, **tenants(a={"group": "g"}, b={"group": "g"}))
    old = salt(router, one, key_of("b"))
    assert router.api("forget", "a").status == 200
    assert salt(router, one, key_of("a")) == salt(router, one, key_of("b")) != old


def test_a_response_id_is_good_only_unchanged_and_under_its_secret(serve, replica):
    one = replica()
    router = serve(one, **tenants("a"))
    name = router.send({"input": "Hi"}, "/v1/responses", headers=key_of("a")).json()["id"]
    other = serve(one, **{**tenants("a"), "secret": SECRET + "x"})
    assert other.send(b"", f"/v1/responses/{name}", "GET", key_of("a")).status == 404
    for at in (len("resp_"), len(name) - 1):
        changed = name[:at] + ("1" if name[at] == "0" else "0") + name[at + 1 :]
        assert router.send(b"", f"/v1/responses/{changed}", "GET", key_of("a")).status == 404
    assert len(one.calls) == 1


def test_an_id_that_the_replica_chose_is_its_tenants_alone_until_it_is_forgotten(serve, replica):
    one = replica()
    one.behaviour = lambda call: call.reply({"id": "resp_own", "object": "response", "output": []})
    router = serve(one, **tenants("a", "b"))

    def fetch(name):
        return router.send(b"", "/v1/responses/resp_own", "GET", key_of(name)).status

    router.send({"input": "Hi"}, "/v1/responses", headers=key_of("a"))
    assert [fetch("a"), fetch("b")] == [200, 404]
    assert router.api("forget", "a").status == 200
    assert fetch("a") == 404


@pytest.mark.parametrize(
    ("config", "status"),
    [
        (tenants("a"), 200),
        (tenants(a={"group": "g"}, b={"group": "g"}), 200),
        (tenants(a={"scope": "user"}), 503),
        (tenants("a", "b"), 503),
        (tenants("a", b={"models": MODEL}), 503),
    ],
    ids=["one tenant", "one group", "users", "two tenants", "two tenants that are bound differently"],
)
def test_a_replica_that_ignores_salts_serves_only_where_there_is_one_salt(serve, replica, config, status):
    router = serve(caching(replica(), False), **config, require_salts=True)
    eventually(lambda: "not shown to honour" in router.log())
    assert router.send(chat(), headers=key_of("a")).status == status


def test_a_replica_that_caches_nothing_is_not_taken_to_honour_salts(serve, replica):
    one, good = replica(), caching(replica(), True)
    usage = {"prompt_tokens_details": {"cached_tokens": 0}}
    one.behaviour = lambda call: call.reply({**chat_answer(call)[0], "usage": usage} if "chat" in call.target else {})
    rows = json.loads(run("check", "--json", "--backend", one.url).stdout)["rows"]
    assert [row["result"] for row in rows if row["check"] == "salt"] == ["unknown"]
    router = serve(one, good, **tenants("a", "b"), require_salts=True, scheduling={"policy": "round-robin"})
    eventually(lambda: "not shown to honour" in router.log() and router.send(chat(), headers=key_of("a")).status == 200)
    one.calls.clear()
    assert {router.send(chat(), headers=key_of("a")).status for _ in range(4)} == {200}
    assert not one.calls


def test_a_replica_is_tested_again_after_it_has_been_down(serve, replica):
    one = caching(replica(), True)
    router = serve(one, **tenants("a", "b"), require_salts=True)
    eventually(lambda: router.send(chat(), headers=key_of("a")).status == 200)
    one.kill()
    eventually(lambda: "barred by require_salts" in router.send(chat(), headers=key_of("a")).error())
    caching(one, False).start()
    eventually(lambda: "not shown to honour" in router.log() and router.metric("reckon_replica_up"))
    assert router.send(chat(), headers=key_of("a")).status == 503
