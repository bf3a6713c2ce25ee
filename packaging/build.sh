#!/bin/sh
# build.sh FOLDER [CMAKE OPTION...]: builds into a folder of the source tree, which stays its owner's under sudo.
set -eu

cd "$(dirname "$(readlink -f "$0")")/.."
folder=$1
shift
cmake -S . -B "$folder" "$@" >/dev/null
cmake --build "$folder" --parallel "$(nproc)" >/dev/null
chown -R --reference=. "$folder"
