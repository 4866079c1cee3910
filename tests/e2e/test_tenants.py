import hashlib
import json
import threading
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from fake_replica import behave, chat_answer
from harness import MODEL, SECRET, chat, eventually, key_of, read_reply, run, tenants

pytestmark = pytest.mark.both_shells

ROUTES = ["chat/completions", "completions", "responses", "messages", "embeddings", "rerank", "chat/completions/batch"]


def salt(router, one, headers, **fields):
    assert router.send(chat(**fields), headers=headers).status == 200
    return one.calls[-1].json()["cache_salt"]


def test_a_key_names_the_tenant_and_goes_no_further(serve, replica):
    one = replica()
    hashed = {"name": "b", "api_keys": ["SHA256:" + hashlib.sha256(b"key-b").hexdigest()]}
    router = serve(one, secret=SECRET, tenants=[*tenants("a")["tenants"], hashed])
    for headers in [
        {},
        key_of("c"),
        {"Authorization": "key-a"},
        {"x-api-key": ""},
        {"x-api-key": hashed["api_keys"][0]},
    ]:
        assert (
            router.send(chat(), headers=headers).status == router.send(b"", "/v1/models", "GET", headers).status == 401
        )
    assert router.send(chat(), "/v1/messages").json()["error"]["type"] == "authentication_error"
    assert not one.calls
    steering = {"X-Vllm-Priority": "-9", "X-data-parallel-rank": "1", "x-gateway-destination-endpoint": "127.0.0.1:1"}
    for headers in (key_of("a"), {"x-api-key": "key-b"}):
        router.send(chat(priority=-9, kv_transfer_params={}), headers={**headers, **steering})
        assert not {*one.calls[-1].json()} & {"priority", "kv_transfer_params"}
        assert not any(one.calls[-1].headers[name] == value for name, value in (headers | steering).items())
    records = router.audit(13)
    assert sorted(record["tenant"] for record in records if record["status"] == 200) == ["a", "b"]
    written = json.dumps(records) + router.log() + router.admin("/metrics").body.decode()
    assert not any(secret in written for secret in ("key-a", "key-b", SECRET, one.calls[0].json()["cache_salt"]))


def test_a_browsers_preflight_needs_no_key_and_carries_nothing(serve, replica):
    backend = replica()
    router = serve(models=[{"name": MODEL, "replicas": [backend.url], "api_key": "its own"}], **tenants("a"))
    reply = router.send(chat(), method="OPTIONS")
    assert (reply.status, reply.headers["x-reckon-model"]) == (200, None)
    assert (backend.calls[0].body, backend.calls[0].headers["authorization"]) == (b"", None)


def test_salts_part_tenants_on_every_route_and_on_every_router(serve, replica):
    one = replica()
    config = tenants("a", "b", c={"group": "g"}, d={"group": "g"}, u={"scope": "user"}, w={"scope": "workflow"})
    router, second, other = serve(one, **config), serve(one, **config), serve(one, **{**config, "secret": SECRET + "x"})
    own = salt(router, one, key_of("a"))
    assert len(own) <= 128 and own.isalnum() and own == salt(second, one, key_of("a"))
    for path in ROUTES:
        router.send(chat(), f"/v1/{path}", headers=key_of("a"))
        assert one.calls[-1].json()["cache_salt"] == own, path
    assert salt(router, one, key_of("c")) == salt(router, one, key_of("d"))
    distinct = [own, salt(other, one, key_of("a")), salt(router, one, key_of("b")), salt(router, one, key_of("c"))]
    distinct += [salt(router, one, key_of(name), cache_salt=own) for name in "ab"]
    distinct += [salt(router, one, key_of("u"), user=name) for name in "xy"]
    distinct += [salt(router, one, {**key_of("w"), "x-workflow-id": name}) for name in "xy"]
    assert len(set(distinct)) == len(distinct)
    router.send(b'{"cache_salt":"x","messages":[],"cache_s\\u0061lt":null}', headers=key_of("a"))
    assert json.loads(one.calls[-1].body, object_pairs_hook=list).count(("cache_salt", own)) == 1
    assert one.calls[-1].body.count(b"cache_s") == 1


def test_tokens_are_checked_against_the_issuers_keys(serve, replica):
    one, issuer = replica(), replica()
    keys = {"RS256": rsa.generate_private_key(65537, 2048), "ES256": ec.generate_private_key(ec.SECP256R1())}
    public = [
        {**jwt.get_algorithm_by_name(name).to_jwk(key.public_key(), as_dict=True), "kid": name}
        for name, key in keys.items()
    ]
    issuer.pages["/jwks"] = {"keys": public}
    router = serve(
        one, **tenants("a"), identity={"jwt": {"jwks": issuer.url + "/jwks", "issuer": "i", "audience": "r"}}
    )

    def status(algorithm="RS256", key=keys["RS256"], **changes):
        claims = {"iss": "i", "aud": ["x", "r"], "exp": time.time() + 60, "tenant": "a", **changes}
        token = jwt.encode(claims, key, algorithm, {"kid": "ES256" if algorithm == "ES256" else "RS256"})
        return router.send(chat(), headers={"Authorization": f"Bearer {token}"}).status

    assert status() == status("ES256", keys["ES256"]) == 200
    wrong = [{"iss": "j"}, {"aud": "x"}, {"exp": 1}, {"exp": None}, {"nbf": time.time() + 999}, {"tenant": "b"}]
    assert {status(**changes) for changes in wrong} == {401}
    assert status(key=rsa.generate_private_key(65537, 2048)) == status("none", None) == status("HS256", "k" * 32) == 401


