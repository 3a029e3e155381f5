name: layerfuzz
description: Fuzzes MPI libraries, compilers and Wasm engines, and fails the job on what it finds
inputs:
  args:
    description: >-
      A layerfuzz command that writes a report, without --out, such as
      `compare old/bin/mpicc new/bin/mpicc --time 5m`. Quotes group words, and nothing is expanded.
    required: true
  out:
    description: The output folder
    default: layerfuzz-out
  mpi-only:
    description: With `true`, the Wasm engines are left out, which makes the first build much quicker
    default: "false"
  artifact:
    description: The name under which the output folder is uploaded. Empty for no upload.
    default: layerfuzz-out
outputs:
  status:
    description: The exit status of layerfuzz. 0 is clean, 1 is findings, and 2 is a broken set-up.
    value: ${{ steps.run.outputs.status }}
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" key'
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/layerfuzz
        key: layerfuzz-${{ runner.arch }}-${{ inputs.mpi-only }}-${{ steps.source.outputs.key }}
    - shell: bash
      env:
        MPI_ONLY: ${{ inputs.mpi-only }}
      run: '"$GITHUB_ACTION_PATH/.ci/action" install'
    # Saved before the run, since a job with findings fails, and would then save nothing.
    - if: ${{ steps.cache.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/layerfuzz
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - id: run
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        OUT: ${{ inputs.out }}
      run: '"$GITHUB_ACTION_PATH/.ci/action" run'
    - if: ${{ !cancelled() && inputs.artifact != '' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
        if-no-files-found: ignore
