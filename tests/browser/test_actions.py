"""The buttons change the router, after a confirmation and with a token that may."""

from harness import chat, eventually, key_of, tenants
from scenes import PROMPTS, api
from selenium.webdriver import Keys


def states(router, headers=None):
    known = {one["url"]: one["state"] for one in api(router, "fleet", headers=headers)["replicas"]}
    return [known[replica.url] for replica in router.replicas]


def test_a_replica_is_drained_quarantined_reset_and_restored(tab, serve):
    router = serve(replicas=2)
    first, second = router.replicas
    tab.open(router, "fleet")
    tab.press(f"Drain {first.url}")
    tab.press("Cancel")
    assert states(router) == ["up", "up"]

    for action, state in (("Drain", "drained"), ("Quarantine", "quarantined")):
        tab.act(action, first.url)
        tab.sees(state, "tbody tr:first-child")
        assert states(router) == [state, "up"]
    assert [router.send(chat(f"Customer {n}")).status for n in range(4)] == [200] * 4
    assert (len(first.calls), len(second.calls), tab.figures()["Replicas up"]) == (0, 4, "1 of 2")
    tab.press(f"Drain {second.url}")
    assert "No other replica of its model is up" in tab.text("dialog")
    tab.press("Cancel")

    first.behaviour = lambda call: call.reply({})
    tab.act("Reset cache", first.url)
    assert [call.target for call in first.calls] == ["/reset_prefix_cache"]
    tab.act("Restore", first.url)
    assert states(router) == ["up", "up"] and tab.text("#toast") == f"{first.url} is restored."


def test_a_rollout_is_weighted_promoted_and_rolled_back(tab, serve):
    router = serve(prompts=PROMPTS, rollouts=[{"name": "tone", "weight": 0.1, "prompt": "shop", "version": "v2"}])

    def weight():
        return api(router, "rollouts")["rollouts"][0]["weight"]

    tab.open(router, "rollouts")
    tab.press("Set weight tone")
    tab.paste("dialog input", "250")
    tab.type(Keys.ENTER)
    assert tab.texts("dialog") and weight() == 0.1
    tab.paste("dialog input", "25")
    tab.type(Keys.ENTER)
    tab.sees("on 25% of conversations")
    assert weight() == 0.25
    for action, state, wanted in (("Promote", "promoted", 1), ("Roll back", "rolled back", 0)):
        tab.act(action, "tone")
        tab.sees(state)
        assert weight() == wanted


def test_forgetting_a_tenant_changes_its_salt(tab, serve):
    router = serve(**tenants("acme"))
    router.send(chat(), headers=key_of("acme"))
    tab.open(router, "tenants")
    tab.act("Forget", "acme")
    router.send(chat(), headers=key_of("acme"))
    assert len({call.json()["cache_salt"] for call in router.replicas[0].calls}) == 2


def test_a_token_is_asked_for_and_its_scope_holds(tab, serve):
    router = serve(admin={"tokens": [{"name": s, "token": f"key-{s}", "scope": s} for s in ("read", "operate")]})
    url = router.replicas[0].url
    tab.expected_failures = ["status of 401", "status of 403"]
    tab.open(router, "fleet")
    assert tab.focused() == "Token" and "not accepted" not in tab.text()
    tab.type("wrong", Keys.ENTER)
    tab.sees("That token was not accepted")
    tab.type("key-read", Keys.ENTER)
    tab.press(f"Drain {url}")
    tab.press("Drain")
    tab.sees("This token may only read", "dialog")
    assert states(router, key_of("read")) == ["up"]

    tab.driver.refresh()
    tab.sees("1 of 1")
    kept = tab.script("[Object.values(sessionStorage), localStorage.length, document.cookie, location.hash]")
    assert kept == [["key-read"], 0, "", "#/fleet"]
    tab.press("Sign out")
    eventually(lambda: tab.focused() == "Token")
    assert tab.script("sessionStorage.length") == 0 and "1 of 1" not in tab.text()
    tab.type("key-operate", Keys.ENTER)
    tab.act("Drain", url)
    assert states(router, key_of("read")) == ["drained"]
