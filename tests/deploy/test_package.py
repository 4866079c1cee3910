"""`cmake --install`, a fresh clone and the Debian package, used outside the checkout."""

import gzip
import os
import re
import select
import shutil
import socket
from pathlib import Path

import harness
import pytest
from harness import ENCODER, MODEL, PROOF, ROOT, chat
from support import MANUAL, example, output

BUILD = Path(harness.RECKON).parent


def dpkg(root, *arguments):
    """The libraries are the host's, and not in this root's database."""
    forced = "--force-depends,not-root,script-chrootless,bad-path,confold"
    output("dpkg", f"--root={root}", f"--log={root}/dpkg.log", forced, *arguments)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, umask=0o077)
    [made] = folder.glob("reckon_*.deb")
    return made


@pytest.fixture(scope="module")
def from_package(package, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    dpkg(root, "--install", package)
    return root / "usr"


@pytest.fixture(scope="module")
def from_install(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output("cmake", "--install", BUILD, "--prefix", "/first", env={"DESTDIR": str(folder)})
    assert os.listdir(folder) == ["first"]
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def from_clone(tmp_path_factory):
    """Of the working tree as git would commit it, so without what it ignores. The compiler's cache makes it quick."""
    folder = tmp_path_factory.mktemp("clone")
    origin = folder / "origin.git"
    output("git", "init", "--bare", origin)
    git = [
        "git",
        f"--git-dir={origin}",
        f"--work-tree={ROOT}",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
    ]
    output(*git, "add", "--all", cwd=ROOT)
    output(*git, "commit", "--message", "The working tree")
    output("git", "clone", origin.as_uri(), folder / "reckon")
    output("make", "build", cwd=folder / "reckon")
    output("cmake", "--install", folder / "reckon/build", "--prefix", folder / "prefix")
    shutil.rmtree(folder / "reckon")
    return folder / "prefix"


@pytest.fixture
def use(monkeypatch, tmp_path):
    """Makes the harness run the program under a prefix, through a link, from an empty folder."""

    def switch_to(prefix):
        (tmp_path / "reckon").symlink_to(prefix / "bin/reckon")
        monkeypatch.setattr(harness, "RECKON", str(tmp_path / "reckon"))
        monkeypatch.chdir(tmp_path)

    return switch_to


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("source", ["from_package", "from_install", "from_clone"])
def test_it_routes_a_request_and_serves_its_own_dashboard(source, request, use, serve, replica):
    prefix = request.getfixturevalue(source)
    use(prefix)
    router = serve({"classifier": {"encoder": "off"}, "reasoning": {"holdout": 0}}, "--backend", replica.url)
    reply = router.send(chat(PROOF))
    assert reply.json()["choices"][0]["message"]["content"] == "héllo"
    assert (reply.headers["x-reckon-category"], replica.calls[-1].json()["model"]) == ("math", MODEL)

    index = prefix / "share/reckon/web/index.html"
    index.write_text(index.read_text() + "<!-- the installed copy -->")
    page = router.admin("/").body.decode()
    assert page == index.read_text()
    parts = re.findall(r'(?:src|href)="/?(ui/[^"#]+)', page)
    assert {router.admin(f"/{part}").status for part in parts} == {200}


def test_it_has_the_manual_and_the_completions(from_package):
    share = from_package / "share"
    assert ".TH" in gzip.decompress((share / "man/man1/reckon.1.gz").read_bytes()).decode()
    completions = {
        "bash": "bash-completion/completions/reckon",
        "zsh": "zsh/vendor-completions/_reckon",
        "fish": "fish/vendor_completions.d/reckon.fish",
    }
    for shell, path in completions.items():
        assert (share / path).read_text() == output(harness.RECKON, "completions", shell)
    manual = share / "doc/reckon"
    assert "Chart.js" in (manual / "copyright").read_text()
    links = re.findall(r"\]\(([\w./-]+)[#)]", (manual / "docs/deployment.md").read_text())
    assert "configuration.schema.json" in links
    assert [link for link in links if not (manual / "docs" / link).exists()] == []


def test_the_package_names_its_libraries_and_all_can_read_it(package):
    depends = {entry.split()[0] for entry in output("dpkg-deb", "--field", package, "Depends").split(",")}
    assert {"ca-certificates", "libc6", "libcurl4", "libssl3"} <= depends
    entries = [line.split() for line in output("dpkg-deb", "--contents", package).splitlines()]
    assert {(mode, owner) for mode, owner, *_ in entries} == {
        ("drwxr-xr-x", "root/root"),
        ("-rwxr-xr-x", "root/root"),
        ("-rw-r--r--", "root/root"),
    }
    assert "./lib/systemd/system/reckon.service" in [entry[5] for entry in entries]


def test_an_upgrade_keeps_the_configuration_and_a_purge_keeps_the_state(package, tmp_path):
    dpkg(tmp_path, "--install", package)
    config = tmp_path / "etc/reckon/reckon.yaml"
    assert config.read_text() == (ROOT / "deploy/reckon.yaml").read_text()
    config.write_text("shadow: on\n")
    dpkg(tmp_path, "--install", package)
    assert config.read_text() == "shadow: on\n"

    state, cache = tmp_path / "var/lib/private/reckon", tmp_path / "var/cache/private/reckon"
    for folder in [state, cache]:
        folder.mkdir(parents=True)
    dpkg(tmp_path, "--purge", "reckon")
    assert [path for path in [config, tmp_path / "usr/bin/reckon", cache, state] if path.exists()] == [state]


@pytest.fixture(scope="module")
def carried(from_package, tmp_path_factory):
    """The manual's steps on the connected machine. The tests' own cache spares the download."""
    folder = tmp_path_factory.mktemp("connected")
    output(harness.RECKON, "classify", "Fill the tests' cache.")
    home = os.environ.get("HF_HOME", Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "huggingface")
    name = "models--" + ENCODER.replace("/", "--")
    cached = Path(os.environ.get("HF_HUB_CACHE", Path(home) / "hub")) / name
    shutil.copytree(cached, folder / "hub/hub" / name, symlinks=True)
    # Python's hub client may have left other revisions there.
    for snapshot in (folder / "hub/hub" / name).glob("snapshots/*"):
        if snapshot.name not in (ROOT / "src/hub/hub.cpp").read_text():
            shutil.rmtree(snapshot)
    env = {"PATH": f"{from_package}/bin:{os.environ['PATH']}", "HF_HUB_CACHE": ""}
    output("sh", "-ec", example("sh", "Fetch the encoder"), cwd=folder, env=env)
    return folder


@pytest.mark.parametrize("copy", ["cache", "folder", "nothing"])
def test_it_starts_without_a_network(copy, carried, from_package, use, serve, replica, tmp_path):
    use(from_package)
    env = {"HOME": str(tmp_path), "HF_HOME": "", "HF_HUB_CACHE": "", "XDG_CACHE_HOME": "", "RECKON_CACHE": ""}
    config = {"guards": {"pii": {"action": "mask"}}}
    if copy == "cache":
        output("cp", "-a", carried / "hub", tmp_path / "hub")
        env |= {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    elif copy == "folder":
        output("sh", "-c", re.search(r"`(cp -rL .*?)`", MANUAL)[1], cwd=carried)
        (carried / "encoder").rename(tmp_path / "encoder")
        config["classifier"] = {"encoder": str(tmp_path / "encoder")}
    else:
        env["HF_HUB_OFFLINE"] = "1"
        config = {}
    with socket.create_server(("127.0.0.1", 0)) as hub:
        env["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.getsockname()[1]}"
        router = serve(config, "--backend", replica.url, env=env)
        assert router.admin("/readyz").json()["encoder"] == ("unavailable" if copy == "nothing" else "ready")
        assert router.send(chat(PROOF)).status == 200
        assert not select.select([hub], [], [], 0)[0], "it called the hub"
