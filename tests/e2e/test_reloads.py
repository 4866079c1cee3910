"""What a reload carries over, what it drops, and what goes on meanwhile."""

import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_replica import behave
from harness import ENCODER, MODEL, chat, eventually, key_of, read_reply, tenants
from test_hub import real_file
from test_lifecycle import reload
from test_operations import restart

NAMED = "My name is Margaret Ellison and I live in Leeds."


def states(router):
    return [row["state"] for row in router.api("fleet").json()["replicas"]]


def test_the_orders_move_to_a_new_state_file(serve, replica, request):
    bad, good = replica(), replica()
    router = serve(bad, good, **tenants("a"))

    def salt(target):
        assert target.send(chat(), headers=key_of("a")).status == 200
        return good.calls[-1].json()["cache_salt"]

    assert router.api("quarantine", bad.url).status == 200
    old = salt(router)
    assert router.api("forget", "a").status == 200
    new = salt(router)
    router.config["state"] = "elsewhere/state.json"
    router.write_config(router.config)
    reload(router)
    again = restart(router, request)
    assert states(again) == ["quarantined", "up"]
    assert salt(again) == new != old


def test_a_state_file_that_has_orders_of_its_own_gains_the_rest(serve, replica, tmp_path):
    first, second = replica(), replica()
    router = serve(first, second)
    router.api("quarantine", first.url)
    path = tmp_path / "state.json"
    path.write_text(json.dumps({"version": 1, "orders": {f"replica/{second.url}": {"value": "drained", "time": 1}}}))
    router.write_config({**router.config, "state": str(path)})
    reload(router)
    assert states(router) == ["quarantined", "drained"]
    assert set(json.loads(path.read_text())["orders"]) == {f"replica/{first.url}", f"replica/{second.url}"}


def test_a_state_file_that_cannot_take_the_orders_is_refused(serve, replica):
    bad = replica()
    router = serve(bad, replica())
    router.api("quarantine", bad.url)
    router.write_config({**router.config, "state": "reckon.yaml/state.json"})
    router.process.send_signal(signal.SIGHUP)
    eventually(lambda: router.metric("reckon_config_reloads_total"))
    assert router.metric("reckon_config_reloads_total", result="failed") == 1
    assert router.api("drain", bad.url).status == 200
    assert "drained" in router.config_path.with_name("reckon-state.json").read_text()


def test_connections_are_served_while_a_reload_is_prepared(serve, replica):
    router = serve(replica())
    # The reload reads this from a pipe, and so lasts for as long as the test likes.
    certificate = router.config_path.with_name("slow.crt")
    os.mkfifo(certificate)
    router.write_config({**router.config, "tls": {"certificate": "slow.crt", "key": "slow.key"}})
    router.process.send_signal(signal.SIGHUP)
    with certificate.open("w"):
        assert router.send(chat()).status == router.admin("/readyz").status == 200
        assert router.metric("reckon_config_reloads_total") == 0
    eventually(lambda: router.metric("reckon_config_reloads_total", result="failed"))


@pytest.mark.threads
@pytest.mark.usefixtures("cached_encoder")
@pytest.mark.parametrize("before", [{"classifier": {}, "guards": {"pii": "mask"}}, {}], ids=["masking", "no encoder"])
def test_no_request_is_refused_while_a_new_encoder_loads(serve, replica, before):
    backend = replica()
    router = serve(backend, **before)
    done = threading.Event()

    def client():
        statuses = []
        while not done.is_set():
            statuses.append(router.send(chat(f"{NAMED} My ticket is {len(statuses)}.")).status)
        return statuses

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(client)
        try:
            for threads in (2, 1):
                router.write_config({**router.config, "classifier": {"threads": threads}, "guards": {"pii": "mask"}})
                reload(router)
                assert router.admin("/readyz").json()["encoder"] == "ready"
        finally:
            done.set()
    assert set(sending.result()) == {200}
    assert router.send(chat(NAMED)).status == 200 and b"Ellison" not in backend.calls[-1].body


@pytest.fixture
def stalled_reload(serve, replica, cached_encoder, tmp_path):
    """A masking router whose reload waits for a hub, which says nothing until `hub.release` and then has no model."""
    backend, hub = replica(), replica()
    hub.release = threading.Event()
    hub.behaviour = lambda call: (hub.release.wait(60), call.reply(b"", 404))
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (tmp_path / name).write_bytes(real_file(name))
    env = {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "", "HF_HUB_CACHE": str(tmp_path / "hub")}
    router = serve(backend, classifier={"encoder": str(tmp_path)}, guards={"pii": "mask"}, env=env)
    router.write_config({**router.config, "classifier": {"encoder": ENCODER}})
    router.process.send_signal(signal.SIGHUP)
    eventually(lambda: hub.calls)
    yield router, backend, hub
    hub.release.set()


def test_an_encoder_that_cannot_load_leaves_the_old_one(stalled_reload):
    router, backend, hub = stalled_reload
    assert router.send(chat(NAMED)).status == 200
    hub.release.set()
    eventually(lambda: router.metric("reckon_config_reloads_total", result="failed"))
    assert router.send(chat(NAMED + " Hello.")).status == 200
    assert not any(b"Ellison" in call.body for call in backend.calls)


def test_a_later_reload_does_not_wait_for_an_earlier_one(stalled_reload):
    router, _, _ = stalled_reload
    router.write_config({**router.config, "reasoning": {"mode": "always"}})
    reload(router)
    assert router.send(chat(NAMED)).headers["x-reckon-reasoning"] == "on"
    assert router.metric("reckon_config_reloads_total") == 1


def test_what_is_removed_leaves_the_metrics(serve, replica):
    old, new, release = replica("old-model"), replica(), threading.Event()
    kept = {"name": MODEL, "replicas": [new.url]}
    router = serve(models=[{"name": "old-model", "replicas": [old.url]}, kept], **tenants("leaver", "stayer"))
    router.send(chat(model="old-model", stream=True), headers=key_of("leaver"))
    router.send(chat(model=MODEL), headers=key_of("stayer"))
    router.audit(2)

    def named():
        page = router.admin("/metrics").body.decode()
        return [name for name in (f'"{old.url}"', '"old-model"', '"leaver"') if name in page]

    eventually(lambda: len(named()) == 3)
    old.behaviour = lambda call: (release.wait(60), behave(call))
    with router.begin(chat(model="old-model"), headers=key_of("leaver")) as late:
        eventually(lambda: len(old.calls) == 2)
        router.write_config({**router.config, "models": [kept], **tenants("stayer")})
        reload(router)
        release.set()
        assert read_reply(late).status == 200
    eventually(lambda: len(router.api("decisions").json()["decisions"]) == 3)
    assert named() == []
    assert router.metric("reckon_picks_total", replica=new.url) == 1
    assert router.metric("reckon_tenant_requests_total", tenant="stayer") == 1
    assert router.metric("reckon_requests_total", model=MODEL) == 1
