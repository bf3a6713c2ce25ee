#!/bin/sh
# quickstart.sh [-- COMMAND...]: installs what a build needs, builds, and prints the hottest functions of the command,
# or of the whole machine over five seconds. Any other arguments go to `profctl top`.
set -eu

root=$(dirname "$(dirname "$(readlink -f "$0")")")
if [ "$(id -u)" != 0 ]; then
    echo "Profiling needs root's privileges: run this with sudo." >&2
    exit 1
fi
"$root/packaging/install-deps.sh"
echo "Building in $root/build" >&2
"$root/packaging/build.sh" build
[ $# -gt 0 ] || set -- --seconds 5
exec "$root/build/profctl" top "$@"
