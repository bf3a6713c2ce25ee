#!/bin/sh
# run.sh [SECONDS [NAME...]]: runs fuzzers for that long each (600). Inputs and findings stay in build/fuzz/inputs.
set -eu

cd "$(dirname "$(readlink -f "$0")")/.."
seconds=${1-600}
if [ $# -gt 1 ]; then shift; else set -- block elf perf_map pprof words; fi
../packaging/install-deps.sh libclang-rt-dev python3
../packaging/build.sh build/fuzz -DCMAKE_C_COMPILER=clang -DPROFD_TESTS=ON -DPROFD_SANITIZE=ON -DPROFD_FUZZ=ON
inputs=../build/fuzz/inputs
PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -m fuzz.seeds "$inputs"
export G_DEBUG=fatal-criticals G_SLICE=always-malloc
status=0
for name; do
    "../build/fuzz/fuzz_$name" -max_total_time="$seconds" -timeout=10 -seed=1 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
        -artifact_prefix="$inputs/$name-" "$inputs/$name" || status=1
done
exit $status
