"""Files that programs write are UTF-8 or an error: no other encoding is guessed for them."""

import json

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from harness import chat, tenants

each_other_encoding = pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])


@pytest.fixture
def with_key_set(serve, replica, tmp_path):
    """Starts a router whose key set has this encoding, and sends a request with a token."""
    key = ec.generate_private_key(ec.SECP256R1())
    public = {**jwt.get_algorithm_by_name("ES256").to_jwk(key.public_key(), as_dict=True), "kid": "k", "note": "é"}
    token = jwt.encode({"iss": "i", "aud": "r", "exp": 2**32, "tenant": "a"}, key, "ES256", {"kid": "k"})

    def send(encoding):
        path = tmp_path / "jwks.json"
        path.write_text(json.dumps({"keys": [public]}, ensure_ascii=False), encoding)
        identity = {"jwt": {"jwks": str(path), "issuer": "i", "audience": "r"}}
        router = serve(replica(), **tenants("a"), identity=identity)
        return router.send(chat(), headers={"Authorization": f"Bearer {token}"})

    return send


def test_a_key_set_may_begin_with_a_byte_order_mark(with_key_set):
    assert with_key_set("utf-8-sig").status == 200


@each_other_encoding
def test_a_key_set_in_another_encoding_stops_the_start(with_key_set, encoding):
    with pytest.raises(AssertionError, match="it is not UTF-8 text"):
        with_key_set(encoding)
