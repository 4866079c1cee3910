import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from harness import GREETING, MODEL, PROOF, answers, chat, eventually

pytestmark = pytest.mark.both_shells

# The screen alone is unsure of this one.
BORDERLINE = "Which factor determines the rate of growth? "


def test_the_demo_thinks_about_maths_and_not_about_a_greeting(serve):
    completions = serve(arguments=["--demo"]).openai.chat.completions
    for text, mode, category in [(GREETING, "off", "other"), (PROOF, "on", "math")]:
        raw = completions.with_raw_response.create(**chat(text))
        assert (raw.headers["x-reckon-reasoning"], raw.headers["x-reckon-category"]) == (mode, category)
        message = raw.parse().choices[0].message
        assert bool(message.reasoning) == (mode == "on")
        deltas = [chunk.choices[0].delta for chunk in completions.create(**chat(text), stream=True)]
        assert "".join(delta.content or "" for delta in deltas) == message.content
        assert any(getattr(delta, "reasoning", None) for delta in deltas) == (mode == "on")


@pytest.mark.parametrize(
    ("names", "flags", "switch", "header"),
    [
        ({"model": "deepseek-ai/DeepSeek-V3.1"}, [], {"chat_template_kwargs": {"thinking": True}}, "on"),
        ({"model": "prod", "root": "openai/gpt-oss-20b"}, [], {"reasoning_effort": "high"}, "high"),
        ({"model": "mine"}, ["--family", "qwen3"], {"chat_template_kwargs": {"enable_thinking": True}}, "on"),
        ({"model": "mine"}, [], {}, None),
    ],
)
def test_a_backend_alone_tells_its_model_and_family(serve, replica, names, flags, switch, header):
    backend = replica(**names)
    router = serve(arguments=["--backend", backend.url + "/v1", *flags])
    assert [model.id for model in router.openai.models.list()] == [names["model"], "auto"]
    assert router.openai.models.retrieve(names["model"]).max_model_len == 4096
    reply = router.send(chat(PROOF))
    assert backend.calls[0].json() == chat(PROOF, model=names["model"], **switch)
    assert (reply.headers["x-reckon-model"], reply.headers["x-reckon-reasoning"]) == (names["model"], header)


def test_bytes_that_are_not_edited_arrive_as_sent(serve, replica):
    backend = replica()
    before = b'{ "z":1.50, "seed":123456789012345678901234567890,\n"model" : %s,"x":[NaN,"\\ud800\\u00E9\xc3\xa9"],'
    before += b'"messages":[{"role":"user","content":"hi"}],"chat_template_kwargs":{"b":1,"a":2%s} }\n'
    assert serve(backend).send(before % (b'"auto"', b"")).status == 200
    assert backend.calls[0].body == before % (json.dumps(MODEL).encode(), b',"enable_thinking":false')


def test_passthrough_changes_and_classifies_nothing(serve, replica):
    backend = replica()
    router = serve(
        backend,
        reasoning={"mode": "passthrough"},
        classifier={"models": "missing"},
        guards={"pii": "off", "injection": "off"},
    )
    body = json.dumps(chat(PROOF, model=MODEL, stream=True)).encode()
    assert "x-reckon-category" not in router.send(body).headers
    assert backend.calls[0].body == body


def test_the_clients_own_choice_wins_even_over_always(serve, replica):
    backend = replica()
    request = chat(PROOF, model=MODEL, chat_template_kwargs={"enable_thinking": False})
    reply = serve(backend, reasoning={"mode": "always"}).send(request)
    assert backend.calls[0].json() == request
    assert (reply.headers["x-reckon-reasoning"], reply.headers["x-reckon-why"]) == ("off", "client")


def test_replicas_share_the_load_over_pooled_connections(serve, replica):
    backends = [replica() for _ in range(3)]
    router = serve(*backends, threads=1, timeouts={"replica_idle": "1m"})
    for _ in range(12):
        router.send(chat())
    for backend in backends:
        assert [call.earlier_on_connection for call in backend.calls] == [0, 1, 2, 3]


def test_errors_have_openais_shape(serve, replica):
    backend = replica()
    router = serve(backend)
    for body in [b'{"model":"auto",', b"", b"[]", b'{"model":7}', b'{"a":"\xff"}']:
        reply = router.send(body)
        assert reply.status == 400
        assert reply.json()["error"].keys() == {"message", "type", "param", "code"}
        assert reply.headers["x-request-id"]
    with pytest.raises(openai.NotFoundError, match=MODEL):
        router.openai.chat.completions.create(**chat(model="Qwen/Qwen3-8"))
    assert backend.calls == []


