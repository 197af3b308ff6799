name: blastradius
description: Measures what a note stored in a database can do through your MCP server
inputs:
  command:
    description: "`run` or `map`"
    default: run
  args:
    description: >-
      Arguments for that command, such as `--target server.toml --fail-on harm`. With none,
      blastradius is only put on PATH
    default: ""
  baseline:
    description: A results file. The step fails if the run is worse
    default: ""
  out:
    description: The run folder
    default: runs/ci
  sarif:
    description: >-
      `true` uploads the findings to code scanning, also when the gate fails. The job needs
      `security-events: write`
    default: "false"
  category:
    description: Tells this step's alerts from those of another that uploads SARIF
    default: blastradius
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
    - name: Test the server
      id: test
      if: inputs.args != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" run'
      env:
        ARGS: ${{ inputs.args }}
        BASELINE: ${{ inputs.baseline }}
        COMMAND: ${{ inputs.command }}
        OUT: ${{ inputs.out }}
        SARIF: ${{ inputs.sarif }}
    - name: Upload the findings
      if: ${{ !cancelled() && steps.test.outputs.sarif != '' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.test.outputs.sarif }}
        category: ${{ inputs.category }}
