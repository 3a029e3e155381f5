# Copyright (c) 2026 The layerfuzz contributors
#
# Licensed under the Apache License, Version 2.0
# <http://www.apache.org/licenses/LICENSE-2.0> or the MIT license, at your option.

# The context is the top of the repository.
FROM gcr.io/oss-fuzz-base/base-builder-rust
RUN apt-get update && apt-get install -y --no-install-recommends zip
# The image's nightly is older than our Rust. A stable one takes sanitizer flags with RUSTC_BOOTSTRAP.
ENV RUSTUP_TOOLCHAIN=1.95.0 RUSTC_BOOTSTRAP=1
RUN rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rust-src && \
    rustup default "$RUSTUP_TOOLCHAIN"
COPY . $SRC/layerfuzz
WORKDIR $SRC/layerfuzz
COPY .clusterfuzzlite/build.sh $SRC/
