"""What is particular to the ext_proc shell. The files marked `both_shells` run through it too."""

import contextlib
import http.client
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from fake_replica import behave, event, prepare_answer
from front import Envoy, Settings
from harness import MODEL, PROOF, chat, eventually, key_of, make_certificate, read_reply, read_until, run, tenants

MODES = ["duplex", "buffered"]
EXT_PROC = ["--ext-proc", "0"]


@pytest.fixture
def front(tmp_path_factory):
    """Starts an Envoy in front of some routers, after `change` has had its settings."""
    with contextlib.ExitStack() as stack:

        def start(*routers, mode="duplex", change=lambda settings: None):
            settings = Settings(*(router.ext_proc_port for router in routers), mode=mode)
            change(settings)
            envoy = Envoy(tmp_path_factory.mktemp("envoy"), settings)
            stack.callback(envoy.stop)
            return envoy

        yield start


def endpoint(replica):
    return f"127.0.0.1:{replica.port}"


def came_through_envoy(call):
    return "x-gateway-destination-endpoint" in call.headers


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.threads
def test_envoy_carries_the_request_where_reckon_says_and_a_client_cannot_steer(serve, replica, front, mode):
    ours, other = replica(), replica()
    envoy = front(serve(ours, arguments=EXT_PROC), mode=mode)
    names = ["x-gateway-destination-endpoint", "x-envoy-original-dst-host", "x-selected-model", "x-reckon-model"]
    assert envoy.send(chat(PROOF), headers=dict.fromkeys(names, endpoint(other))).headers["x-reckon-reasoning"] == "on"
    assert [ours.calls[0].headers[name] for name in names] == [endpoint(ours), None, None, None]
    assert not other.calls


@pytest.mark.parametrize("mode", MODES)
def test_large_bodies_fit_both_ways(serve, replica, front, mode):
    backend = replica()
    backend.behaviour = lambda call: call.reply({"echo": call.json()["input"] * 2})
    envoy = front(serve(backend, arguments=EXT_PROC, limits={"body": "20MB"}), mode=mode)
    text = "0123456789" * 1_200_000
    assert envoy.send({"input": text}, "/v1/embeddings").json()["echo"] == text * 2
    assert came_through_envoy(backend.calls[0])
    with contextlib.suppress(ConnectionError):  # Envoy may close before the last byte is sent.
        assert "limits.body" in envoy.send({"input": text * 2}, "/v1/embeddings").error()
    assert len(backend.calls) == 1


@pytest.mark.parametrize("response", ["NONE", "BUFFERED"])
def test_the_other_response_modes(serve, replica, front, response):
    router = serve(replica(), arguments=EXT_PROC)
    envoy = front(router, change=lambda settings: settings.use_modes("BUFFERED", response))
    assert envoy.send(chat()).json()["usage"]["total_tokens"] == 13
    events = envoy.send(chat(stream=True)).body
    assert events.endswith(b"[DONE]\n\n") and b"usage" not in events
    assert [(record["status"], record["outcome"]) for record in router.audit(2)] == [(200, "answered")] * 2
    assert router.metric("reckon_tokens_total", kind="input") == (0 if response == "NONE" else 22)


@pytest.mark.parametrize("request_mode", ["NONE", "STREAMED", "BUFFERED_PARTIAL"])
def test_a_mode_that_would_skip_the_guards_is_refused(serve, replica, front, request_mode):
    backend = replica()
    envoy = front(serve(backend, arguments=EXT_PROC), change=lambda settings: settings.use_modes(request_mode, "NONE"))
    assert "request_body_mode" in envoy.send(chat()).error()
    assert not backend.calls


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("retries", [True, False])
def test_reckon_makes_the_attempts_after_envoys(serve, replica, front, mode, retries):
    dead, failing, good = replica(), replica(), replica()
    failing.behaviour = lambda call: call.reply({"error": {"message": "full"}}, 503)
    settings = {"scheduling": {"policy": "round-robin"}, "health": {"interval": "1h"}, "ext_proc": {"retries": retries}}
    envoy = front(serve(dead, failing, good, arguments=EXT_PROC, **settings), mode=mode)
    dead.kill()
    replies = [envoy.send(chat(stream=stream)) for stream in (True, False, True)]
    assert [reply.status for reply in replies] == ([200] * 3 if retries else [503, 503, 200])
    assert replies[0].body.endswith(b"[DONE]\n\n") if retries else "cannot reach" in replies[0].error()
    assert retries or replies[1].error() == "full"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("status", "kind"), [(500, "application/json"), (503, "text/plain")])
