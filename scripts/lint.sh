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
# Each folder is one file here. The outer ones take longest, so they go first.
grep -oP '"file": "\K[^"]+' build-lint/compile_commands.json | grep -v /wire.dir/ | tac |
  xargs -d '\n' -P "$(nproc)" -n 1 clang-tidy-19 -p build-lint --config-file=.clang-tidy --quiet \
    2> >(grep -v 'warnings\? generated' >&2)
echo "lint: clean"