def test_an_unreachable_backend_is_explained_and_picked_up_later(serve, replica):
    backend = replica()
    backend.kill()
    router = serve(arguments=["--backend", backend.url], ready=False)
    eventually(lambda: f"{backend.url} is down: Connection refused. Check that the server is running" in router.log())
    assert (router.admin("/healthz").status, router.admin("/readyz").status) == (200, 503)
    reply = router.send(chat())
    assert reply.status == 503
    assert "start the backend" in reply.error()
    backend.start()
    router.await_ready()
    assert router.send(chat()).status == 200


def test_each_decision_is_audited_and_counted_without_its_text(serve, replica):
    backend = replica()
    router = serve(backend)
    reply = router.send(chat(PROOF, stream=True))
    router.audit(1)
    router.send(chat(model='secret"\nname'), headers={"x-request-id": 'secret"id'})
    first, second = router.audit(2)
    assert first.items() >= {"request_id": reply.headers["x-request-id"], "version": 1, "model": MODEL}.items()
    assert first.items() >= {"category": "math", "reasoning": "on", "replica": backend.url, "output_tokens": 2}.items()
    assert (second["status"], second["outcome"]) == (404, "refused")
    for seen in [router.audit_path.read_text(), router.log(), router.admin("/metrics").body.decode()]:
        assert "divides" not in seen
        assert "secret" not in seen
    assert router.metric("reckon_requests_total", route="chat", status=200, model=MODEL) == 1
    assert router.metric("reckon_decisions_total", reasoning="on") == 1
    assert router.metric("reckon_tokens_total", kind="input") == 11
    assert router.metric("reckon_time_to_first_token_seconds_count") == 1
    assert router.metric("reckon_request_duration_seconds_count") == 2


def test_a_full_disk_costs_audit_records_and_no_requests(serve, replica):
    router = serve(replica(), audit={"path": "/dev/full"})
    assert router.send(chat()).status == 200
    eventually(lambda: router.metric("reckon_audit_lost_total") == 1 and "free some disk space" in router.log())


@pytest.mark.usefixtures("cached_encoder")
def test_the_encoder_is_asked_only_when_it_could_change_the_request(serve, replica):
    router = serve(replica(), classifier={"deadline": "60s"})
    assert router.admin("/readyz").json() == {"ready": True, "encoder": "ready"}
    for count, request in enumerate([chat(PROOF), chat(BORDERLINE, reasoning_effort="low"), chat(BORDERLINE)], 1):
        router.send(request)
        records = router.audit(count)
    assert [record["read_by"] for record in records] == ["screen", "screen", "encoder"]
    assert records[2]["category"] == answers("classify", texts=[BORDERLINE])[0]["category"]


@pytest.mark.usefixtures("cached_encoder")
def test_a_pasted_document_does_not_wait_for_the_encoder(serve, replica):
    """The screen reads a text's two ends, which are the same in both."""
    router = serve(replica(), classifier={"deadline": "60s"}, guards={"pii": "off", "injection": "off"})
    for count, size in enumerate([17_000, 15_000], 1):
        router.send(chat(BORDERLINE + " " * size + "Why?"))
        records = router.audit(count)
    assert [record["read_by"] for record in records] == ["screen", "encoder"]


@pytest.mark.usefixtures("cached_encoder")
def test_the_screen_stands_in_for_an_encoder_that_is_late(serve, replica):
    router = serve(replica(), classifier={"deadline": "1ms"})
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda i: router.send(chat(BORDERLINE * 9 + "." * i)).status, range(24)))
    assert statuses == [200] * 24
    assert {record["read_by"] for record in router.audit(24)} & {"screen_encoder_late", "screen_encoder_busy"}


def test_without_the_hub_it_routes_on_the_screen_and_says_so(serve, replica, tmp_path):
    hub = replica()
    hub.kill()
    router = serve(replica(), classifier={}, env={"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": hub.url})
    assert router.admin("/readyz").json()["encoder"] == "unavailable"
    assert "the screen alone decides" in router.log()
    assert "HF_ENDPOINT" in router.log()
    assert router.send(chat(BORDERLINE)).status == 200
    assert router.audit(1)[0]["read_by"] == "screen_encoder_unavailable"
    assert router.send(chat(PROOF)).headers["x-reckon-reasoning"] == "on"
