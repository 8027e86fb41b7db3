name: tamiz
description: Runs the tests that a change can affect
inputs:
  args:
    description: The command line of tamiz. If it is empty, tamiz is only put on PATH.
    default: run --github
  archive:
    description: The path or URL of an archive to install, in place of that of the action's release
  cache-key:
    description: What tells this job's history from that of the other jobs in a matrix
    default: ${{ strategy.job-index }}
runs:
  using: composite
  steps:
    - name: Install tamiz
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/install"'
      env:
        TAMIZ_ARCHIVE: ${{ inputs.archive }}
        TAMIZ_REPOSITORY: ${{ github.action_repository }}
        TAMIZ_TAG: ${{ github.action_ref }}
    # Without the base, tamiz selects everything and says why.
    - name: Fetch the history
      shell: bash
      run: |
        if [[ $(git rev-parse --is-shallow-repository) == true ]]; then
          git fetch --quiet --no-tags --unshallow origin '+refs/heads/*:refs/remotes/origin/*' "$GITHUB_SHA" || true
        fi
    - if: inputs.args != ''
      uses: actions/cache/restore@v4
      with:
        path: .tamiz
        key: tamiz-${{ github.workflow }}-${{ github.job }}-${{ inputs.cache-key }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: tamiz-${{ github.workflow }}-${{ github.job }}-${{ inputs.cache-key }}-
    - if: inputs.args != ''
      name: Run tamiz
      shell: bash
      # xargs splits the words as a shell would, and expands nothing.
      run: xargs tamiz <<<"$JOB_TAMIZ_ARGS"
      env:
        JOB_TAMIZ_ARGS: ${{ inputs.args }}
    # The history must know of failures too, so that those tests run again.
    - if: inputs.args != '' && !cancelled()
      uses: actions/cache/save@v4
      with:
        path: .tamiz
        key: tamiz-${{ github.workflow }}-${{ github.job }}-${{ inputs.cache-key }}-${{ github.run_id }}-${{ github.run_attempt }}
