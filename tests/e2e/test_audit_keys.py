"""Which key seals the audit log, and what a record from another log does to the chain."""

import stat

from harness import SECRET, chat, run
from test_operations import verify


def log_of(router):
    for _ in range(3):
        router.send(chat())
    router.audit(3)
    return router.audit_path.read_text().splitlines(True)


def test_a_record_from_another_log_with_the_same_key_is_found(serve, replica):
    router, other = serve(replica(), secret=SECRET), serve(replica(), secret=SECRET)
    own, foreign = log_of(router), log_of(other)
    router.audit_path.write_text(own[0] + foreign[1] + own[2])
    assert "line 2: record 2 is repeated, out of order or from another log" in verify(router)["problem"]


def test_with_an_audit_key_the_secret_seals_nothing(serve, replica):
    router = serve(replica(), secret=SECRET, audit={"path": "audit.jsonl", "key": "the auditor's key"})
    log_of(router)
    for key, code in [("the auditor's key", 0), (SECRET, 1)]:
        assert run("audit", "verify", router.audit_path, env={"RECKON_AUDIT_KEY": key}).returncode == code


def test_a_key_that_reckon_makes_is_random_and_only_its_owner_can_read_it(serve, replica):
    router, other = serve(replica()), serve(replica())
    assert stat.S_IMODE(router.audit_path.with_name("audit.jsonl.key").stat().st_mode) == 0o600
    other.audit_path.write_text("".join(log_of(router)))
    assert [verify(one)["intact"] for one in (router, other)] == [True, False]
