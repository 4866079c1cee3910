"""Simulated capacity under `auto` and the baselines. docs/benchmarks.md describes it."""

import argparse
import json
import statistics
import subprocess
from pathlib import Path

from common import RECKON, ROOT, print_table

BASELINES = "smg,smg-library,llm-d,llm-d-9:2:2,lmetric,lmetric-pending,dynamo,dynamo-16"


def capacities(trace: Path, policies: str, *flags: str) -> dict[str, float]:
    command = [str(RECKON), "simulate", str(trace), "--capacity", "--json", "--policy", policies, *flags]
    loads: dict[str, list[float]] = {}
    for row in json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["rows"]:
        loads.setdefault(row["policy"], []).append(row.get("rate", row.get("users")))
    return {policy: statistics.mean(found) for policy, found in loads.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `reckon simulate`.")
    parser.add_argument("--traces", nargs="+", type=Path, required=True)
    parser.add_argument("--baselines", default=BASELINES)
    arguments, flags = parser.parse_known_args()
    if "--prefill" in flags and arguments.baselines == BASELINES:
        arguments.baselines = "llm-d,llm-d-9:2:2,dynamo,dynamo-16,dynamo-conditional,dynamo-16-conditional"
    rows = []
    for trace in arguments.traces:
        subprocess.run([ROOT / "build/bench_inner", "cache", trace], check=True)
        found = capacities(trace, "auto," + arguments.baselines, *flags)
        rows.append([trace.name.split(".")[0], *found.values(), found["auto"] / max(list(found.values())[1:])])
    print_table(["Requests a second, or users", "`auto`", *arguments.baselines.split(","), "Ratio to the best"], rows)


if __name__ == "__main__":
    main()
