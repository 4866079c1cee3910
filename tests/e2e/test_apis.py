"""Every API passes unchanged, and nothing else does."""

import gzip
import json
import random
import ssl
import threading
import zlib

import anthropic
import pytest
import zstandard
from fake_replica import event, prepare_answer
from harness import MODEL, PROOF, chat, eventually, make_certificate, read_reply, read_until, request_bytes

pytestmark = pytest.mark.both_shells

THINKS = {"chat_template_kwargs": {"enable_thinking": True}}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_openai_sdk_on_each_api(serve, replica):
    backend = replica()
    router = serve(backend)
    client = router.openai
    assert client.responses.create(model="auto", input=PROOF).output_text == "héllo"
    assert backend.calls[-1].json() == {"model": MODEL, "input": PROOF, **THINKS}
    assert list(client.responses.create(model="auto", input="hi", stream=True))[-1].response.output_text == "héllo"
    assert client.completions.create(model="auto", prompt=PROOF).choices[0].text == "héllo"
    assert backend.calls[-1].json() == {"model": MODEL, "prompt": PROOF}
    assert [c.choices[0].text for c in client.completions.create(model="auto", prompt=[1], stream=True)] == [
        "hé",
        "llo",
    ]
    assert client.embeddings.create(model="auto", input=["a"]).data[0].embedding == [0.5]
    assert client.audio.transcriptions.create(model="auto", file=("auto.wav", b"\0auto\r\n")).text == "héllo"
    assert f'name="model"\r\n\r\n{MODEL}\r\n'.encode() in backend.calls[-1].body
    assert b"\0auto\r\n" in backend.calls[-1].body
    eventually(lambda: router.metric("reckon_tokens_total", kind="output") == 8)


def test_the_anthropic_sdk(serve, replica):
    backend = replica()
    router = serve(backend)
    with anthropic.Anthropic(base_url=router.url, api_key="k", max_retries=0) as client:
        message = client.messages.create(**chat(PROOF), max_tokens=2000, extra_query={"beta": "true"})
        assert message.content[0].text == "héllo"
        call = backend.calls[-1]
        assert (call.target, call.json()) == (
            "/v1/messages?beta=true",
            chat(PROOF, model=MODEL, max_tokens=2000, **THINKS),
        )
        assert call.headers["anthropic-version"]
        with client.messages.stream(**chat(), max_tokens=2000) as stream:
            assert stream.get_final_text() == "héllo"
        assert client.messages.count_tokens(**chat(PROOF)).input_tokens == 11
        assert backend.calls[-1].json() == chat(PROOF, model=MODEL)
        with pytest.raises(anthropic.NotFoundError) as refusal:
            client.messages.create(**chat(model="nope"), max_tokens=9)
    assert (refusal.value.body["type"], refusal.value.body["error"]["type"]) == ("error", "not_found_error")
    eventually(lambda: router.metric("reckon_tokens_total", kind="output", model=MODEL) == 4)


def test_the_other_inference_routes_pass(serve, replica):
    backend = replica()
    router = serve(backend)
    paths = ["/v1/rerank", "/rerank", "/v2/rerank", "/score", "/v1/score", "/pooling", "/classify", "/tokenize"]
    for path in [*paths, "/detokenize", "/v1/chat/completions/batch"]:
        assert router.send({"model": "auto", "query": PROOF}, path).status == 200
        assert (backend.calls[-1].target, backend.calls[-1].json()) == (path, {"model": MODEL, "query": PROOF})
    assert router.send(method="OPTIONS").status == 200
    assert router.send(method="GET").headers["allow"] == "POST"


@pytest.mark.parametrize("stream", [False, True])
def test_a_stored_response_is_found_also_after_a_restart(serve, replica, stream):
    backends = [replica() for _ in range(3)]
    first_router = serve(*backends)
    first_router.send(chat())
    made = first_router.openai.responses.create(model="auto", input="hi", stream=stream)
    name = next(iter(made)).response.id if stream else made.id
    owner = next(backend for backend in backends if name in backend.stored)

    def use(router):
        assert router.openai.responses.retrieve(name).id == name
        assert router.openai.responses.cancel(name).id == name
        assert router.openai.responses.create(model="auto", input="more", previous_response_id=name).id in owner.stored

    others_before = [len(backend.calls) for backend in backends if backend is not owner]
    use(first_router)
    assert [len(backend.calls) for backend in backends if backend is not owner] == others_before
    use(serve(*backends))
    assert first_router.send(path="/v1/responses/resp_none", method="GET").error() == "no such response"
    owner.kill()
    assert first_router.send(path=f"/v1/responses/{name}", method="GET").status == 503


