"""Each check of a key, a token or a proxy's header refuses a request that passes all the others."""

import base64
import hashlib
import itertools
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from harness import chat, eventually, key_of, make_certificate, tenants
from test_lifecycle import reload
from test_tenants import salt

KEY = ec.generate_private_key(ec.SECP256R1())
PUBLIC = jwt.get_algorithm_by_name("ES256").to_jwk(KEY.public_key(), as_dict=True)


def token(kid="k", key=KEY, algorithm="ES256", **changes):
    """The headers for a valid token with these changes. A claim that is None is left out."""
    claims = {"iss": "i", "aud": "r", "exp": time.time() + 600, "tenant": "a", **changes}
    claims = {name: value for name, value in claims.items() if value is not None}
    return {"Authorization": "Bearer " + jwt.encode(claims, key, algorithm, {"kid": kid})}


def status(router, headers):
    return router.send(chat(), headers=headers).status


def trusting(jwks, **settings):
    return {"jwt": {"jwks": jwks, "issuer": "i", "audience": "r", **settings}}


@pytest.fixture
def issuer(replica):
    server = replica()
    server.pages["/jwks"] = {"keys": [{**PUBLIC, "kid": "k"}]}
    server.jwks = server.url + "/jwks"
    return server


def test_a_token_needs_each_claim_and_at_most_16_kb(serve, replica, issuer):
    router = serve(replica(), **tenants("a"), identity=trusting(issuer.jwks))
    assert status(router, token()) == status(router, token(padding="x" * 11_000)) == 200
    for changes in [{"iss": None}, {"aud": None}, {"exp": None}, {"tenant": None}, {"aud": ["x", "y"]}]:
        assert status(router, token(**changes)) == 401, changes
    assert status(router, token(padding="x" * 13_000)) == 401


def test_clocks_may_differ_by_30_seconds_and_no_more(serve, replica, issuer):
    router = serve(replica(), **tenants("a"), identity=trusting(issuer.jwks))
    assert [status(router, token(exp=time.time() - late)) for late in (5, 35)] == [200, 401]
    assert [status(router, token(nbf=time.time() + early)) for early in (25, 60)] == [200, 401]


def test_only_the_first_64_public_signing_keys_count(serve, replica, issuer):
    shared = b"a secret that the key set makes public"
    issuer.pages["/jwks"]["keys"] = [
        {"kty": "oct", "kid": "shared", "k": base64.urlsafe_b64encode(shared).decode().rstrip("=")},
        {**PUBLIC, "kid": "for encryption", "use": "enc"},
        *({**PUBLIC, "kid": str(n)} for n in range(1, 66)),
    ]
    router = serve(replica(), **tenants("a"), identity=trusting(issuer.jwks))
    assert status(router, token("shared", shared, "HS256")) == 401
    assert status(router, token("1")) == status(router, token("64")) == 200
    for kid in ["65", "for encryption", "unlisted"]:
        assert status(router, token(kid)) == 401, kid


def test_only_the_configured_claim_names_the_tenant(serve, replica, issuer):
    router = serve(replica(), **tenants("a", "b"), identity=trusting(issuer.jwks, claim="team"))
    assert [status(router, token(team="b")), status(router, token())] == [200, 401]
    assert {record["status"]: record["tenant"] for record in router.audit(2)} == {200: "b", 401: "anonymous"}


def test_keys_stay_while_the_issuer_fails_and_go_when_it_is_replaced(serve, replica, issuer):
    router = serve(replica(), **tenants("a"), identity=trusting(issuer.jwks))
    del issuer.pages["/jwks"]
    issuer.behaviour = lambda call: call.reply({"keys": [{**PUBLIC, "kid": "in an error"}]}, 500)
    reload(router)
    eventually(lambda: "the last ones stay" in router.log())
    assert [status(router, token(kid)) for kid in ("k", "in an error")] == [200, 401]
    router.write_config({**router.config, "identity": trusting(issuer.url + "/other")})
    reload(router)
    assert status(router, token()) == 401


def test_keys_come_only_over_a_connection_that_can_be_trusted(serve, replica, issuer, tmp_path):
    files, context = make_certificate(tmp_path, "issuer", "IP:127.0.0.1")
    secure = replica(tls=context)
    secure.pages = issuer.pages
    config = {**tenants("a"), "identity": trusting(secure.url + "/jwks")}
    assert status(serve(replica(), **config, tls={"replica_ca": files["certificate"]}), token()) == 200
    assert status(serve(replica(), **config), token()) == 401
    # Reckon does not know this spelling of loopback, so it stands for a remote host.
    with pytest.raises(AssertionError, match="use https, or a file"):
        serve(replica(), **tenants("a"), identity=trusting(issuer.jwks.replace("127.0.0.1", "127.1")))


@pytest.mark.parametrize("voucher", ["token", "proxy"])
def test_a_client_cannot_pass_for_a_user_who_was_vouched_for(serve, replica, issuer, voucher):
    one = replica()
    identity = {**trusting(issuer.jwks), "proxy": {"header": "x-team", "user_header": "x-member", "api_keys": "key-p"}}
    router = serve(one, **tenants(a={"scope": "user"}), identity=identity)

    def vouched(user):
        return token(sub=user) if voucher == "token" else {**key_of("p"), "x-team": "a", "x-member": user}

    ann, bob = (salt(router, one, vouched(user)) for user in ("ann", "bob"))
    assert ann != bob
    assert salt(router, one, {**vouched("bob"), "x-user-id": "ann"}, user="ann", metadata={"user_id": "ann"}) == bob
    assert salt(router, one, {**key_of("a"), "x-user-id": "ann"}) != ann
    assert salt(router, one, key_of("a"), user="ann") != ann


def test_a_proxy_that_adds_to_the_clients_header_names_nobody(serve, replica):
    router = serve(replica(), **tenants("a", "b"), identity={"proxy": {"header": "x-team", "from": "127.0.0.1"}})
    assert status(router, {"x-team": "a"}) == 200
    assert status(router, {"X-Team": "b", "x-team": "a"}) == 401


@pytest.mark.parametrize(("network", "expected"), [("127.0.0.0/31", 200), ("127.0.0.2/31", 401)])
def test_a_proxys_network_is_compared_to_the_bit(serve, replica, network, expected):
    router = serve(replica(), **tenants("a"), identity={"proxy": {"header": "x-team", "from": network}})
    assert status(router, {"x-team": "a"}) == expected


def test_a_key_whose_hash_only_begins_alike_is_refused(serve, replica):
    def start_of_hash(name):
        return hashlib.sha256(f"key-{name}".encode()).digest()[:2]

    wanted = start_of_hash("a")
    alike = next(name for name in itertools.count() if start_of_hash(name) == wanted)
    router = serve(replica(), **tenants("a"))
    assert [status(router, key_of(name)) for name in ("a", alike)] == [200, 401]
