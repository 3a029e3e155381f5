#!/bin/bash
# Copyright (c) 2026 The layerfuzz contributors
#
# Licensed under the Apache License, Version 2.0
# <http://www.apache.org/licenses/LICENSE-2.0> or the MIT license, at your option.

# Builds fuzz targets into $OUT, each with its seed corpus and options.
#
# The hosted service allows no child process, so by default only the targets that start none are
# built. On a runner that has the compilers and MPIs, name more in LAYERFUZZ_TARGETS.
set -euo pipefail

cd "$SRC/layerfuzz"
read -ra targets <<<"${LAYERFUZZ_TARGETS:-float_engines mpi_local case_text}"
export CARGO_TARGET_DIR="$WORK/target"
host=$(rustc --print host-tuple)

# Fuzzing machines have no MPI, so the rank goes beside its target with every library that it needs.
# MPICH is the one that works without its plug-ins and data files.
bundle_rank() {
    local cache=$WORK/rank-cache bundle=$OUT/mpi_local.lib
    rm -rf "$bundle" "$cache"/layerfuzz-rank-*
    LAYERFUZZ_CACHE=$cache LAYERFUZZ_MPI=${LAYERFUZZ_MPI:-mpicc.mpich} "$OUT/mpi_local" -runs=0
    install -D "$cache"/layerfuzz-rank-* "$bundle/rank.so"
    ldd "$bundle/rank.so" | awk '$3 ~ /^\// && $1 !~ /^lib(c|m|dl|rt|pthread)\.so/ { print $3 }' |
        xargs cp --dereference --target-directory "$bundle"
    for library in "$bundle"/*; do
        # shellcheck disable=SC2016
        patchelf --set-rpath '$ORIGIN' "$library"
    done
}

for target in "${targets[@]}"; do
    cargo fuzz build --release --debug-assertions --sanitizer "${SANITIZER:-address}" "$target"
    cp "$CARGO_TARGET_DIR/$host/release/$target" "$OUT/"
    [[ $target != mpi_local ]] || bundle_rank

    case $target in
    mpi_*) seeds=corpora/mpi ;;
    # The ray tracer takes too long on an instrumented engine.
    float_*) seeds=corpora/float/regressions ;;
    *) seeds=corpora ;;
    esac
    rm -f "$OUT/${target}_seed_corpus.zip"
    zip -qr "$OUT/${target}_seed_corpus.zip" "$seeds" -i '*.plan' '*.program'

    # wasmtime catches Wasm traps with its own signal handlers.
    cat >"$OUT/$target.options" <<OPTIONS
[libfuzzer]
max_len = 16384
timeout = 25

[asan]
allow_user_segv_handler = 1
handle_sigill = 0
OPTIONS
done
