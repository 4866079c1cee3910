"""Podman, and a client for the ports that Reckon ships with."""

import contextlib

from harness import PROOF, Client, chat, eventually
from support import output

IMAGE = "localhost/reckon:test"


def podman(*arguments, **options):
    return output("podman", *arguments, **options).strip()


class Shipped(Client):
    port, admin_port = 8800, 8801

    def is_ready(self):
        with contextlib.suppress(OSError, ValueError):
            return self.admin("/readyz").status == 200

    def check_that_it_serves(self):
        eventually(self.is_ready, seconds=120)
        assert self.admin("/readyz").json()["encoder"] == "ready"
        reply = self.send(chat(PROOF, max_tokens=8))
        assert (reply.status, reply.headers["x-reckon-category"]) == (200, "math")
        assert reply.json()["choices"]
