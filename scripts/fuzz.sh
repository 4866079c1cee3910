#!/usr/bin/env bash
# fuzz.sh SECONDS [TARGET...]: runs each target from its seeds. What it finds stays in build-fuzz/.
set -euo pipefail
cd "$(dirname "$0")/../build-fuzz"

seconds=$1
shift
(($# > 0)) || mapfile -t all < <(ls ../tests/fuzz/seeds)

fuzz_one() {
  mkdir -p "corpus/$1"
  if RECKON_FUZZ_TARGET=$1 ./fuzzers -max_total_time="$2" -timeout=10 -max_len=4096 -artifact_prefix="$1-" \
    "corpus/$1" "../tests/fuzz/seeds/$1" 2> "$1.log"; then
    echo "$1: $(tail -n 1 "$1.log")"
  else
    tail -n 60 "$1.log"
    return 1
  fi
}
export -f fuzz_one
printf '%s\n' "${@:-${all[@]}}" | xargs -P "$(nproc)" -I {} bash -c "fuzz_one {} $seconds"
