"""A relay that keeps each reply, so that grades can be checked and no question is asked twice in the same way."""

import contextlib
import json
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from thinking_questions import Row

# Long enough for the longest reply from a CPU that is busy with other work.
REPLY_SECONDS = 6 * 3600


class Server(ThreadingHTTPServer):
    request_queue_size = 1024  # The highest concurrency of `reckon eval`.


def read_lines(path: Path, mend: bool = False) -> list[Row]:
    """Leaves out a last line that is unfinished. With `mend`, that line is also cut from the file."""
    whole = b"".join(path.read_bytes().rpartition(b"\n")[:2]) if path.exists() else b""
    if mend:
        with path.open("ab") as file:
            file.truncate(len(whole))
    return [json.loads(line) for line in whole.splitlines()]


def question_of(request: Row) -> tuple[str, bool]:
    """Its text, and whether it is asked with thinking."""
    skips_thinking = False in request.get("chat_template_kwargs", {}).values()
    return request["messages"][-1]["content"], not (skips_thinking or request.get("reasoning_effort") == "none")


def first_replies(path: Path) -> dict[tuple[str, bool], Row]:
    return {question_of(row["request"]): row for row in reversed(read_lines(path))}


@contextlib.contextmanager
def recording(endpoint: str, replies: Path, budget: int | None, is_live: bool) -> Iterator[str]:
    """Yields the relay's URL. Unless it `is_live`, a question that was answered before gets that reply again."""
    base, lock = endpoint.rstrip("/").removesuffix("/v1"), threading.Lock()
    read_lines(replies, mend=True)
    known = {} if is_live else first_replies(replies)

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.answer(*self.forward(None))

        def do_POST(self) -> None:
            request, began = json.loads(self.rfile.read(int(self.headers["content-length"]))), time.monotonic()
            if not self.path.endswith("/chat/completions"):
                return self.answer(*self.forward(json.dumps(request).encode()))
            question = question_of(request)
            if question in known:
                return self.answer(200, json.dumps(known[question]["reply"]).encode())
            if budget and question[1]:
                request["thinking_token_budget"] = budget
            if not is_live and not question[1]:
                request |= {"logprobs": True, "top_logprobs": 5}
            status, body = self.forward(json.dumps(request).encode())
            if status == 200:
                with contextlib.suppress(ValueError), lock, replies.open("a") as file:
                    row = {"request": request, "reply": json.loads(body), "is_live": is_live}
                    file.write(json.dumps(row | {"seconds": time.monotonic() - began}) + "\n")
            return self.answer(status, body)

        def forward(self, body: bytes | None) -> tuple[int, bytes]:
            headers = {name: self.headers[name] for name in ("authorization", "content-type") if name in self.headers}
            request = urllib.request.Request(base + self.path, body, headers)
            try:
                with urllib.request.urlopen(request, timeout=REPLY_SECONDS) as reply:
                    return reply.status, reply.read()
            except urllib.error.HTTPError as error:
                return error.code, error.read()
            except OSError as error:
                return 502, json.dumps({"error": {"message": f"cannot reach {endpoint}: {error}"}}).encode()

        def answer(self, status: int, body: bytes) -> None:
            self.send_response_only(status)
            self.send_header("content-length", str(len(body)))
            self.send_header("connection", "close")
            with contextlib.suppress(ConnectionError):  # Reckon stops some of its comparisons.
                self.end_headers()
                self.wfile.write(body)

    with Server(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
