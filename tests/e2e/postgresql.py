"""A PostgreSQL server of the test's own, on loopback."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import free_ports

PROGRAMS = Path("/usr/lib/postgresql/15/bin")
USER = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.


class PostgreSql:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp())
        if USER:
            shutil.chown(self.folder, USER)
        [self.port] = free_ports(1)
        self.url = f"postgresql://reckon:hunter2@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "-D", "data", "-U", "reckon", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def _run(self, program, *arguments, check=True):
        command = [PROGRAMS / program, *arguments]
        return subprocess.run(command, cwd=self.folder, user=USER, check=check, capture_output=True, text=True).stdout

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def crash(self, check=True):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop", check=check)

    def sql(self, statement):
        return self._run("psql", "-At", self.url, "-c", statement).strip()

    def remove(self):
        self.crash(check=False)
        shutil.rmtree(self.folder)
