#!/usr/bin/env bash
# Cross-compiles the kernels and their tests for Arm, and runs them under qemu with and without dot products.
set -euo pipefail
cd "$(dirname "$0")/.."

gtest=/usr/src/googletest/googletest
mkdir -p build-arm

compile() {
  local options=(-O0)
  [[ $1 == src/kernels/* ]] && options=(-O2 -ffp-contract=fast -fno-math-errno -fno-strict-aliasing)
  [[ $1 == */neon.cpp ]] && options+=(-march=armv8.2-a+dotprod)
  ccache aarch64-linux-gnu-g++ -std=c++20 -Wall -Wextra -Wno-psabi "${options[@]}" -Isrc -Itests \
    -isystem "$2" -isystem "$2/include" -isystem "$2/../googlemock/include" -c "$1" -o "build-arm/$(basename "$1").o"
}
export -f compile
printf '%s\n' tests/kernels/kernels_test.cpp src/kernels/{neon,portable,pack,dispatch}.cpp src/base/{error,file,text}.cpp \
  $gtest/src/gtest{-all,_main}.cc | xargs -P "$(nproc)" -I {} bash -c "compile {} $gtest"
aarch64-linux-gnu-g++ build-arm/*.o -o build-arm/kernel_tests

run() { qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu "$1" build-arm/kernel_tests "$2"; }
[[ $(run neoverse-n1 --gtest_list_tests) == *neon* && $(run cortex-a53 --gtest_list_tests) != *neon* ]] ||
  { echo "error: the dot-product kernels were chosen on the wrong processor" >&2; exit 1; }
run neoverse-n1 --gtest_brief=1
