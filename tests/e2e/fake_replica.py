"""A replica that answers as vLLM does, records what it gets, and misbehaves on demand."""

import contextlib
import http.client
import itertools
import json
import socket
import struct
import threading
from dataclasses import dataclass, field

from harness import MODEL

NUMBERS = itertools.count()


def event(data, name=None):
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return ((f"event: {name}\n" if name else "") + f"data: {text}\n\n").encode()


def typed_event(kind, **fields):
    return event({"type": kind, **fields}, kind)


@dataclass
class Call:
    """One request, and the means to answer it."""

    replica: "FakeReplica"
    connection: socket.socket
    method: str
    target: str
    headers: http.client.HTTPMessage
    body: bytes
    earlier_on_connection: int
    number: int = field(default_factory=lambda: next(NUMBERS))

    def json(self):
        return json.loads(self.body)

    def reply(self, body, status=200, headers=""):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = f"HTTP/1.1 {status} X\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n{headers}\r\n"
        self.connection.sendall(head.encode() + body)

    def begin_stream(self):
        self.connection.sendall(
            b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream; charset=utf-8\r\ntransfer-encoding: chunked\r\n\r\n"
        )

    def chunk(self, data):
        self.connection.sendall(b"%x\r\n%s\r\n" % (len(data), data))

    def stream(self, pieces):
        self.begin_stream()
        for piece in [*pieces, b""]:
            self.chunk(piece)

    def hang_up(self, reset=False):
        if reset:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise ConnectionAbortedError

    def await_close(self):
        """Stays silent until the router closes the connection."""
        with contextlib.suppress(OSError):
            self.connection.recv(1)
        self.replica.closed_by_router.set()
        self.hang_up()


def chat_answer(call):
    request = call.json()
    usage = {"prompt_tokens": 11, "completion_tokens": 2, "total_tokens": 13}
    base = {"id": "chatcmpl-1", "created": 1, "model": request["model"]}
    message = {"role": "assistant", "content": "héllo"}
    whole = {**base, "choices": [{"index": 0, "message": message, "text": "héllo", "finish_reason": "stop"}]}
    events = [
        event({**base, "choices": [{"index": 0, "delta": {"content": text}, "text": text, "finish_reason": finish}]})
        for text, finish in [("hé", None), ("llo", "stop")]
    ]
    if (request.get("stream_options") or {}).get("include_usage"):
        events.append(event({**base, "choices": [], "usage": usage}))
    return {**whole, "usage": usage}, [*events, event("[DONE]")]


def messages_answer(call):
    usage = {"input_tokens": 11, "output_tokens": 2}
    message = {"id": "m", "type": "message", "role": "assistant", "model": call.json()["model"], "usage": usage}
    return {**message, "content": [{"type": "text", "text": "héllo"}], "stop_reason": "end_turn"}, [
        typed_event("message_start", message={**message, "content": []}),
        typed_event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        typed_event("content_block_delta", index=0, delta={"type": "text_delta", "text": "héllo"}),
        typed_event("content_block_stop", index=0),
        typed_event("message_delta", delta={"stop_reason": "end_turn"}, usage=usage),
        typed_event("message_stop"),
    ]


def responses_answer(call):
    output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "héllo"}]}]
    name = call.json().get("request_id") or f"resp_{call.number}"
    response = {"id": name, "object": "response", "output": output, "usage": {"input_tokens": 11, "output_tokens": 2}}
    call.replica.stored[name] = response
    return response, [
        typed_event("response.created", response={**response, "output": [], "usage": None}),
        typed_event("response.output_text.delta", delta="héllo"),
        typed_event("response.completed", response=response),
    ]


def prepare_answer(call):
    """The whole reply, and the same as events."""
    path = call.target.split("?")[0]
    makers = {"completions": chat_answer, "messages": messages_answer, "responses": responses_answer}
    other = {"input_tokens": 11, "data": [{"index": 0, "embedding": [0.5]}], "text": "héllo"}
    return makers.get(path.split("/")[-1], lambda _: (other, []))(call)


def behave(call):
    is_json = call.body.startswith((b"{", b"\xef"))
    request = call.json() if is_json else {}
    by_path = call.target.split("/")[3] if call.target.startswith("/v1/responses/") else None
    wanted = by_path or request.get("previous_response_id")
    if wanted and wanted not in call.replica.stored:
        return call.reply({"error": {"message": "no such response", "code": 404}}, 404)
    if by_path:
        return call.reply(call.replica.stored[wanted])
    whole, events = prepare_answer(call) if is_json else ({"text": "héllo"}, [])
    return call.stream(events) if request.get("stream") else call.reply(whole)


def read_body(reader, headers):
    if headers["transfer-encoding"] != "chunked":
        return reader.read(int(headers.get("content-length", 0)))
    chunks = []
    while not chunks or chunks[-1]:
        chunks.append(reader.read(int(reader.readline() or b"0", 16) + 2)[:-2])
    return b"".join(chunks)


class FakeReplica:
    def __init__(self, model=MODEL, tls=None, key=None, root=None, host="127.0.0.1", port=0):
        self.listing = [{"id": model, "root": root or model, "max_model_len": 4096}]
        self.tls, self.key = tls, key
        self.behaviour = behave
        self.health, self.pages = 200, {}
        self.calls, self.stored = [], {}
        self.host, self.port = host, port
        self.closed_by_router = threading.Event()
        self.start()
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"

    def start(self):
        self.listener = socket.create_server((self.host, self.port), backlog=1024)
        self.port = self.listener.getsockname()[1]
        self.connections = []
        threading.Thread(target=self._accept, args=(self.listener,), daemon=True).start()

    def kill(self):
        for connection in [self.listener, *self.connections]:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                connection = listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.connections.append(connection)
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection):
        with contextlib.suppress(OSError):
            connection = self.tls.wrap_socket(connection, server_side=True) if self.tls else connection
            with connection, connection.makefile("rb") as reader:
                for count, line in enumerate(iter(reader.readline, b"")):
                    method, target, _ = line.decode().split()
                    headers = http.client.parse_headers(reader)
                    self._answer(Call(self, connection, method, target, headers, read_body(reader, headers), count))

    def _answer(self, call):
        if call.target == "/health":
            call.reply(b"", self.health)
        elif self.key and call.headers["authorization"] != f"Bearer {self.key}":
            call.reply({"error": "Unauthorized"}, 401)
        elif call.target in ("/metrics", "/kv_event_sources", *self.pages):
            call.reply(self.pages.get(call.target, b""), 200 if call.target in self.pages else 404)
        elif call.target == "/v1/models":
            call.reply({"object": "list", "data": self.listing})
        else:
            self.calls.append(call)
            self.behaviour(call)
