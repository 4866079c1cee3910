"""Keys and tenants that are made while Reckon runs."""

import json
import time

import pytest
from harness import MODEL, SECRET, chat, eventually, key_of, run, tenants


def new_key(router, tenant="a", name="laptop", **fields):
    reply = router.resource("POST", "keys", tenant=tenant, name=name, **fields)
    assert reply.status == 200, reply.body
    return reply.json()


def ask(router, key, **fields):
    return router.send(chat(**fields), headers={"Authorization": f"Bearer {key['key']}"})


def test_a_key_works_at_once_outlasts_a_restart_and_is_stored_only_as_a_hash(serve, replica, database):
    server = replica()
    router = serve(server, database=database, **tenants("a"))
    key = new_key(router)
    assert ask(router, key).status == router.send(chat(), headers=key_of("a")).status == 200
    assert server.calls[0].json()["cache_salt"] == server.calls[1].json()["cache_salt"]
    made, used, _ = router.audit(3)
    assert (made["action"], made["target"], used["key"]) == ("create-key", key["id"], key["id"])
    router.kill()
    again = serve(server, database=database, **tenants("a"))
    assert ask(again, key).status == 200
    assert again.api("keys").json() == {"keys": [{name: key[name] for name in key if name != "key"}]}
    files = [router.audit_path, router.log_path, *router.log_path.parent.parent.glob("*/*.db*")]
    assert not any(key["key"].encode() in path.read_bytes() for path in files)


def test_without_a_database_the_first_key_makes_one(serve, replica):
    router = serve(replica(), **tenants("a"))
    assert "`database" in router.api("usage").error()
    assert not (router.log_path.parent / "reckon.db").exists()
    key = new_key(router)
    router.kill()
    assert ask(serve(replica(), state=str(router.log_path.parent / "state.json"), **tenants("a")), key).status == 200


def test_every_change_reaches_another_router(serve, replica, database):
    first, second = (serve(replica(), database=database, secret=SECRET) for _ in range(2))
    assert first.resource("POST", "tenants", name="new", priority="low").status == 200
    key = new_key(first, "new")
    assert (ask(first, key).status, first.send(chat()).status) == (200, 401)
    eventually(lambda: ask(second, key).status == 200 and second.send(chat()).status == 401, seconds=5)
    assert second.resource("DELETE", f"keys/{key['id']}").status == 200
    assert ask(second, key).status == 401
    eventually(lambda: ask(first, key).status == 401, seconds=5)
    assert first.resource("DELETE", f"keys/{key['id']}").status == 404


def test_a_removed_tenant_leaves_no_key_cache_or_response_on_any_router(serve, replica, database):
    server, responses = replica(), []
    router, other = (serve(server, database=database, secret=SECRET) for _ in range(2))
    keys = []
    for _ in range(2):
        assert router.resource("POST", "tenants", name="a/b ü").status == 200
        keys.append(new_key(router, "a/b ü"))
        assert [ask(router, key).status for key in keys] == [401] * (len(keys) - 1) + [200]
        headers = {"Authorization": f"Bearer {keys[-1]['key']}"}
        eventually(lambda: other.send(chat()).status == 401 and ask(other, keys[-1]).status == 200)
        responses.append(other.send({"input": "Hi"}, "/v1/responses", headers=headers).json()["id"])
        fetched = [other.send(b"", f"/v1/responses/{name}", "GET", headers).status for name in responses]
        assert fetched == [404] * (len(keys) - 1) + [200]
        assert router.resource("DELETE", "tenants/a%2Fb%20%C3%BC").status == 200
        assert router.send(chat()).status == 401
        eventually(lambda: ask(other, keys[-1]).status == 401)
    assert len({call.json().get("cache_salt") for call in server.calls if call.body} - {None}) == 2


def test_the_keys_of_a_tenant_that_has_left_the_file_do_not_come_back(serve, replica, tmp_path):
    config = {"database": str(tmp_path / "reckon.db")}
    key = new_key(serve(replica(), **config, **tenants("a")))
    router = serve(replica(), **config, **tenants("b"))
    assert router.resource("POST", "tenants", name="a").status == 200
    assert ask(router, key).status == 401


def test_a_proxy_may_vouch_for_tenants_that_are_all_in_the_database(serve, replica):
    identity = {"proxy": {"header": "x-team", "from": ["127.0.0.1"]}}
    router = serve(replica(), database="reckon.db", secret=SECRET, identity=identity)
    assert router.send(chat(), headers={"x-team": "a"}).status == 401
    router.resource("POST", "tenants", name="a")
    assert router.send(chat(), headers={"x-team": "a"}).status == 200