def test_management_routes_cannot_be_reached(serve, replica):
    backend = replica()
    router = serve(backend)
    spellings = ["/{}", "//{}", "/v1/{}", "/v1/../{}", "/v1/%2e%2e/{}", "/v1/chat/completions/../../../{}", "/{}/"]
    spellings += ["/v1/responses/../../{}", "/v1/responses/..%2f..%2f{}", "/v1/responses/..\\..\\{}", "/{}?/v1/models"]
    spellings += ["/v1/chat/completions;/../{}", "/{}#/v1/completions", "/v1/models/../../{}", backend.url + "/{}"]
    for name in ["reset_prefix_cache", "sleep", "load_lora_adapter", "start_profile", "metrics", "invocations"]:
        for spelling in spellings:
            for method in ["GET", "POST", "OPTIONS"]:
                assert router.send(b"{}", spelling.format(name), method).status in (400, 404, 405)
    assert backend.calls == []


def random_json(generator, depth=3):
    scalars = ["1.0e+2", "-0", "NaN", "-Infinity", "null", '"\\ud83d"', '"\\udc00\\/é\\u0000"', "9" * 30, '"}\\","']
    if depth == 0 or generator.random() < 0.4:
        return generator.choice(scalars)
    keys = ['"a"', '"enable_thinking"', '"chat_template_kwargs"', '"chat_template_kwarg\\u0073"', '"\\ud800"']
    members = [f"{generator.choice(keys)} : {random_json(generator, depth - 1)}" for _ in range(generator.randrange(4))]
    return "{" + " ,\n".join(members) + "}"


def test_bodies_are_read_and_edited_as_python_reads_them(serve, replica):
    backend = replica()
    backend.behaviour = lambda call: call.reply({})
    router = serve(backend, reasoning={"mode": "never", "override_client": True})
    generator = random.Random(1)
    refused = 0
    for _ in range(600):
        body = bytearray(random_json(generator).encode())
        if generator.random() < 0.4:
            body[generator.randrange(len(body))] = generator.choice(b'{}[]",:\\ 0e\xc3\x1f')
        try:
            wanted = json.loads(bytes(body))
            kwargs = wanted.get("chat_template_kwargs")
        except (ValueError, AttributeError):
            assert router.send(bytes(body)).status == 400, body
            refused += 1
            continue
        assert router.send(bytes(body)).status == 200, body
        kwargs = {**(kwargs if isinstance(kwargs, dict) else {}), "enable_thinking": False}
        wanted |= {"model": MODEL, "chat_template_kwargs": kwargs}
        assert json.dumps(backend.calls[-1].json(), sort_keys=True) == json.dumps(wanted, sort_keys=True), body
    assert 100 < refused < 500


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
        ("ZSTD", zstandard.compress),
    ],
)
def test_compressed_requests(serve, replica, encoding, compress):
    backend = replica()
    router = serve(backend, limits={"decompressed_body": "1MB"})
    headers = {"Content-Encoding": encoding}
    body = json.dumps(chat(PROOF, padding="x" * 300_000)).encode()
    assert router.send(compress(body), headers=headers).headers["x-reckon-reasoning"] == "on"
    assert backend.calls[0].json()["padding"] == "x" * 300_000
    assert "content-encoding" not in backend.calls[0].headers
    assert router.send(compress(body)[:-5], headers=headers).status == 400
    assert "limits.decompressed_body" in router.send(compress(b" " * 9_000_000), headers=headers).error()
    assert router.send(body, headers={"Content-Encoding": "br"}).status == 415


