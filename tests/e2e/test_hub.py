"""Downloads, from a stand-in for the hub that serves the cached encoder's files."""

import hashlib
import os
from pathlib import Path

import pytest
from harness import ENCODER, run

pytestmark = pytest.mark.usefixtures("cached_encoder")


def real_file(name):
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface")
    cache = Path(os.environ.get("HF_HUB_CACHE") or Path(home, "hub"))
    return next(cache.glob(f"models--{ENCODER.replace('/', '--')}/snapshots/1110a24*/{name}")).read_bytes()


def downloads(hub):
    return sum(call.method == "GET" for call in hub.calls)


@pytest.fixture
def hub(replica, tmp_path):
    server = replica()
    server.faults = []

    def answer(call):
        content = real_file(call.target.split("/")[-1])
        headers = f'x-repo-commit: {"a" * 40}\r\netag: "{hashlib.sha256(content).hexdigest()}"\r\n'
        if call.method == "HEAD":
            return call.reply(b"", headers=headers)
        fault = server.faults.pop(0) if server.faults and call.target.endswith("tokenizer.json") else None
        if fault == "cut":
            call.connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(content), content[:999]))
            call.hang_up()
        call.reply(content.replace(b"hello", b"jello") if fault == "corrupt" else content, headers=headers)

    def embed(model=ENCODER, **env):
        env = {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": server.url, "HF_HUB_OFFLINE": "", "HF_TOKEN": "t", **env}
        env["RECKON_CACHE"] = str(tmp_path / "reckon")
        return run("embed", "--model", model, "--jsonl", "-", stdin='{"text": "hello"}', env=env)

    server.behaviour, server.embed = answer, embed
    return server


@pytest.mark.parametrize("model", [ENCODER, "someone/unpinned"])
def test_a_cut_or_corrupt_file_is_fetched_again(hub, tmp_path, model):
    hub.faults = ["cut", "corrupt"]
    first = hub.embed(model)
    assert first.returncode == 0, first.stderr
    assert downloads(hub) == 5
    assert hub.calls[0].headers["authorization"] == "Bearer t"

    weights = next(tmp_path.glob("*/snapshots/*/model.safetensors"))
    with weights.open("r+b") as file:
        file.seek(50_000_000)
        file.write(b"rot")
    assert "is damaged" in hub.embed(model, HF_HUB_OFFLINE="1").stderr
    assert hub.embed(model).stdout == first.stdout
    assert hub.embed(model).stdout == first.stdout
    assert downloads(hub) == 6


def test_a_download_that_never_comes_whole_leaves_nothing_behind(hub, tmp_path):
    hub.faults = ["corrupt"] * 3
    done = hub.embed()
    assert (done.returncode, done.stdout) == (1, "")
    assert "does not match its checksum" in done.stderr
    assert [path.name for path in tmp_path.glob("*/snapshots/*/*")] == ["config.json"]
    assert len(list(tmp_path.glob("*/blobs/*"))) == 1


def test_quantised_weights_are_cached_and_made_again_if_damaged(hub, tmp_path):
    first = hub.embed()
    [cached] = tmp_path.glob("reckon/weights/*")
    whole, inode = cached.read_bytes(), cached.stat().st_ino
    assert (hub.embed().stdout, cached.stat().st_ino) == (first.stdout, inode)
    for damaged in [whole[:-9], whole[:-9] + b"x" * 9]:
        cached.write_bytes(damaged)
        again = hub.embed()
        assert "quantising the weights again" in again.stderr
        assert (again.stdout, cached.read_bytes()) == (first.stdout, whole)


def test_a_missing_model_says_what_to_do(hub):
    assert "unset HF_HUB_OFFLINE" in hub.embed(HF_HUB_OFFLINE="1").stderr
    assert "neither a folder nor a model's id" in hub.embed("../no/such/folder").stderr
    assert hub.calls == []
    hub.behaviour = lambda call: call.reply(b"", 404)
    assert "set HF_TOKEN" in hub.embed("someone/private").stderr


def test_a_folder_needs_no_hub(hub, tmp_path):
    for name in ["config.json", "tokenizer.json", "model.safetensors"]:
        (tmp_path / name).write_bytes(real_file(name))
    assert hub.embed(tmp_path).returncode == 0
    os.truncate(tmp_path / "model.safetensors", 60_000_000)
    assert 'ends before tensor "encoder.layer.' in hub.embed(tmp_path).stderr
    assert hub.calls == []
