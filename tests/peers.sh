# shellcheck shell=sh
# Sourced by the scripts that need other JDKs or further tools. Downloads are kept in a cache.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/profd-tests

# Adds JDKs of these versions to PROFD_JDKS, from conda-forge.
use_jdks() {
    if ! command -v micromamba >/dev/null; then
        echo "Install micromamba to get further JDKs, or list their homes in PROFD_JDKS." >&2
        exit 1
    fi
    for version; do
        [ -x "$cache/jdk$version/bin/java" ] ||
            micromamba create --quiet --yes --prefix "$cache/jdk$version" --channel conda-forge "openjdk=$version"
        export PROFD_JDKS="${PROFD_JDKS:+$PROFD_JDKS:}$cache/jdk$version"
    done
}

use_async_profiler() {
    export PROFD_ASYNC_PROFILER="$cache/async-profiler-4.1.jar"
    [ -f "$PROFD_ASYNC_PROFILER" ] && return
    ../packaging/install-deps.sh maven
    mvn --quiet --batch-mode dependency:copy -Dartifact=tools.profiler:async-profiler:4.1 -DoutputDirectory="$cache"
}

# Unpacked, since installing its package would start a server.
use_promtool() {
    export PROFD_PROMTOOL="$cache/prometheus/usr/bin/promtool"
    [ -x "$PROFD_PROMTOOL" ] && return
    mkdir -p "$cache/prometheus"
    apt-get update -qq
    (cd "$cache/prometheus" && apt-get download -qq prometheus && dpkg-deb --extract prometheus_*.deb .)
}
