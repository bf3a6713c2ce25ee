#!/bin/bash
# run.sh [SECONDS [NAME...]]: runs fuzzers for that long each (600). Inputs and findings stay in build/sanitized/inputs.
# run.sh --short [NAME...]: runs a fixed number of inputs, from the seeds alone.
set -euo pipefail

declare -A short_runs=([block]=5000 [elf]=1000 [hotspot]=200 [jitdump]=3000 [perf_map]=1500 [pprof]=10000
    [socket]=2000 [walk]=4000 [words]=5000)

cd "$(dirname "$(readlink -f "$0")")/.."
length=${1-600}
if [[ $# -gt 1 ]]; then shift; else set -- "${!short_runs[@]}"; fi
../packaging/install-deps.sh default-jdk-headless python3
./build-sanitized.sh
inputs=../build/sanitized/inputs
if [[ $length == --short ]]; then
    inputs=../build/sanitized/short
    rm -rf "$inputs"
fi
PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -m fuzz.seeds "$inputs"
export G_DEBUG=fatal-criticals G_SLICE=always-malloc
IFS=: read -ra jdks <<<"/usr/lib/jvm/default-java:${PROFD_JDKS-}"
# One busy method stays interpreted, so that samples fall between the tiers too.
jvm_flags='-Xmx32m -XX:+PerfDisableSharedMem -XX:CompileCommand=quiet -XX:CompileCommand=exclude,Shapes::middle'
status=0

# fuzz NAME SHARES [COMMAND...]: for one share of its time, with a command before it.
fuzz() {
    local name=$1 shares=$2 log=$inputs/$1.log limit
    shift 2
    if [[ $length == --short ]]; then
        limit=("-runs=${short_runs[$name]}" -seed=1)
    else
        limit=("-max_total_time=$(((length + shares - 1) / shares))" -entropic_scale_per_exec_time=1)
    fi
    # Leaks are looked for once, at the end, since caches grow from one input to the next.
    if "$@" "../build/sanitized/fuzz_$name" "${limit[@]}" -timeout=25 -detect_leaks=0 -print_funcs=0 \
        -artifact_prefix="$inputs/$name-" "$inputs/$name" >"$log" 2>&1; then
        echo "$name: $(grep -a '^Done' "$log")"
    else
        grep -av '^#[0-9]' "$log" >&2
        status=1
    fi
}

for name; do
    case $name in
    hotspot)
        for jdk in "${jdks[@]}"; do
            fuzz hotspot ${#jdks[@]} env PROFD_FUZZ_JVM="'$jdk/bin/java' $jvm_flags -cp $inputs/classes Specimen"
        done
        ;;
    socket) fuzz socket 1 unshare --pid --fork --mount-proc --kill-child ;;
    *) fuzz "$name" 1 ;;
    esac
done
exit $status
