#!/bin/bash
# Builds fuzz targets into $OUT, each with its seed corpus and options.
#
# The hosted service allows no child process, so by default only the targets that start none are
# built. On a runner that has the compilers and MPIs, name more in LAYERFUZZ_TARGETS.
set -euo pipefail

cd "$SRC/layerfuzz"
read -ra targets <<<"${LAYERFUZZ_TARGETS:-float_engines case_text}"
export CARGO_TARGET_DIR="$WORK/target"
host=$(rustc --print host-tuple)

for target in "${targets[@]}"; do
    cargo fuzz build --release --debug-assertions --sanitizer "${SANITIZER:-address}" "$target"
    cp "$CARGO_TARGET_DIR/$host/release/$target" "$OUT/"

    case $target in
    mpi_*) seeds=corpora/mpi ;;
    float_*) seeds=corpora/float ;;
    *) seeds=corpora ;;
    esac
    rm -f "$OUT/${target}_seed_corpus.zip"
    zip -qr "$OUT/${target}_seed_corpus.zip" "$seeds" -i '*.plan' '*.program'

    # wasmtime catches Wasm traps with its own signal handlers.
    cat >"$OUT/$target.options" <<OPTIONS
[libfuzzer]
max_len = 16384

[asan]
allow_user_segv_handler = 1
handle_sigill = 0
OPTIONS
done