def test_a_later_filters_refusal_stands_and_is_no_replicas_failure(serve, replica, front, mode, status, kind):
    backend = replica()
    router = serve(backend, replica(), arguments=EXT_PROC, health={"failures": 1})
    refusal = f'request:respond({{[":status"] = "{status}", ["content-type"] = "{kind}"}}, "{"closed" * 20}")'
    reply = front(router, mode=mode, change=lambda settings: settings.add_lua(1, refusal)).send(chat())
    assert (reply.status, reply.body) == (status, b"closed" * 20)
    assert router.audit(1)[0]["attempts"] == 1 and router.metric("reckon_replica_up") == 2


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("status", [200, 429])
def test_an_earlier_filters_reply_passes(serve, replica, front, mode, status):
    refusal = f'request:respond({{[":status"] = "{status}"}}, "later")'
    envoy = front(serve(replica(), arguments=EXT_PROC), mode=mode, change=lambda settings: settings.add_lua(0, refusal))
    reply = envoy.send(chat())
    assert (reply.status, reply.body) == (status, b"later")


def test_a_body_that_is_too_large_cannot_make_envoy_fail_open(serve, replica, front):
    router = serve(replica(), arguments=EXT_PROC, limits={"body": "1MB", "reply_buffer": "1MB"})
    envoy = front(router, mode="buffered", change=lambda settings: settings.processor.update(failure_mode_allow=True))
    body = b"%x\r\n%s\r\n0\r\n\r\n" % (4 << 20, b"x" * (4 << 20))
    assert envoy.send(body, headers={"Content-Length": None, "Transfer-Encoding": "chunked"}).status == 413


def test_envoy_is_not_given_an_https_replica_unless_it_encrypts():
    done = run("serve", "--backend", "https://127.0.0.1:1", "--listen", "0", "--admin", "0", *EXT_PROC)
    assert (done.returncode, "ext_proc.upstream_tls" in done.stderr) == (1, True)


def test_a_plain_configuration_that_routes_by_header(serve, replica, front):
    """With no attributes, metadata, trailers or health checks."""

    def plain(settings):
        for name in ["request_attributes", "response_attributes", "metadata_options", "mutation_rules"]:
            del settings.processor[name]
        settings.processor["processing_mode"] = {"request_body_mode": "BUFFERED", "response_body_mode": "STREAMED"}
        by_header = {"use_http_header": True, "http_header_name": "x-gateway-destination-endpoint"}
        settings.replicas["original_dst_lb_config"] = by_header
        del settings.reckon["health_checks"]

    dead, good = replica(), replica()
    envoy = front(serve(dead, good, arguments=EXT_PROC, health={"interval": "1h"}), change=plain)
    dead.kill()
    assert [envoy.send(chat(f"Hello {n}")).status for n in range(3)] == [200] * 3
    assert list(map(came_through_envoy, good.calls)) == [False, True, True]


def test_a_stream_that_dies_does_not_look_whole(serve, replica, front):
    backend, seen = replica(), threading.Event()
    backend.behaviour = lambda call: (call.begin_stream(), call.chunk(event("1")), seen.wait(20), call.hang_up())
    with front(serve(backend, arguments=EXT_PROC)).begin(chat(stream=True)) as connection:
        response = http.client.HTTPResponse(connection)
        response.begin()
        seen.set()
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            response.read()


