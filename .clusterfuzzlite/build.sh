#!/bin/bash
# Copyright (c) 2026 The layerfuzz contributors
#
# Licensed under the Apache License, Version 2.0
# <http://www.apache.org/licenses/LICENSE-2.0> or the MIT license, at your option.

set -euo pipefail

# mpi_local is left out: the image's MPI has bugs that no pull request is to blame for.
export LAYERFUZZ_TARGETS=${LAYERFUZZ_TARGETS:-float_engines case_text}
exec "$SRC/layerfuzz/fuzz/oss-fuzz/build.sh"
