"""TLS on the admin port, and to a real Redis."""

import json
import signal
import ssl
import subprocess
import urllib.request

import pytest
from harness import eventually, free_ports, make_certificate, run
from test_docs import check_offline
from test_lifecycle import reload


@pytest.fixture
def certificate(tmp_path):
    return make_certificate(tmp_path, "own", "IP:127.0.0.1")[0]


def trust(router, certificate):
    context, plain = ssl.create_default_context(cafile=certificate["certificate"]), type(router).connect
    router.connect = lambda port=None: context.wrap_socket(plain(router, port), server_hostname="127.0.0.1")


def test_the_admin_port_stays_plain_beside_a_traffic_port_with_tls(serve, replica, certificate):
    router = serve(replica(), tls=certificate)
    assert router.admin("/healthz").status == 200 and "admin on http://" in router.log()


def test_the_admin_port_takes_tls_and_the_command_reaches_it(serve, replica, certificate):
    backend = replica()
    router = serve(backend, tls=certificate, admin={"tls": True}, ready=False)
    trust(router, certificate)
    router.await_ready()
    address = f"127.0.0.1:{router.admin_port}"
    with pytest.raises(OSError):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/healthz")
    own = ["--ca-file", certificate["certificate"]]
    done = run("admin", "drain", backend.url, "--admin", f"https://{address}", *own)
    assert done.returncode == 0, done.stderr
    assert router.api("fleet").json()["replicas"][0]["state"] == "drained"
    for arguments in [
        [f"https://{address}"],
        [address],
        [address, *own],
        [f"https://localhost:{router.admin_port}", *own],
    ]:
        done = run("admin", "fleet", "--admin", *arguments)
        assert done.returncode == 1 and "https://HOST:PORT" in done.stderr


def test_a_reload_renews_the_admin_ports_certificate(serve, replica, certificate, tmp_path):
    router = serve(replica(), tls=certificate, admin={"tls": True}, ready=False)
    renewed = make_certificate(tmp_path, "renewed", "IP:127.0.0.1")[0]
    router.write_config({**router.config, "tls": renewed})
    router.process.send_signal(signal.SIGHUP)
    eventually(lambda: "reloaded" in router.log())
    trust(router, renewed)
    assert router.admin("/healthz").status == 200


@pytest.fixture
def redis(certificate, tmp_path):
    """Has TLS only and, as by default, asks its clients for a certificate. Gives the `valkey` settings for it."""
    port, client = free_ports(1)[0], make_certificate(tmp_path, "client", "DNS:router")[0]
    options = ["--bind", "127.0.0.1", "--port", "0", "--tls-port", str(port), "--save", "", "--requirepass", "word"]
    options += ["--tls-cert-file", certificate["certificate"], "--tls-key-file", certificate["key"]]
    options += ["--tls-ca-cert-file", client["certificate"]]
    with subprocess.Popen(["redis-server", *options], stdout=subprocess.PIPE, text=True) as process:
        assert any("Ready to accept" in line for line in process.stdout)
        yield {
            "address": f"rediss://127.0.0.1:{port}",
            "password": "word",
            "ca_file": certificate["certificate"],
            **client,
        }
        process.kill()


def test_routers_share_orders_over_tls(serve, replica, redis):
    backends = [replica(), replica()]
    other = {**redis, "address": redis["address"].replace("rediss", "Valkeys") + "/0"}
    first, second = (serve(*backends, valkey=settings) for settings in (redis, other))
    assert first.metric("reckon_valkey_up") == second.metric("reckon_valkey_up") == 1
    first.api("quarantine", backends[0].url)
    eventually(lambda: second.api("fleet").json()["replicas"][0]["state"] == "quarantined")


@pytest.mark.parametrize("fault", ["authority", "name", "no certificate", "no TLS"])
def test_a_connection_that_cannot_be_trusted_is_not_used(serve, replica, redis, fault):
    address, bare = redis["address"], {"address": redis["address"], "password": "word"}
    settings, message = {
        "authority": ({**redis, "ca_file": redis["certificate"]}, "its certificate is not trusted"),
        "name": ({**redis, "address": address.replace("127.0.0.1", "localhost")}, "hostname mismatch"),
        "no certificate": ({**bare, "ca_file": redis["ca_file"]}, "cannot use Valkey"),
        "no TLS": ({**bare, "address": address.replace("rediss", "redis")}, "cannot use Valkey"),
    }[fault]
    router = serve(replica(), valkey=settings)
    assert router.metric("reckon_valkey_up") == 0 and message in router.log()
    router.write_config({**router.config, "valkey": redis})
    reload(router)
    eventually(lambda: router.metric("reckon_valkey_up"))


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"admin": {"tls": True}}, "add tls.certificate"),
        ({"valkey": {"address": "rediss://me:hunter2@localhost"}}, "valkey.password"),
        ({"valkey": {"address": "rediss://localhost/3"}}, "valkey.prefix"),
        ({"valkey": {"address": "https://localhost"}}, "valkeys://HOST:PORT"),
        ({"valkey": {"address": "localhost:6379", "ca_file": "ca.crt"}}, "valkeys://HOST:PORT"),
        ({"valkey": {"address": "rediss://localhost", "key": "own.key"}}, "give both"),
    ],
)
def test_a_bad_setting_gets_its_remedy(settings, remedy, tmp_path):
    done = check_offline(json.dumps(settings), tmp_path)
    assert done.returncode == 1 and remedy in done.stderr and "hunter2" not in done.stderr
