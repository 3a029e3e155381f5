name: Set up layerfuzz
description: Installs the targets, builds layerfuzz, and brings back the latest corpus
runs:
  using: composite
  steps:
    - uses: actions/cache@v4
      with:
        path: |
          target
          /usr/local/cargo/registry
          ~/.cache/layerfuzz
        key: build-${{ hashFiles('Cargo.lock') }}
    - uses: actions/cache/restore@v4
      with:
        path: layerfuzz-out/corpus
        key: corpus-${{ github.run_id }}
        restore-keys: corpus-
    - shell: bash
      run: |
        .ci/install campaign
        cargo build --release --locked
        echo "$PWD/target/release" >>"$GITHUB_PATH"
