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
      # The installed MPIs and compilers have bugs that no pull request is to blame for.
      - uses: ./
        with:
          args: run float --embedded-only --time 5m --known .github/known.toml
