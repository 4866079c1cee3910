"""Starts the built program and talks to it, on loopback only."""

import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
RECKON = str(Path(os.environ.get("RECKON", ROOT / "build/reckon")).resolve())
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MODEL = "Qwen/Qwen3-8B"
GREETING = "Hey, good to see you again!"
PROOF = "Let n be a positive integer. Show that 6 divides n^3 - n."


SECRET = "a secret for the tests alone"


def tenants(*names, **settings):
    """Settings for these tenants, whose keys key_of() sends."""
    settings = {name: {} for name in names} | settings
    return {"secret": SECRET, "tenants": [{"name": n, "api_keys": [f"key-{n}"], **own} for n, own in settings.items()]}


def key_of(name):
    return {"Authorization": f"Bearer key-{name}"}


def run(*arguments, env=None, stdin=None):
    command = [RECKON, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, env={**os.environ, **(env or {})})


def answers(*arguments, texts, env=None):
    """Runs a command that prints a JSON line for each text."""
    done = run(*arguments, "--jsonl", "-", env=env, stdin="".join(json.dumps({"text": t}) + "\n" for t in texts))
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]


def eventually(check, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never became true"
        time.sleep(0.01)
    return result


def free_ports(count):
    """All are held at once, so that they differ."""
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [one.getsockname()[1] for one in sockets]
    for one in sockets:
        one.close()
    return ports


def make_certificate(folder, name, subject):
    """Its files, as the `tls` settings have them, and a server's context."""
    files = {"certificate": str(folder / f"{name}.crt"), "key": str(folder / f"{name}.key")}
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", f"subjectAltName={subject}", "-out", files["certificate"], "-keyout", files["key"]]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(files["certificate"], files["key"])
    return files, context


def chat(text=GREETING, **fields):
    return {"model": "auto", "messages": [{"role": "user", "content": text}], **fields}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    def error(self):
        return self.json()["error"]["message"]


def read_reply(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Reply(response.status, response.headers, response.read())


def request_bytes(body=b"", path="/v1/chat/completions", method="POST", headers=None):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    fields = {"Host": "localhost", "Content-Type": "application/json", "Content-Length": len(body), **(headers or {})}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value is not None)
    return f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode() + body


def read_until(connection, wanted):
    seen = b""
    while wanted not in seen:
        more = connection.recv(65536)
        assert more, f"closed after {seen[-300:]!r}"
        seen += more
    return seen


class Client:
    """Of a server with a `port` and an `admin_port`."""

    def connect(self, port=None):
        return socket.create_connection(("127.0.0.1", port or self.port), timeout=60)

    def begin(self, *arguments, **options):
        connection = self.connect()
        connection.sendall(request_bytes(*arguments, **options))
        return connection

    def send(self, *arguments, **options):
        with self.begin(*arguments, **options) as connection:
            return read_reply(connection)

    def admin(self, path):
        with self.connect(self.admin_port) as connection:
            connection.sendall(request_bytes(path=path, method="GET"))
            return read_reply(connection)

    def resource(self, method, path, headers=None, **fields):
        """A route of the admin API for keys or tenants."""
        with self.connect(self.admin_port) as connection:
            connection.sendall(request_bytes(fields or b"", f"/api/v1/{path}", method, headers))
            return read_reply(connection)


class Router(Client):
    def __init__(self, folder, config, arguments=(), env=None, wrapper=()):
        self.config_path = folder / "reckon.yaml"
        self.log_path = folder / "log"
        self.audit_path = folder / "audit.jsonl"
        self.write_config(config)
        command = [RECKON, "serve", "--config", self.config_path, "--listen", "0", "--admin", "0", *arguments]
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen([*wrapper, *command], stderr=log, env={**os.environ, **(env or {})})
        pattern = r"serving on \S+:(\d+)/v1, admin on \S+:(\d+)"
        eventually(lambda: re.search(pattern, self.log()) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        self.port, self.admin_port = map(int, re.search(pattern, self.log()).groups())
        self.url = f"http://127.0.0.1:{self.port}"
        self.ext_proc_port = next(map(int, re.findall(r"ext_proc on \S+:(\d+)", self.log())), None)
        self.was_killed = False

    def write_config(self, config):
        self.config_path.write_text(json.dumps({"audit": {"path": "audit.jsonl"}, **config}, indent=1))

    def log(self):
        return self.log_path.read_text()

    def api(self, name, target=None, headers=None, **fields):
        """A view of the admin API or, with a target, an action."""
        body = b"" if target is None else {"target": target, **fields}
        with self.connect(self.admin_port) as connection:
            connection.sendall(request_bytes(body, f"/api/v1/{name}", "POST" if body else "GET", headers))
            return read_reply(connection)

    def await_ready(self):
        eventually(lambda: self.admin("/readyz").status == 200, seconds=120)

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        rows = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.admin("/metrics").body.decode(), re.M)
        return sum(float(value) for seen, value in rows if all(f'{k}="{v}"' in seen for k, v in labels.items()))

    def audit(self, count):
        eventually(lambda: self.audit_path.read_text().count("\n") >= count)
        return [json.loads(line) for line in self.audit_path.read_text().splitlines()]

    def kill(self):
        self.was_killed = True
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Also checks that nothing is still counted, and that no sanitizer complained."""
        try:
            if self.process.poll() is None:
                levels = ["reckon_replica_in_flight", "reckon_buffered_bytes", "reckon_queued_requests"]
                eventually(lambda: not any(map(self.metric, levels)))
                self.process.terminate()
            assert self.was_killed or self.process.wait(30) == 0, self.log()
        finally:
            self.process.kill()
