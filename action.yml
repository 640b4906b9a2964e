name: corral
description: Run a step in a sandbox, under a policy, and sum up how it ended and what was blocked

inputs:
  run:
    description: The bash script to run in the sandbox
    required: true
  policy:
    description: A policy file. Default, the project's corral.yaml, which may then only narrow
    required: false
  flags:
    description: Flags of corral run, one on each line, such as "--allow preset:npm"
    required: false
  working-directory:
    description: Where the script starts
    required: false
    default: .

outputs:
  outcome:
    description: exited, killed, over-limit or failed
    value: ${{ steps.run.outputs.outcome }}
  exit-status:
    description: corral's exit status
    value: ${{ steps.run.outputs.exit-status }}
  report:
    description: The path of the outcome as JSON
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - name: Install corral
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository || github.repository }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/install"'
    # The inputs travel as variables, so that the runner's own shell never reads them as code.
    - id: run
      name: Run in the sandbox
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_FLAGS: ${{ inputs.flags }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/run"'
