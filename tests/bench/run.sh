#!/bin/sh
# run.sh [BENCHMARK...]: measures profd beside its peers. Keep the machine otherwise idle.
set -eu

cd "$(dirname "$(readlink -f "$0")")/.."
../packaging/install-deps.sh chromium chromium-driver default-jdk-headless golang-go linux-perf python3-selenium time
. ./peers.sh
use_async_profiler
../packaging/build.sh build -DPROFD_TESTS=ON
export PYTHONDONTWRITEBYTECODE=1
# shellcheck disable=SC2016 # for the inner shell, which reaps orphans
exec unshare --pid --fork --mount-proc --kill-child bash -c '/usr/bin/python3 -m bench "$@"; exit' bench "$@"
