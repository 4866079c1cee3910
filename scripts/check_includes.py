"""Checks that a folder under src/ includes only the folders on lines below its own."""

import re
import sys
from pathlib import Path

LAYERS = [
    ["cli"],
    ["serve"],
    ["admin", "sim", "learn", "importers"],
    ["request"],
    ["analysis", "cluster"],
    ["reasoning", "guards", "tenants", "rules", "rollouts", "cache", "tools", "schedule"],
    ["telemetry", "usage", "datasets"],
    ["classify", "fleet", "audit"],
    ["encoder", "api"],
    ["net", "hub", "store", "config"],
    ["kernels", "json", "decision"],
    ["base"],
]
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<((?:' + "|".join(DEPTH) + r")/[^>]+)>)")


def problems(source: Path) -> list[str]:
    found = []
    for path in sorted([*source.rglob("*.h"), *source.rglob("*.cpp")]):
        folder = path.relative_to(source).parts[0]
        if folder not in DEPTH:
            found.append(f"{path}: {folder}/ has no place in LAYERS")
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if match := INCLUDE.match(line):
                header = match[1] or match[2]
                other = header.split("/")[0]
                if ".." in header or (other != folder and DEPTH.get(other, -1) <= DEPTH[folder]):
                    found.append(f"{path}:{number}: {folder}/ may not include {header}")
    return found


if __name__ == "__main__":
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "src"
    sys.exit("\n".join(problems(root)) or 0)
