name: cubinspect
description: Check CUDA kernels against hardware limits, budgets and a baseline
branding:
  icon: cpu
  color: green

inputs:
  path:
    description: Files, folders or wildcards to check, one on each line. `**` matches at any depth
    required: true
  baseline:
    description: The baseline, if cubinspect.toml names none
    default: ""
  args:
    description: More options of `cubinspect check`, separated by white space
    default: ""
  markdown-file:
    description: Also write the job's summary here, to post it as a comment
    default: ""
  sarif-file:
    description: Also write the findings here as SARIF
    default: ""
  report-file:
    description: Also save the report here, with `--code`, as a baseline for later runs
    default: ""
  working-directory:
    description: Where paths start, and the search for cubinspect.toml
    default: "."

runs:
  using: composite
  steps:
    - id: find
      shell: bash
      run: |
        if ! command -v cubinspect; then
          sources=$(cd "$GITHUB_ACTION_PATH" && find Cargo.* crates -type f -print0 | sort -z | xargs -0 git hash-object -- | git hash-object --stdin)
          echo "key=cubinspect-$RUNNER_OS-$RUNNER_ARCH-${ImageOS:-}-$sources" >>"$GITHUB_OUTPUT"
          echo "$RUNNER_TEMP/cubinspect/bin" >>"$GITHUB_PATH"
        fi

    - id: cache
      if: steps.find.outputs.key
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/cubinspect
        key: ${{ steps.find.outputs.key }}

    - if: steps.find.outputs.key && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --path "$GITHUB_ACTION_PATH/crates/cubinspect" --root "$RUNNER_TEMP/cubinspect"

    # Saved now, since a job that the check fails saves nothing at its end.
    - if: steps.find.outputs.key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/cubinspect
        key: ${{ steps.find.outputs.key }}

    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_MARKDOWN_FILE: ${{ inputs.markdown-file }}
        INPUT_REPORT_FILE: ${{ inputs.report-file }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      run: bash "$GITHUB_ACTION_PATH/integrations/github-check.sh"
