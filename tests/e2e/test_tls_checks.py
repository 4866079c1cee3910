"""What Reckon refuses in a TLS handshake."""

import ssl

import pytest
from harness import MODEL, chat, make_certificate


@pytest.mark.parametrize(("name", "status"), [("localhost", 200), ("other.test", 503)])
def test_a_replicas_certificate_must_have_its_host_name(serve, replica, tmp_path, name, status):
    files, context = make_certificate(tmp_path, "replica", f"DNS:{name}")
    one = replica(tls=context)
    models = [{"name": MODEL, "replicas": [f"https://localhost:{one.port}"]}]
    reply = serve(models=models, tls={"replica_ca": files["certificate"]}, ready=status == 200).send(chat())
    assert reply.status == status
    assert status == 200 or "certificate verify failed" in reply.error()


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion:DeprecationWarning")
def test_a_handshake_that_is_too_old_or_never_comes_is_ended(serve, replica, tmp_path):
    files, _ = make_certificate(tmp_path, "router", "IP:127.0.0.1")
    router = serve(replica(), tls=files, timeouts={"client_headers": "1s"})
    client = ssl.create_default_context(cafile=files["certificate"])
    client.set_ciphers("DEFAULT:@SECLEVEL=0")
    client.minimum_version = client.maximum_version = ssl.TLSVersion.TLSv1_1
    with router.connect() as connection, pytest.raises((ssl.SSLError, ConnectionError)):
        client.wrap_socket(connection, server_hostname="127.0.0.1")
    with router.connect() as silent:
        silent.settimeout(10)
        assert silent.recv(1) == b""
