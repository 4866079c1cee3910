"""Orders take effect without waiting for the disk, and the operator hears whether they were saved."""

import json
import os
import select
import subprocess

import pytest
from harness import MODEL, chat, eventually, read_reply, request_bytes

# While the file that GATE names exists, fsync creates GATE.reached and waits.
SLOW_FSYNC = r"""
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
int fsync(int descriptor) {
  while (access(GATE, F_OK) == 0) {
    close(open(GATE ".reached", O_CREAT | O_WRONLY, 0600));
    usleep(10000);
  }
  return syscall(SYS_fsync, descriptor);
}
int fdatasync(int descriptor) { return fsync(descriptor); }
"""


class Disk:
    def __init__(self, folder):
        self.gate, library = folder / "gate", folder / "slow_fsync.so"
        command = ["cc", "-shared", "-fPIC", f'-DGATE="{self.gate}"', "-o", library, "-x", "c", "-"]
        subprocess.run(command, input=SLOW_FSYNC, text=True, check=True)
        options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        self.env = {"LD_PRELOAD": str(library), "ASAN_OPTIONS": options}

    def is_waited_for(self):
        return self.gate.with_suffix(".reached").exists()


@pytest.fixture
def disk(tmp_path, serve):
    made = Disk(tmp_path)
    yield made
    made.gate.unlink(missing_ok=True)


def saved(path):
    return [order["value"] for order in json.loads(path.read_text())["orders"].values()] if path.exists() else []


def test_no_request_waits_for_a_rollback_to_be_saved(serve, replica, disk, tmp_path):
    blue, green, state = replica(), replica(), tmp_path / "state.json"
    green.behaviour = lambda call: call.reply({}, 500)
    router = serve(
        models=[{"name": MODEL, "pools": {"blue": blue.url, "green": green.url}}],
        rollouts=[{"name": "green", "weight": 0.5, "pool": "green", "rollback": {"min_requests": 10}}],
        health={"failures": 1000},
        threads=1,
        state=str(state),
        env=disk.env,
    )
    disk.gate.touch()
    for n in range(80):
        assert router.send(chat(f"Customer {n}")).status == 200
    eventually(disk.is_waited_for)
    assert router.send(chat()).status == 200
    assert router.api("rollouts").json()["rollouts"][0]["weight"] == 0 and saved(state) == []
    disk.gate.unlink()
    eventually(lambda: saved(state) == ["0 errors"])


def test_only_the_operator_waits_for_an_order_to_be_saved(serve, replica, disk, tmp_path):
    bad, good, state = replica(), replica(), tmp_path / "state.json"
    router = serve(bad, good, state=str(state), env=disk.env)
    disk.gate.touch()
    with router.connect(router.admin_port) as operator:
        operator.sendall(request_bytes({"target": bad.url}, "/api/v1/quarantine"))
        eventually(disk.is_waited_for)
        assert [router.send(chat(f"Customer {n}")).status for n in range(4)] == [200] * 4 and not bad.calls
        assert router.admin("/readyz").status == 200
        assert not select.select([operator], [], [], 0)[0]
        disk.gate.unlink()
        assert read_reply(operator).status == 200
    assert saved(state) == ["quarantined"]


def test_an_order_that_cannot_be_saved_is_reported_and_saved_later(serve, replica, tmp_path):
    bad, folder = replica(), tmp_path / "folder"
    router = serve(bad, replica(), state=str(folder / "state.json"))
    folder.write_text("a file is in the way")
    reply = router.api("quarantine", bad.url)
    assert reply.status == 500 and "is obeyed, but is not saved" in reply.error()
    assert router.api("fleet").json()["replicas"][0]["state"] == "quarantined"
    folder.unlink()
    eventually(lambda: saved(folder / "state.json") == ["quarantined"])