def test_rotation_and_expiry(serve, replica):
    router = serve(replica(), **tenants("a"))
    first = new_key(router, expires="2999-01-01T02:00:00.5+02:00")
    assert first["expires"] == "2999-01-01T00:00:00Z"
    second = router.resource("POST", f"keys/{first['id']}/rotate", grace=3600).json()
    assert [ask(router, key).status for key in (first, second)] == [200, 200]
    third = router.resource("POST", f"keys/{first['id']}/rotate").json()
    assert [ask(router, key).status for key in (first, second, third)] == [401, 401, 200]
    soon = time.strftime("%FT%TZ", time.gmtime(time.time() + 1))
    assert router.resource("POST", f"keys/{first['id']}/expire", expires=soon).status == 200
    eventually(lambda: ask(router, third).status == 401)
    assert soon in ask(router, third).error()
    assert router.api("keys").json()["keys"][0]["state"] == "expired"


def test_a_key_is_held_to_its_own_models_and_limits_and_to_its_tenants(serve, replica):
    failing, other = replica(), replica("other")
    failing.behaviour = lambda call: call.reply({}, 500)
    models = [
        {"name": MODEL, "replicas": [failing.url], "fallback": "other"},
        {"name": "other", "replicas": [other.url]},
    ]
    router = serve(models=models, **tenants(a={"limits": {"requests_per_minute": 5}}))
    bound = new_key(router, models=[MODEL])
    assert [ask(router, bound, model=name).status for name in (MODEL, "other")] == [500, 404]
    assert not other.calls
    slow = new_key(router, models=["other"], limits={"requests_per_minute": 1})
    assert ask(router, slow).status == 200
    assert "the key is over its limit of 1" in ask(router, slow).error()
    generous = new_key(router, limits={"requests_per_minute": 100})
    assert [ask(router, generous, model="other").status for _ in range(3)] == [200, 200, 429]


@pytest.mark.parametrize(
    ("path", "fields", "status", "words"),
    [
        ("keys", {"tenant": "nobody", "name": "n"}, 404, "no tenant"),
        ("keys", {"tenant": "${HOME}", "name": "n"}, 404, "${HOME}"),
        ("keys", {"tenant": "a"}, 400, '"name"'),
        ("keys", {"tenant": "a", "name": "n\x00"}, 400, "control characters"),
        ("keys", {"tenant": "a", "name": "n", "expires": "2999-02-30T00:00:00Z"}, 400, "not a time"),
        ("keys", {"tenant": "a", "name": "n", "models": ["Qwen/Qwen3-8b"]}, 400, MODEL),
        ("keys", {"tenant": "a", "name": "n", "limits": {"budget": {"per": "day"}}}, 400, "no amount"),
        ("keys", {"tenant": "a", "name": "n", "limit": {}}, 400, '"limits"'),
        ("tenants", {"name": "a"}, 400, "configuration file"),
        ("tenants", {"name": "b", "api_keys": ["k"]}, 400, "/api/v1/keys"),
        ("tenants", {"name": "b", "pools": ["none"]}, 400, "no such pool"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(serve, replica, path, fields, status, words):
    router = serve(replica(), **tenants("a"))
    reply = router.resource("POST", path, **fields)
    assert (reply.status, words in reply.error()) == (status, True), reply.body
    assert router.api("keys").json() == {"keys": []}


def test_a_token_that_may_only_read_changes_no_key(serve, replica):
    router = serve(replica(), admin={"tokens": [{"name": "eye", "token": "t", "scope": "read"}]}, **tenants("a"))
    token = {"Authorization": "Bearer t"}
    assert router.resource("GET", "keys", token).status == 200
    assert router.resource("POST", "keys", token, tenant="a", name="n").status == 403
    assert router.resource("DELETE", "keys/key_1", token).status == 403
    assert [(row["by"], row["action"]) for row in router.audit(2)] == [("eye", "create-key"), ("eye", "revoke-key")]


def test_the_command_line_manages_a_tenant_and_its_key(serve, replica):
    router = serve(replica(), secret=SECRET)

    def admin(*arguments):
        done = run("admin", *arguments, "--admin", router.admin_port, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    admin("set-tenant", "r&d", "--settings", '{"weight": 2}')
    key = admin("create-key", "r&d", "--name", "ci", "--settings", '{"limits": {"concurrency": 4}}')
    assert [one["limits"] for one in admin("keys", "r&d")["keys"]] == [{"concurrency": 4}]
    assert admin("keys", "r")["keys"] == []
    rotated = admin("rotate-key", key["id"], "--grace", 60)
    assert ask(router, key).status == ask(router, rotated).status == 200
    admin("expire-key", key["id"])
    assert ask(router, rotated).status == 401
    admin("revoke-key", key["id"])
    admin("remove-tenant", "r&d")
    assert admin("keys")["keys"] == []
