#!/bin/sh
# run.sh [OPTION...] [BENCHMARK...]: measures profd beside its peers. Keep the machine otherwise idle.
set -eu

export CALLED_FROM="$PWD"
cd "$(dirname "$(readlink -f "$0")")/.."
../packaging/install-deps.sh bpftrace chromium chromium-driver default-jdk-headless golang-go heaptrack libh2-java \
    linux-perf ninja-build nodejs python3-selenium redis-tools time
. ./peers.sh
use_async_profiler
../packaging/build.sh build -DPROFD_TESTS=ON
export PYTHONDONTWRITEBYTECODE=1
# shellcheck disable=SC2016 # for the inner shell, which reaps orphans
exec unshare --pid --fork --mount-proc --kill-child bash -c '/usr/bin/python3 -m bench "$@"; exit' bench "$@"
