"""A relay that keeps each reply. The journal of `reckon eval` has only grades, which cannot be checked without them."""

import contextlib
import json
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# Long enough for the longest reply from a CPU that is busy with other work.
REPLY_SECONDS = 6 * 3600


class Server(ThreadingHTTPServer):
    request_queue_size = 1024  # The highest concurrency of `reckon eval`.


def drop_unfinished_line(path: Path) -> None:
    with path.open("ab+") as file:
        file.seek(0)
        file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))


@contextlib.contextmanager
def recording(endpoint: str, replies: Path, logprobs: bool) -> Iterator[str]:
    """Yields the relay's URL. With `logprobs`, requests that turn thinking off also ask for log-probabilities."""
    base, lock = endpoint.rstrip("/").removesuffix("/v1"), threading.Lock()
    drop_unfinished_line(replies)

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.answer(*self.forward(None))

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if logprobs and False in request.get("chat_template_kwargs", {}).values():
                request |= {"logprobs": True, "top_logprobs": 5}
            status, body = self.forward(json.dumps(request).encode())
            if status == 200:
                with contextlib.suppress(ValueError), lock, replies.open("a") as file:
                    file.write(json.dumps({"request": request, "reply": json.loads(body)}) + "\n")
            self.answer(status, body)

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
            self.end_headers()
            self.wfile.write(body)

    with Server(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
