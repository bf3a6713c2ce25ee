#!/bin/sh
# build-deb.sh [FOLDER]: builds the Debian package into a folder, by default `build`. It installs what that needs.
set -eu

root=$(dirname "$(dirname "$(readlink -f "$0")")")
output=$(readlink -m "${1:-$root/build}")
"$root/packaging/install-deps.sh" debhelper
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir -p "$work/profd" "$output"
cd "$root"
cp -R CHANGELOG.md CMakeLists.txt README.md base bpf client daemon docs inspect packaging packaging/debian proto \
    "$work/profd"
cd "$work/profd"
dpkg-buildpackage --build=binary --no-sign >"$work/log" 2>&1 || {
    cat "$work/log" >&2
    exit 1
}
cp "$work"/profd*.deb "$output"
cd "$work"
echo "$output"/"$(ls profd_*.deb)"
