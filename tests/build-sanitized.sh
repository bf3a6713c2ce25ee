#!/bin/sh
# Builds everything under ASan and UBSan into build/sanitized, the fuzzers too.
set -eu

packaging=$(dirname "$(readlink -f "$0")")/../packaging
"$packaging/install-deps.sh" libclang-rt-dev llvm
"$packaging/build.sh" build/sanitized -DCMAKE_C_COMPILER=clang \
    -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -gline-tables-only' -DPROFD_TESTS=ON -DPROFD_SANITIZE=ON -DPROFD_FUZZ=ON
