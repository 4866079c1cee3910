"""What keys, budgets and the ledger of usage cost. docs/benchmarks.md describes each part."""

import argparse
import contextlib
import datetime
import hashlib
import json
import os
import sqlite3
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from common import ROOT, print_table, processor, read_texts
from proxy import conversations, requests_answered, wrk
from servers import MODEL, Running, fetch, free_port, nginx, reckon, running, urls, written

PASSING: dict[str, Any] = {"mode": "passthrough", "guards": {"pii": "off", "injection": "off"}}
SECRET = "only for this benchmark"
MASTER_KEY = "sk-" + os.urandom(32).hex()
BUDGET = {"budget": {"tokens": 10**14}}


def litellm(backend: int) -> Running:
    """It has no database, and so only its master key, with no budget or ledger."""
    port = free_port()
    model = {"model": f"hosted_vllm/{MODEL}", "api_base": urls([backend])[0] + "/v1"}
    config = {"model_list": [{"model_name": MODEL, "litellm_params": model}], "litellm_settings": {"telemetry": False}}
    os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
    os.environ["LITELLM_MASTER_KEY"] = MASTER_KEY
    program = [ROOT / ".venv-peers/bin/litellm", "--host", "127.0.0.1", "--port", port, "--config"]
    return running(port, lambda at: [*program, written(at / "litellm.yaml", config)], key=MASTER_KEY)


def cpu() -> None:
    """The routers run at the same time, so that the machine's noise is the same for all."""
    bodies = conversations(read_texts(None), 1024)
    with nginx() as backend, contextlib.ExitStack() as stack:
        in_file: dict[str, Any] = {"secret": SECRET, "tenants": [{"name": "a", "api_keys": ["key"]}]}
        stored: dict[str, Any] = {
            "secret": SECRET,
            "tenants": [{"name": "a", "limits": BUDGET}],
            "database": "reckon.db",
        }
        with_ledger = stack.enter_context(reckon([backend.port], **PASSING, **stored))
        request = json.dumps({"tenant": "a", "name": "bench", "limits": BUDGET}).encode()
        key = json.loads(fetch(with_ledger.admin_port, "/api/v1/keys", request)[1])["key"]
        routers = {
            "Reckon, with a stored key, two budgets and the ledger": (with_ledger, key),
            "Reckon, with a key in its file": (
                stack.enter_context(reckon([backend.port], **PASSING, **in_file)),
                "key",
            ),
            "Reckon, without tenants": (stack.enter_context(reckon([backend.port], **PASSING)), ""),
            "LiteLLM, with one key and no database": (stack.enter_context(litellm(backend.port)), MASTER_KEY),
        }
        rounds = []
        for _ in range(3):
            before = [server.cpu_seconds() for server, _ in routers.values()]
            with contextlib.ExitStack() as loads:
                started = [loads.enter_context(wrk(server.port, bodies, 8, key)) for server, key in routers.values()]
                counts = list(map(requests_answered, started))
            spent = [server.cpu_seconds() - then for (server, _), then in zip(routers.values(), before, strict=True)]
            rounds.append([1e6 * seconds / count for seconds, count in zip(spent, counts, strict=True)])
    rows = [
        [name, round(statistics.median(one[i] for one in rounds)), statistics.median(one[i] / one[0] for one in rounds)]
        for i, name in enumerate(routers)
    ]
    print_table(["A request of 1 KB", "CPU, µs", "Over the first row"], rows)


def fill(path: Path, tenants: int, keys: int, keys_a_day: int) -> None:
    """Writes a year's usage straight into the tables, and this month's spending for every key."""
    today = datetime.datetime.now(datetime.UTC).date()
    day, first = ((date - datetime.date(1970, 1, 1)).days for date in (today, today.replace(day=1)))
    settings = json.dumps({"limits": BUDGET})
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        rows = ((f"t{n}", json.dumps({"name": f"t{n}", "limits": BUDGET}), n) for n in range(tenants))
        database.executemany("INSERT INTO reckon_tenants VALUES (?, ?, ?, 0, 1)", rows)
        database.executemany(
            "INSERT INTO reckon_keys VALUES (?, ?, 'bench', ?, ?, '', 0, 0, 0, 0, 1)",
            ((f"k{n}", f"t{n % tenants}", settings, hashlib.sha256(b"rk-%d" % n).hexdigest()) for n in range(keys)),
        )
        database.executemany(
            "INSERT INTO reckon_spending VALUES (?, 2, ?, 9, 9, 1)", ((f"key/k{n}", first) for n in range(keys))
        )
        database.executemany(
            "INSERT INTO reckon_usage VALUES (?, ?, ?, ?, 9, 900, 90, 900, 90, 90, 9, 9)",
            (
                (past, f"t{n % tenants}", f"k{n % keys}", MODEL)
                for past in range(day - 364, day + 1)
                for n in range(past * keys_a_day, (past + 1) * keys_a_day)
            ),
        )


def scale() -> None:
    with tempfile.TemporaryDirectory() as folder, nginx() as backend:
        settings: dict[str, Any] = {"secret": SECRET, "database": f"{folder}/reckon.db"}
        with reckon([backend.port], **settings):
            pass  # It has made the tables.
        fill(Path(settings["database"]), tenants=1000, keys=100_000, keys_a_day=5000)
        began = time.perf_counter()
        with reckon([backend.port], **settings) as router:
            rows: list[list[object]] = [["Ready", time.perf_counter() - began, f"{router.memory() / 2**20:.0f} MB"]]
            since = datetime.datetime.now(datetime.UTC).date() - datetime.timedelta(30)
            for by in ["tenant", "day", "key"]:
                began = time.perf_counter()
                report = fetch(router.admin_port, f"/api/v1/usage?by={by}&since={since}")[1]
                seconds = time.perf_counter() - began
                rows.append([f"A month's report by {by}", seconds, f"{len(json.loads(report)['rows'])} rows"])
    print_table(["100,000 keys and a year's usage", "Seconds", ""], rows)


def main() -> None:
    parts = {part.__name__: part for part in (cpu, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    print(processor())
    for name in parser.parse_args().only:
        parts[name]()


if __name__ == "__main__":
    main()
