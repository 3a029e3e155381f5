# Everything uses the release profile, so that wasmtime is built once.
LAYERFUZZ := cargo run --release --locked --
TIME ?= 120s
ARGS ?=

ARCHIVE := layerfuzz-$(shell uname -m)-linux

MPI ?= openmpi
KIND ?= edges
PREFIX ?= target/$(notdir $(MPI))-$(KIND)

.PHONY: campaign campaign-mpi test test-slurm lint package release example score score-places bench bench-scale endurance bench-cvise instrumented-mpi

# Exit status 1 means findings, which is what a campaign is for.
campaign:
	.ci/install campaign
	$(LAYERFUZZ) run --time $(TIME) $(ARGS) || [ $$? -eq 1 ]

campaign-mpi:
	.ci/install mpi
	cargo run --release --locked --no-default-features -- run mpi --time $(TIME) $(ARGS) || [ $$? -eq 1 ]

# The MPI-only program is tested first, so that the full one is left in target/release.
# With --workspace the dependencies keep their features, so only the program is built twice.
test:
	.ci/install test
	cargo test --release --locked --workspace --no-default-features --test mpi_only
	.ci/test

test-slurm:
	.ci/install slurm
	cargo test --release --locked --workspace --test program -- --ignored slurm

lint:
	.ci/install lint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	cargo clippy --package layerfuzz-rank --features worker -- -D warnings
	cargo clippy --package layerfuzz-rank --features mpi -- -D warnings
	cargo clippy --package layerfuzz --no-default-features --all-targets -- -D warnings
	cargo clippy --package layerfuzz-cases -- -D warnings
	.ci/check-mpi-only
	shellcheck .ci/action .ci/check-mpi-only .ci/install .ci/run .ci/test .clusterfuzzlite/build.sh fuzz/oss-fuzz/build.sh fuzz/instrumented/build-mpi fuzz/instrumented/line-coverage fuzz/source-faults/score

package:
	cargo package --workspace --locked

release:
	cargo build --release --locked
	rm -rf target/dist && mkdir -p target/dist/$(ARCHIVE)
	cp -r target/release/layerfuzz README.md LICENSE-APACHE LICENSE-MIT docs target/dist/$(ARCHIVE)
	cd target/dist && tar czf $(ARCHIVE).tar.gz $(ARCHIVE) && sha256sum $(ARCHIVE).tar.gz >$(ARCHIVE).tar.gz.sha256

# It needs cargo-fuzz. The example has a workspace and a build of its own.
example:
	.ci/install mpi
	cd examples/own-tests && cargo fmt --all --check && cargo test && cargo fuzz run --sanitizer none engine -- -max_total_time=30

score:
	.ci/install campaign
	$(LAYERFUZZ) score $(ARGS)

score-places:
	.ci/install instrumented
	cargo build --release --locked
	fuzz/source-faults/score --layerfuzz target/release/layerfuzz $(ARGS)

bench:
	.ci/install bench
	cargo run --release --locked --example speed -- $(ARGS)

bench-scale:
	.ci/install bench
	cargo build --release --locked
	cargo run --release --locked --example scale

endurance:
	.ci/install campaign
	cargo build --release --locked
	cargo run --release --locked --example endurance -- $(or $(ARGS),night)

bench-cvise:
	.ci/install bench
	cargo run --release --locked --example cvise -- $(ARGS)

instrumented-mpi:
	.ci/install instrumented
	fuzz/instrumented/build-mpi "$(MPI)" "$(PREFIX)" $(KIND) $(ARGS)
