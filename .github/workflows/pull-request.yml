name: Pull request
on: pull_request
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    container: {image: "rust:1.95-bookworm", options: --init}
    steps:
      - uses: actions/checkout@v4
      - run: rustup component add clippy rustfmt
      - run: .ci/run
  fuzz:
    runs-on: ubuntu-latest
    container: {image: "rust:1.95-bookworm", options: --init}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      # The installed MPIs and compilers have bugs that no pull request is to blame for.
      - run: layerfuzz run float --embedded-only --time 5m --known .github/known.toml
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: layerfuzz-out
          path: layerfuzz-out