@pytest.mark.http_only
def test_chunks_continue_and_pipelining(serve, replica):
    backend = replica()
    router = serve(backend)
    body = json.dumps(chat()).encode()
    headers = {"Content-Length": None, "Transfer-Encoding": "chunked", "Expect": "100-continue"}
    with router.begin(headers=headers) as connection:
        assert read_until(connection, b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n"
        connection.sendall(chunks + request_bytes(chat(PROOF), headers={"Connection": "close"}))
        replies = connection.makefile("rb").read()
    assert replies.count(b"200 OK") == 2
    assert replies.index(b"reasoning: off") < replies.index(b"reasoning: on")
    assert not {"expect", "transfer-encoding"} & {name.lower() for name in backend.calls[0].headers}
    assert router.send(b"0\r\n\r\n", headers={"Transfer-Encoding": "chunked"}).status == 400


@pytest.mark.http_only
def test_headers_cross_except_those_for_one_hop(serve, replica):
    backend = replica()
    extra = "connection: x-private\r\nx-private: 1\r\nkeep-alive: 5\r\nx-kept: 1\r\nx-request-id: theirs\r\n"

    def answer(call):
        call.connection.sendall(b"HTTP/1.1 103 Early Hints\r\n\r\n")
        call.reply({}, headers=extra + "x-reckon-model: forged\r\n")

    backend.behaviour = answer
    sent = {"Connection": "X-Hop", "X-Hop": "1", "TE": "trailers", "X-Kept": "é", "Authorization": "Bearer mine"}
    reply = serve(backend).send(chat(), headers={**sent, "X-Request-Id": "id-1", "Accept-Encoding": "gzip"})
    got = backend.calls[0].headers
    assert not {"connection", "x-hop", "te"} & {name.lower() for name in got}
    assert (got["x-kept"].encode("latin-1").decode(), got["authorization"]) == ("é", "Bearer mine")
    assert (got["host"], got.get_all("accept-encoding")) == (backend.url.removeprefix("http://"), ["identity"])
    assert not {"connection", "x-private", "keep-alive", "transfer-encoding"} & set(reply.headers)
    assert [reply.headers.get_all(name) for name in ["x-request-id", "x-reckon-model", "x-kept", "content-length"]] == [
        ["id-1"], [MODEL], ["1"], ["2"],
    ]  # fmt: skip


@pytest.mark.http_only
def test_each_reply_has_one_framing(serve, replica):
    backend = replica()
    router = serve(backend, limits={"reply_buffer": "64KB"})
    streamed = router.send(chat(stream=True))
    assert (streamed.headers.get_all("transfer-encoding"), streamed.headers["content-length"]) == (["chunked"], None)
    with router.connect() as connection:
        connection.sendall(request_bytes(chat(stream=True)).replace(b"HTTP/1.1", b"HTTP/1.0"))
        assert read_reply(connection).body == streamed.body

    for size in [10, 3_000_000]:
        body = random.Random(1).randbytes(size)
        backend.behaviour = lambda call, body=body: call.reply(body)
        assert router.send(chat()).body == body

        def until_close(call, body=body):
            call.connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + body)
            call.hang_up()

        backend.behaviour = until_close
        reply = router.send(chat())
        assert reply.body == body
        assert ("content-length" in reply.headers) != ("transfer-encoding" in reply.headers)


def test_a_backends_own_key_replaces_the_clients(serve, replica):
    backend = replica(key="theirs")
    keyless = serve(arguments=["--backend", backend.url], ready=False)
    eventually(lambda: "RECKON_BACKEND_KEY" in keyless.log())
    router = serve(arguments=["--backend", backend.url], env={"RECKON_BACKEND_KEY": "theirs"})
    assert router.send(chat(), headers={"Authorization": "Bearer mine", "x-api-key": "mine"}).status == 200
    assert "mine" not in str(backend.calls[0].headers)


@pytest.mark.http_only
def test_tls_on_both_sides(serve, replica, tmp_path):
    good, good_context = make_certificate(tmp_path, "good", "IP:127.0.0.1")
    router = serve(replica(tls=good_context), tls={**good, "replica_ca": good["certificate"]})
    client = ssl.create_default_context(cafile=good["certificate"])
    with client.wrap_socket(router.connect(), server_hostname="127.0.0.1") as connection:
        for request in [chat(padding="x" * 500_000), chat(stream=True)]:
            connection.sendall(request_bytes(request))
            assert "llo" in read_reply(connection).body.decode()

    misnamed, misnamed_context = make_certificate(tmp_path, "misnamed", "DNS:other.test")
    for context in [good_context, misnamed_context]:
        backend = replica(tls=context)
        reply = serve(backend, tls={"replica_ca": misnamed["certificate"]}, ready=False).send(chat())
        assert (reply.status, backend.calls) == (503, [])
        assert "certificate verify failed" in reply.error()


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/messages", "/v1/responses"])
def test_a_stream_survives_a_split_at_every_byte(serve, replica, path):
    backend = replica()
    sent = []

    def dribble(call):
        sent.append(b": ping\r\n\r\n" + b"".join(prepare_answer(call)[1]).replace(b"\n", b"\r\n"))
        call.stream(bytes([byte]) for byte in sent[0])

    backend.behaviour = dribble
    assert serve(backend).send(chat(stream=True, stream_options={"include_usage": True}), path).body == sent[0]


def test_an_event_is_not_held_for_the_next(serve, replica):
    backend = replica()
    seen = threading.Semaphore(0)

    def in_step(call):
        call.begin_stream()
        for number in range(3):
            call.chunk(event({"n": number}))
            seen.acquire()
        call.chunk(event("[DONE]"))
        call.chunk(b"")

    backend.behaviour = in_step
    with serve(backend).begin(chat(stream=True)) as connection:
        for number in range(3):
            assert b"[DONE]" not in read_until(connection, event({"n": number}))
            seen.release()


def test_the_usage_chunk_reaches_only_a_client_that_asked(serve, replica):
    backend = replica()
    router = serve(backend)
    for options in [{}, {"stream_options": None}, {"stream_options": {"include_usage": False}}]:
        assert b"usage" not in router.send(chat(stream=True, **options)).body
    assert b'"usage"' in router.send(chat(stream=True, stream_options={"include_usage": True})).body
    eventually(lambda: router.metric("reckon_tokens_total", kind="output") == 8)
    serve(backend, ask_for_usage=False).send(chat(stream=True))
    assert "stream_options" not in backend.calls[-1].json()
