"""Mirrors that differ from the hub, tokens, and what is left in the cache that other programs share."""

import hashlib
import json
import shutil

import pytest
from harness import ROOT, run
from tiny_models import write_checkpoint

RECORDED = json.loads((ROOT / "tests/e2e/pytorch_families.json").read_text())[8]
COMMIT, INVENTED = "a" * 40, "0" * 40


class Mirror:
    """Serves a tiny classifier. It has vocab.txt and lacks tokenizer.json, so both kinds of answer are asked for."""

    def __init__(self, server, folder):
        self.files = write_checkpoint(folder / "files", RECORDED)
        self.home, self.own = folder / "home", folder / "own"
        self.repository = self.home / "hub/models--someone--tiny"
        self.config = folder / "signal.yaml"
        signals = [{"name": "mine", "model": "someone/tiny"}]
        self.config.write_text(json.dumps({"classifier": {"encoder": "off"}, "signals": signals}))
        self.describes, self.revisions, self.takes_head = {"HEAD"}, {"main", COMMIT}, True
        self.statuses, self.spoil = {}, lambda content: content
        self.server, server.behaviour = server, self.answer

    def answer(self, call):
        *_, revision, name = call.target.split("/")
        if call.method == "HEAD" and not self.takes_head:
            return call.reply(b"", 501)
        if name in self.statuses or revision not in self.revisions or not (self.files / name).exists():
            return call.reply(b"", self.statuses.get(name, 404))
        content = (self.files / name).read_bytes()
        facts = f'x-repo-commit: {COMMIT}\r\netag: "{hashlib.sha256(content).hexdigest()}"\r\n'
        body = self.spoil(content) if call.method == "GET" else b""
        return call.reply(body, headers=facts if call.method in self.describes else "")

    def classify(self, **env):
        unset = dict.fromkeys(["HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN", "HF_TOKEN_PATH"], "")
        own = {"HF_HOME": str(self.home), "HF_ENDPOINT": self.server.url, "RECKON_CACHE": str(self.own)}
        return run("classify", "--config", self.config, "a b c", env=unset | own | env)

    def loads(self, **env):
        done = self.classify(**env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["signals"]["mine"]["label"]

    def shared(self):
        """The shared cache's references, snapshots and notes of missing files."""
        found = (path.relative_to(self.repository) for path in self.repository.rglob("*") if not path.is_dir())
        return sorted(str(path) for path in found if path.parts[0] != "blobs")

    def invent_commit(self, *names):
        """As Reckon 0.1 left the cache."""
        for folder in ["refs", f"snapshots/{INVENTED}", f".no_exist/{INVENTED}"]:
            (self.repository / folder).mkdir(parents=True)
        (self.repository / "refs/main").write_text(INVENTED)
        for name in names:
            shutil.copy(self.files / name, self.repository / "snapshots" / INVENTED)
        for name in {"tokenizer.json", "vocab.txt"} - set(names):
            (self.repository / ".no_exist" / INVENTED / name).touch()


@pytest.fixture
def mirror(replica, tmp_path):
    return Mirror(replica(), tmp_path)


@pytest.mark.parametrize(
    "kind",
    [{}, {"describes": {"GET"}}, {"describes": {"GET"}, "takes_head": False}, {"revisions": {"main"}}],
    ids=["commit on HEAD", "commit on GET", "no HEAD", "branches only"],
)
def test_a_model_is_cached_under_the_commit_that_the_mirror_names(mirror, kind):
    vars(mirror).update(kind)
    label = mirror.loads()
    assert (mirror.repository / "refs/main").read_text() == COMMIT
    assert {f"snapshots/{COMMIT}/model.safetensors", f".no_exist/{COMMIT}/tokenizer.json"} < set(mirror.shared())
    mirror.server.calls.clear()
    assert (mirror.loads(), mirror.server.calls) == (label, [])


def test_a_checksum_that_comes_only_on_head_is_checked(mirror):
    mirror.spoil = lambda content: content + b" "
    assert "does not match its checksum" in mirror.classify().stderr
    assert mirror.shared() == []


@pytest.mark.parametrize("was_invented", [False, True])
def test_files_of_no_known_commit_stay_out_of_the_shared_cache(mirror, was_invented):
    mirror.describes, mirror.revisions = set(), {"main"}
    if was_invented:
        mirror.invent_commit("config.json")
    label = mirror.loads()
    assert mirror.shared() == []
    mirror.server.calls.clear()
    assert (mirror.loads(), mirror.loads(HF_HUB_OFFLINE="1"), mirror.server.calls) == (label, label, [])


def test_an_invented_commit_is_replaced(mirror):
    mirror.invent_commit("config.json")
    mirror.loads()
    assert (mirror.repository / "refs/main").read_text() == COMMIT
    assert not list(mirror.repository.rglob(INVENTED))


def test_a_whole_model_under_an_invented_commit_serves_until_the_mirror_is_back(mirror):
    mirror.invent_commit("config.json", "vocab.txt", "model.safetensors")
    label = mirror.loads(HF_HUB_OFFLINE="1")
    mirror.statuses = {"config.json": 503}
    assert mirror.loads() == label
    mirror.statuses = {}
    assert (mirror.loads(), (mirror.repository / "refs/main").read_text()) == (label, COMMIT)


@pytest.mark.parametrize("status", [401, 403, 429, 500])
def test_only_404_is_remembered_as_missing(mirror, status):
    mirror.statuses = {"vocab.txt": status}
    done = mirror.classify()
    assert done.returncode == 1
    assert f"vocab.txt: the hub answered {status}" in done.stderr.replace("\n  cause", "")
    assert [name for name in mirror.shared() if "vocab" in name] == []
    mirror.statuses = {}
    mirror.loads()


@pytest.mark.parametrize(
    ("env", "sent"),
    [
        ({}, "Bearer saved"),
        ({"HF_TOKEN": "given"}, "Bearer given"),
        ({"HF_TOKEN_PATH": "elsewhere"}, "Bearer moved"),
        ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None),
    ],
)
def test_the_token_of_a_login_is_sent(mirror, tmp_path, monkeypatch, env, sent):
    monkeypatch.chdir(tmp_path)
    mirror.home.mkdir()
    (mirror.home / "token").write_bytes(b"saved\r\n")
    (tmp_path / "elsewhere").write_text("moved")
    mirror.loads(**env)
    assert {call.headers["authorization"] for call in mirror.server.calls} == {sent}


def test_a_token_that_cannot_be_read_stops_no_public_model(mirror):
    (mirror.home / "token").mkdir(parents=True)
    done = mirror.classify()
    assert (done.returncode, "asked without a token" in done.stderr) == (0, True)
