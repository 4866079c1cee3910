#!/usr/bin/env bash
# The formatters, linters and type checker. `make lint` sets them up first.
set -euo pipefail
cd "$(dirname "$0")/.."

.venv/bin/python scripts/check_includes.py
find src tests bench -name '*.cpp' -o -name '*.h' | xargs clang-format-19 --dry-run --Werror
.venv/bin/ruff format --check .
.venv/bin/ruff check .
.venv/bin/mypy
tsc -p tests/browser
clang-tidy-19 --quiet src/kernels/neon.cpp -- -std=c++20 -Isrc --target=aarch64-linux-gnu -march=armv8.2-a+dotprod
# Largest first, so that no long one is left to run alone at the end.
find src tests bench -name '*.cpp' ! -name neon.cpp -printf '%s %p\n' | sort -rn | cut -d' ' -f2 |
  xargs -P "$(nproc)" -n 1 clang-tidy-19 -p build --quiet 2> >(grep -v 'warnings\? generated' >&2)
echo "lint: clean"