@pytest.mark.parametrize(("trusted", "status"), [("127.0.0.0/8", 200), ("10.0.0.0/8", 401)])
def test_only_a_trusted_proxy_may_name_the_tenant(serve, replica, trusted, status):
    router = serve(
        replica(), **tenants("a"), identity={"proxy": {"header": "X-Team", "from": trusted, "api_keys": "key-p"}}
    )
    assert router.send(chat(), headers={"x-team": "a", **key_of("p")}).status == status
    assert router.send(chat(), headers={"x-team": "a"}).status == 401
    assert router.send(chat(), headers={"x-team": "z", **key_of("p")}).status == 401


def test_failover_stays_within_a_tenants_models_and_pools(serve, replica):
    own, shared, spare = replica(), replica(), replica("spare")
    models = [
        {"name": MODEL, "replicas": [shared.url], "pools": {"vault": [own.url]}, "fallback": "spare"},
        {"name": "spare", "replicas": [spare.url]},
    ]
    router = serve(models=models, **tenants(a={"pools": "vault"}, b={"models": "spare"}))
    assert router.send(chat(), headers=key_of("b")).headers["x-reckon-model"] == "spare"
    assert router.send(chat(model=MODEL), headers=key_of("b")).status == 404
    assert MODEL.encode() not in router.send(b"", "/v1/models", "GET", key_of("b")).body
    assert router.send(chat(), headers=key_of("a")).status == 200
    own.kill()
    assert router.send(chat(), headers=key_of("a")).status == 503
    assert (len(own.calls), len(shared.calls), len(spare.calls)) == (1, 0, 1)


def test_a_stored_response_is_its_tenants_alone_also_after_a_restart(serve, replica):
    one = replica()
    first = serve(one, **tenants("a", "b"))
    name = first.send({"input": "Hi"}, "/v1/responses", headers=key_of("a")).json()["id"]
    for router in (first, serve(one, **tenants("a", "b"))):
        for tenant, status in (("a", 200), ("b", 404)):
            assert router.send(b"", f"/v1/responses/{name}", "GET", key_of(tenant)).status == status
            body = {"input": "And?", "previous_response_id": name, "request_id": name}
            assert router.send(body, "/v1/responses", headers=key_of(tenant)).status == status
    assert len(one.stored) == 3


def test_each_limit_answers_429_and_says_when_to_come_back(serve, replica):
    one, release = replica(), threading.Event()
    limits = {"r": {"requests_per_minute": 2}, "t": {"tokens_per_minute": 600}, "c": {"concurrency": 1}}
    router = serve(one, **tenants("free", **{name: {"limits": own} for name, own in limits.items()}))
    one.behaviour = lambda call: call.reply(
        {**chat_answer(call)[0], "usage": {"prompt_tokens": 1, "completion_tokens": 999}}
    )
    for name, allowed, wait in (("r", 2, 30), ("t", 1, 40)):
        replies = [(router.send(chat(), headers=key_of(name)), time.sleep(0.05))[0] for _ in range(allowed + 1)]
        assert [reply.status for reply in replies] == [200] * allowed + [429]
        assert abs(int(replies[-1].headers["retry-after"]) - wait) <= 3
    one.behaviour = lambda call: (release.wait(30), behave(call))
    with router.begin(chat(), headers=key_of("c")) as held:
        eventually(lambda: len(one.calls) == 4)
        assert router.send(chat(), headers=key_of("c")).status == 429
        release.set()
        assert read_reply(held).status == router.send(chat(), headers=key_of("free")).status == 200
    eventually(lambda: router.send(chat(), headers=key_of("c")).status == 200)


def caching(one, honours_salts):
    seen = set()

    def answer(call):
        body = call.json()
        if call.target == "/tokenize":
            return call.reply({"tokens": [honours_salts and body["chat_template_kwargs"]["enable_thinking"]]})
        key = (str(body["messages"]), honours_salts and body.get("cache_salt"))
        cached = 64 * (key in seen)
        seen.add(key)
        return call.reply({**chat_answer(call)[0], "usage": {"prompt_tokens_details": {"cached_tokens": cached}}})

    one.behaviour = answer
    return one


def test_check_tells_whether_salts_and_the_switch_work(replica):
    replicas = [caching(replica(), True), caching(replica(), False), replica()]
    done = run("check", "--json", *(f"--backend={one.url}" for one in replicas))
    rows = json.loads(done.stdout)["rows"]
    assert [row["result"] for row in rows if row["check"] == "salt"] == ["honoured", "ignored", "unknown"]
    assert [row["result"] for row in rows if row["check"] == "switch"] == ["works", "no effect", "unknown"]
    assert done.returncode == 1


def test_tenants_can_be_kept_off_a_replica_that_ignores_salts(serve, replica):
    good, bad = caching(replica(), True), caching(replica(), False)
    router = serve(good, bad, **tenants("a", "b"), require_salts=True)
    eventually(lambda: router.send(chat(), headers=key_of("a")).status == 200 and "not shown to honour" in router.log())
    assert {router.send(chat(str(n)), headers=key_of("b")).status for n in range(8)} == {200}
    assert len(bad.calls) == 3
