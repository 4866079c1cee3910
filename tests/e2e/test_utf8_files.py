"""Files that programs write are UTF-8 or an error: no other encoding is guessed for them."""

import json

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from harness import ROOT, chat, run, tenants
from tiny_models import write_checkpoint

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


@pytest.fixture
def with_model_file(tmp_path):
    """Runs a signal after saving one of its model's files in this encoding."""
    folder = write_checkpoint(tmp_path / "model", json.loads((ROOT / "tests/e2e/pytorch_families.json").read_text())[8])
    texts = {
        "config.json": (folder / "config.json").read_text().replace("{", '{"note": "é", ', 1),
        "vocab.txt": (folder / "vocab.txt").read_text().replace("z", "é"),
        "tokenizer_config.json": '{"note": "é"}',
        "tokenizer.json": '{"note": "é"}',
        "label_mapping.json": '{"0": "é0", "1": "é1", "2": "é2"}',
    }

    def classify(name, encoding, **settings):
        (folder / name).write_text(texts[name], encoding, newline="\r\n")
        signals = [{"name": "mine", "model": "model", **settings}]
        (tmp_path / "c.yaml").write_text(json.dumps({"classifier": {"encoder": "off"}, "signals": signals}))
        return run("classify", "--config", tmp_path / "c.yaml", "a", env={"RECKON_CACHE": str(tmp_path)})

    return classify


@each_other_encoding
@pytest.mark.parametrize(
    "name", ["config.json", "vocab.txt", "tokenizer_config.json", "tokenizer.json", "label_mapping.json"]
)
def test_a_models_file_in_another_encoding_is_refused(with_model_file, name, encoding):
    done = with_model_file(name, encoding)
    assert (done.returncode, "it is not UTF-8 text" in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize("name", ["config.json", "vocab.txt", "label_mapping.json"])
def test_a_models_file_may_have_a_byte_order_mark_and_crlf(with_model_file, name):
    assert with_model_file(name, "utf-8-sig").returncode == 0


@each_other_encoding
def test_a_mapping_that_the_user_wrote_may_be_in_another_encoding(with_model_file, encoding):
    done = with_model_file("label_mapping.json", encoding, labels="model/label_mapping.json")
    assert json.loads(done.stdout)["signals"]["mine"]["label"].startswith("é")


@each_other_encoding
def test_a_state_file_in_another_encoding_stops_the_start_and_is_left_alone(serve, replica, tmp_path, encoding):
    state = '{"version": 1, "orders": {"epoch/tenant/é": {"value": "1", "time": 1}}}'.encode(encoding)
    (tmp_path / "state.json").write_bytes(state)
    with pytest.raises(AssertionError, match=r"cannot read .*state\.json"):
        serve(replica(), state=str(tmp_path / "state.json"))
    assert (tmp_path / "state.json").read_bytes() == state