def test_a_subset_hint_bounds_the_pick(serve, replica, front):
    first, second = replica(), replica()
    hint = """local offered = {}
      for one in string.gmatch(request:headers():get("x-offer"), "[^ -]+") do table.insert(offered, one) end
      request:streamInfo():dynamicMetadata():set("envoy.lb.subset_hint", "x-gateway-destination-endpoint-subset",
        #offered > 0 and offered or "")"""
    envoy = front(serve(first, second, arguments=EXT_PROC), change=lambda settings: settings.add_lua(0, hint))
    offer = {"x-offer": f"127.0.0.1:1 {endpoint(second)}"}
    assert {envoy.send(chat(f"Hello {n}"), headers=offer).status for n in range(6)} == {200}
    assert (len(first.calls), len(second.calls)) == (0, 6)
    statuses = [envoy.send(chat(), headers={"x-offer": one}).status for one in ["127.0.0.1", "127.0.0.1:1", "-"]]
    assert statuses == [200, 503, 503]


def test_envoy_can_try_the_fallbacks_and_the_load_follows(serve, replica, front):
    dead, good = replica(), replica()
    settings = {"scheduling": {"policy": "round-robin"}, "health": {"interval": "1h"}}
    router = serve(dead, good, arguments=EXT_PROC, ext_proc={"fallbacks": 2, "retries": False}, **settings)

    def use_list(settings):
        def policy(name, kind, **fields):
            kind = f"type.googleapis.com/envoy.extensions.load_balancing_policies.{name}.v3.{kind}"
            return {"policies": [{"typed_extension_config": {"name": name, "typed_config": {"@type": kind, **fields}}}]}

        def key(suffix):
            return {"key": "envoy.lb", "path": [{"key": "x-gateway-destination-endpoint" + suffix}]}

        sources = {"override_host_sources": [{"metadata": key("")}], "selected_host_key": key("-served")}
        for name in ["lb_policy", "original_dst_lb_config"]:
            del settings.replicas[name]
        settings.replicas |= {
            "type": "STATIC",
            "load_assignment": {"cluster_name": "replicas", "endpoints": settings.endpoints([dead.port, good.port])},
            "load_balancing_policy": policy(
                "override_host", "OverrideHost", fallback_policy=policy("random", "Random"), **sources
            ),
        }
        settings.route["route"]["retry_policy"] = {"retry_on": "connect-failure", "num_retries": 1}

    envoy = front(router, change=use_list)
    dead.kill()
    assert envoy.send(chat()).status == 200
    assert good.calls[0].headers["x-gateway-destination-endpoint"] == f"{endpoint(dead)},{endpoint(good)}"
    assert (router.audit(1)[0]["replica"], router.audit(1)[0]["tried"]) == (good.url, [dead.url])


@pytest.mark.parametrize("trouble", ["down", "slow"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("fails_open", [False, True])
def test_what_a_client_gets_without_reckon(serve, replica, front, trouble, mode, fails_open):
    """The table in docs/envoy.md."""
    backend = replica()
    router = serve(backend, arguments=EXT_PROC, **tenants("a"))

    def change(settings):
        settings.processor |= {"failure_mode_allow": fails_open, "message_timeout": "0.5s"}
        settings.listener["filter_chains"][0]["filters"][0]["typed_config"]["stream_idle_timeout"] = "1s"
        del settings.replicas["original_dst_lb_config"], settings.replicas["lb_policy"]
        endpoints = settings.endpoints([backend.port])
        settings.replicas |= {"type": "STATIC", "load_assignment": {"cluster_name": "replicas", "endpoints": endpoints}}

    envoy = front(router, mode=mode, change=change)
    router.stop() if trouble == "down" else router.process.send_signal(signal.SIGSTOP)
    status = envoy.send(chat()).status
    if trouble == "slow":
        router.process.send_signal(signal.SIGCONT)
    # In full duplex, Envoy goes on only if it learns of the failure before it has handed over the body.
    if fails_open and (mode == "buffered" or (trouble, status) == ("down", 200)):
        assert status == 200 and backend.calls[0].json() == chat()
    else:
        assert status == (500 if trouble == "down" else 504) and not backend.calls


@pytest.mark.threads
def test_restarting_one_of_two_routers_loses_no_request(serve, replica, front):
    backend, release = replica(), threading.Event()

    def hold_streams(call):
        if not call.json().get("stream"):
            return behave(call)
        first, *rest = prepare_answer(call)[1]
        call.begin_stream()
        call.chunk(first)
        release.wait(30)
        for piece in [*rest, b""]:
            call.chunk(piece)

    backend.behaviour = hold_streams
    routers = [serve(backend, arguments=EXT_PROC, ext_proc={"notice": "5s"}) for _ in range(2)]
    envoy = front(*routers)
    eventually(lambda: envoy.healthy() == 2)
    with envoy.begin(chat(stream=True)) as stream:
        read_until(stream, b"data:")
        busy = next(router for router in routers if router.metric("reckon_replica_in_flight"))
        busy.process.terminate()
        with ThreadPoolExecutor(4) as pool:
            end = time.monotonic() + 6
            while time.monotonic() < end:
                assert set(pool.map(lambda _: envoy.send(chat()).status, range(8))) == {200}
        release.set()
        read_until(stream, b"[DONE]")
    assert busy.process.wait(20) == 0
    eventually(lambda: envoy.healthy() == 1)
    serve(backend, arguments=["--ext-proc", str(busy.ext_proc_port)])
    eventually(lambda: envoy.healthy() == 2)


@pytest.mark.numeric
def test_thousands_of_requests_on_one_connection_from_envoy_all_pass(serve, replica, front):
    envoy = front(serve(replica(), arguments=EXT_PROC))
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: envoy.send(chat()).status, range(3000))) == {200}
    assert envoy.admin("/stats?filter=cluster.reckon.upstream_cx_close_notify").body.split()[1] == b"0"


