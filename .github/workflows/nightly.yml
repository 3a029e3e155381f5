name: Nightly batch
on:
  schedule:
    - cron: 17 1 * * *
  workflow_dispatch:
permissions:
  contents: read
concurrency: corpus
jobs:
  shard:
    runs-on: ubuntu-latest
    container: {image: "rust:1.95-bookworm", options: --init}
    strategy:
      fail-fast: false
      matrix:
        campaign: [mpi, float]
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      # Findings, which are status 1, fail the merge below.
      - run: layerfuzz run ${{ matrix.campaign }} --time 1h --known .github/known.toml || [ $? -eq 1 ]
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.campaign }}-${{ matrix.shard }}
          path: layerfuzz-out
  merge:
    needs: shard
    if: ${{ !cancelled() }}
    permissions:
      contents: read
      actions: read
      security-events: write
    runs-on: ubuntu-latest
    container: {image: "rust:1.95-bookworm", options: --init}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
      - uses: actions/download-artifact@v4
        with:
          path: shards
      - run: layerfuzz merge shards/* --known .github/known.toml
      - run: cat layerfuzz-out/summary.md >>"$GITHUB_STEP_SUMMARY"
        if: ${{ !cancelled() }}
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: layerfuzz-out/corpus
          key: corpus-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: layerfuzz-out
          path: layerfuzz-out
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('layerfuzz-out/report.sarif') != '' }}
        with:
          sarif_file: layerfuzz-out/report.sarif
