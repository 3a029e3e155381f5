name: Prune the corpus
on:
  schedule:
    - cron: 17 13 * * 0
  workflow_dispatch:
permissions:
  contents: read
concurrency: corpus
jobs:
  prune:
    runs-on: ubuntu-latest
    container: {image: "rust:1.95-bookworm", options: --init}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      - run: mkdir -p layerfuzz-out && layerfuzz prune
      - uses: actions/cache/save@v4
        with:
          path: layerfuzz-out/corpus
          key: corpus-${{ github.run_id }}
