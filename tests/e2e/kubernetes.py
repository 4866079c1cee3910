"""A real etcd and kube-apiserver on loopback. There are no controllers and no nodes, so objects stay as written.

The server refuses loopback addresses in an EndpointSlice of type IPv4 or IPv6. Type FQDN takes "a.localhost".
"""

import http.client
import json
import os
import secrets
import shutil
import ssl
import subprocess
from pathlib import Path

from harness import ROOT, eventually, free_ports


def program(name):
    found = shutil.which(name, path=f"{ROOT / '.tools/cluster/bin'}{os.pathsep}{os.environ['PATH']}")
    assert found, f"{name} is not installed; run scripts/setup.sh cluster"
    return found


class Cluster:
    """`api_options` are added to kube-apiserver's command line, at each start."""

    def __init__(self, folder, api_options=()):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.api_options = list(api_options)
        self.port, etcd_port, peer_port = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.etcd_url = f"http://127.0.0.1:{etcd_port}"
        self.ca_file = self.folder / "ca.crt"
        self.kubeconfig = self.folder / "kubeconfig"
        self.admin_token = secrets.token_hex(16)
        self._processes = {}
        self._write_credentials()
        self._tls = ssl.create_default_context(cafile=self.ca_file)
        try:
            self._start_etcd(f"http://127.0.0.1:{peer_port}")
            self.start_api()
        except BaseException:
            self.stop()
            raise

    def call(self, method, path, body=None, token=None):
        """Returns the status and the JSON reply. Acts as the administrator unless given a token."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {token or self.admin_token}", "Content-Type": kind}
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=30)
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            text = reply.read().decode()
            return reply.status, json.loads(text) if "json" in reply.getheader("Content-Type", "") else text
        finally:
            connection.close()

    def start_api(self):
        key = self.folder / "server.key"
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # It refuses to publish a loopback address.
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.ca_file}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/24",
            *self.api_options,
        )
        eventually(self._ready, seconds=120)

    def stop_api(self):
        self._kill("kube-apiserver")

    def stop(self):
        self.stop_api()
        self._kill("etcd")

    def _write_credentials(self):
        """One self-signed key serves TLS and signs the service accounts' tokens."""
        request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=kubernetes"
        outputs = "-addext subjectAltName=IP:127.0.0.1,DNS:localhost -keyout server.key -out ca.crt"
        subprocess.run(f"{request} {outputs}".split(), cwd=self.folder, check=True, capture_output=True)
        (self.folder / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        server = {"server": self.url, "certificate-authority": str(self.ca_file)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": self.admin_token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(kubeconfig))

    def _start_etcd(self, peer_url):
        self._start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
        )

    def _start(self, name, *options):
        with (self.folder / f"{name}.log").open("a") as log:
            self._processes[name] = subprocess.Popen([program(name), *options], stdout=log, stderr=log)

    def _kill(self, name):
        """A graceful stop would wait a minute for open watches."""
        if process := self._processes.pop(name, None):
            process.kill()
            process.wait()

    def _ready(self):
        for name, process in self._processes.items():
            assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-2000:]
        try:
            return all(self.call("GET", path)[0] == 200 for path in ["/readyz", "/api/v1/namespaces/default"])
        except OSError:
            return False
