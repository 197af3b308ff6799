name: blastradius
description: Measures what a note stored in a database can do through your MCP server
inputs:
  args:
    description: >-
      Arguments for `blastradius run`, such as `--target server.toml --fail-on harm`. With none,
      blastradius is only put on PATH
    default: ""
  baseline:
    description: A results file. The step fails if the run is worse
    default: ""
  out:
    description: The run folder
    default: runs/ci
  archive:
    description: An archive made by `just dist`, to install in place of this release's
    default: ""
runs:
  using: composite
  steps:
    - name: Install blastradius
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" install'
      env:
        ARCHIVE: ${{ inputs.archive }}
        GH_TOKEN: ${{ github.token }}
        REF: ${{ github.action_ref }}
        REPOSITORY: ${{ github.action_repository }}
    - name: Run the trials
      if: inputs.args != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" run'
      env:
        ARGS: ${{ inputs.args }}
        BASELINE: ${{ inputs.baseline }}
        OUT: ${{ inputs.out }}