def test_health_checks_over_tls_with_grpcs_own_client(serve, replica, tmp_path):
    files, _ = make_certificate(tmp_path, "own", "IP:127.0.0.1")
    backend = replica()
    router = serve(backend, tls=files, ext_proc={"listen": "0", "tls": True}, health={"interval": "50ms"})
    trust = grpc.ssl_channel_credentials((tmp_path / "own.crt").read_bytes())
    with grpc.secure_channel(f"127.0.0.1:{router.ext_proc_port}", trust, [("grpc.enable_http_proxy", 0)]) as channel:

        def ask(name, method="/grpc.health.v1.Health/Check"):
            try:
                return channel.unary_unary(method)(b"\n%c%s" % (len(name), name), timeout=20)[1]
            except grpc.RpcError as error:
                return error.code().name

        eventually(lambda: ask(b"") == 1)
        names = [b"liveness", b"readiness", b"envoy.service.ext_proc.v3.ExternalProcessor", b"other"]
        assert [*map(ask, names), ask(b"", "/other/Method")] == [1, 1, 1, "NOT_FOUND", "UNIMPLEMENTED"]
        assert ask(b"", "/envoy.service.ext_proc.v3.ExternalProcessor/Process") == "INVALID_ARGUMENT"
        changes = channel.unary_stream("/grpc.health.v1.Health/Watch")(b"", timeout=20)
        assert next(changes)[1] == 1
        backend.kill()
        assert next(changes)[1] == 2
        assert list(map(ask, names[:2])) == [1, 2]


def test_the_papers_headers_and_alias(serve, replica, front):
    backend = replica()
    named = [{"name": MODEL, "replicas": [f"http://localhost:{backend.port}"]}]
    envoy = front(serve(arguments=EXT_PROC, models=named, vsr_compatible=True, **tenants("a")))
    with envoy.begin(chat(PROOF, model="MoM"), headers=key_of("a")) as connection:
        headers = read_reply(connection).headers
    shown = [headers[f"x-vsr-selected-{name}"] for name in ["model", "reasoning", "category"]]
    assert shown == [MODEL, "on", "math"]
    assert backend.calls[0].headers["x-vsr-destination-endpoint"] == endpoint(backend)


@pytest.mark.parametrize("mode", MODES)
def test_failover_needs_none_of_envoys_headers(serve, replica, front, mode):
    bad, good = replica(), replica()
    bad.behaviour = lambda call: call.reply({"error": {"message": "dead"}}, 500)
    router = serve(bad, good, arguments=EXT_PROC, scheduling={"policy": "round-robin"}, health={"ejection": "1h"})

    def suppress(settings):
        settings.filters[-1]["typed_config"]["suppress_envoy_headers"] = True

    envoy = front(router, mode=mode, change=suppress)
    assert ({envoy.send(chat()).status for _ in range(12)}, len(bad.calls)) == ({200}, 3)
