#!/bin/sh
# run.sh [--full] [PYTEST OPTION...]: installs what the tests need, builds, and runs them.
set -eu

cd "$(dirname "$(readlink -f "$0")")"
if [ "$(id -u)" != 0 ]; then
    echo "The tests load BPF programs: run this with sudo." >&2
    exit 1
fi
../packaging/install-deps.sh default-jdk-headless golang-go libc6-dbg libh2-java libjemalloc-dev \
    libmimalloc2.0 libtcmalloc-minimal4 lld mold musl-tools nodejs openssl perl \
    procps python3-pytest rustc strace tmux xz-utils \
    chromium chromium-driver fonts-dejavu-core python3-selenium \
    btrfs-progs curl e2fsprogs fdisk git iproute2 lintian mmdebstrap podman qemu-system-x86 runc systemd zsh
. ./peers.sh
use_promtool
if [ "${1-}" = --full ]; then
    [ -n "${PROFD_JDKS-}" ] || use_jdks 8 11 21 25
    use_async_profiler
fi

../packaging/build.sh build -DPROFD_TESTS=ON -DPROFD_WERROR=ON
./build-sanitized.sh
ctest --test-dir ../build/sanitized --output-on-failure --no-tests=error

# In namespaces of their own, the tests can neither sample nor leave behind anything but their own.
export PYTHONDONTWRITEBYTECODE=1
# shellcheck disable=SC2016 # for the inner shell, which reaps orphans
exec unshare --pid --fork --mount-proc --kill-child bash -c '/usr/bin/python3 -m pytest "$@"; exit' pytest "$@"
