#!/bin/sh
# Installs what a build needs on Debian 12 or later, and any further packages that are named.
set -eu

set -- bpftool build-essential clang cmake libbpf-dev libcapstone-dev libdw-dev libelf-dev libglib2.0-dev libgnutls28-dev \
    libiberty-dev libjansson-dev liblzma-dev libmicrohttpd-dev libncurses-dev libprotobuf-c-dev libsmartcols-dev \
    libsqlite3-dev libsystemd-dev libxxhash-dev libzstd-dev pkgconf protobuf-c-compiler zlib1g-dev "$@"

if ! command -v apt-get >/dev/null; then
    echo "This script needs apt-get. Install your system's equivalents of: $*" >&2
    exit 1
fi
missing=
for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0
if [ "$(id -u)" != 0 ]; then
    echo "Run this with sudo, to install:$missing" >&2
    exit 1
fi
echo "Installing:$missing" >&2
apt-get update -qq
# shellcheck disable=SC2086 # a list of words
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $missing </dev/null >/dev/null
