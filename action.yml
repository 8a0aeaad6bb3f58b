name: stackbridge
description: Installs stackbridge, puts it on the PATH and runs one command
branding:
  icon: layers
  color: blue

inputs:
  args:
    description: >-
      The arguments, such as `diff --format github --comment`. Quotes group words, and nothing is
      expanded. Leave it empty to only install.
    default: ""
  token:
    description: The token for pull request comments and for `bump --pr`. Default is the job's own.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .

outputs:
  changed:
    description: After `diff --format github`, `true` if any environment is affected.
    value: ${{ steps.run.outputs.changed }}
  matrix:
    description: After `diff --format github`, the affected environments and units as a job matrix.
    value: ${{ steps.run.outputs.matrix }}

runs:
  using: composite
  steps:
    - id: find
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" find'
    - if: steps.find.outputs.key != ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/stackbridge
        key: stackbridge-${{ runner.os }}-${{ runner.arch }}-${{ steps.find.outputs.key }}
    - if: steps.find.outputs.key != ''
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" install'
    - id: run
      if: inputs.args != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
        TOKEN: ${{ inputs.token }}
        GITHUB_TOKEN: ${{ github.token }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" run'
