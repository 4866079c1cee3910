"""Retries, fallbacks and reloads keep to a tenant's pools and models, a forced model and a quarantine."""

import threading

from harness import MODEL, chat, eventually, key_of, read_reply, tenants
from test_lifecycle import reload


def fail(call):
    call.reply({}, 500)


def test_tenants_that_differ_only_in_pools_or_in_models_are_retried_apart(serve, replica):
    red, blue, spare = replica(), replica(), replica("spare")
    red.behaviour = blue.behaviour = spare.behaviour = fail
    models = [
        {"name": MODEL, "pools": {"red": [red.url], "blue": [blue.url]}, "fallback": "spare"},
        {"name": "spare", "replicas": [spare.url]},
    ]
    config = tenants(r={"pools": "red"}, b={"pools": "blue"}, m={"models": MODEL}, s={"models": "spare"})
    router = serve(models=models, **config)
    for name, reached in [("r", [red]), ("b", [blue]), ("m", [red, blue]), ("s", [spare])]:
        assert router.send(chat(), headers=key_of(name)).status == 500
        assert [one.url for one in (red, blue, spare) if one.calls] == [one.url for one in reached], name
        for one in reached:
            one.calls.clear()


def test_a_forced_model_has_no_fallback(serve, replica):
    private, public = replica("private"), replica("public")
    private.behaviour = fail
    models = [
        {"name": "private", "replicas": [private.url], "fallback": "public"},
        {"name": "public", "replicas": [public.url]},
    ]
    rule = {"name": "r", "when": {"headers": {"x-private": "*"}}, "then": {"model": "private", "force_model": True}}
    router = serve(models=models, rules=[rule])
    assert (router.send(chat(), headers={"x-private": "1"}).status, public.calls) == (500, [])
    assert router.send(chat(model="private")).headers["x-reckon-model"] == "public"


def test_a_removed_tenants_request_is_not_retried_on_the_new_fleet(serve, replica):
    old, new, release = replica(), replica(), threading.Event()
    old.behaviour = lambda call: release.wait(30) and fail(call)
    router = serve(old, **tenants("stays", "goes"))
    with router.begin(chat(), headers=key_of("stays")) as stays, router.begin(chat(), headers=key_of("goes")) as goes:
        eventually(lambda: len(old.calls) == 2)
        router.write_config({**router.config, **tenants("stays"), "models": [{"name": MODEL, "replicas": [new.url]}]})
        reload(router)
        release.set()
        assert [read_reply(one).status for one in (stays, goes)] == [200, 500]
    assert router.send(chat(), headers=key_of("goes")).status == 401
    assert len(new.calls) == 1


def test_a_quarantined_replica_is_not_asked_even_for_its_stored_responses(serve, replica):
    one = replica()
    router = serve(one, **tenants("a"))
    name = router.send({"input": "Hi"}, "/v1/responses", headers=key_of("a")).json()["id"]
    for order, status in [("drain", 200), ("quarantine", 503)]:
        assert router.api(order, one.url).status == 200
        assert router.send(b"", f"/v1/responses/{name}", "GET", key_of("a")).status == status
    assert len(one.calls) == 2


def test_served_names_the_tenants_of_failed_attempts_within_its_period(serve, replica):
    first, second = replica(), replica()
    first.behaviour = fail
    router = serve(first, second, **tenants("a"), scheduling={"policy": "round-robin"})
    assert router.send(chat(), headers=key_of("a")).status == 200
    assert router.audit(1)[0]["tried"] == [first.url]
    assert router.api("served", first.url, since="2001-01-01").json()["tenants"] == ["a"]
    assert router.api("served", first.url, since="2999-01-01").json()["tenants"] == []
