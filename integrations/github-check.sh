#!/usr/bin/env bash
# The last step of action.yml. It exits as `cubinspect check` does.
set -uo pipefail

read -rd '' -a options <<<"${INPUT_ARGS:-}"
[[ -z ${INPUT_BASELINE:-} ]] || options+=(--baseline "$INPUT_BASELINE")

# Wildcards match hidden folders too, as those of GitHub's own actions do.
shopt -s dotglob
paths=()
while read -r line; do
  line=${line%$'\r'}
  # A folder is read whole, and its files are then not each demanded by name.
  [[ $line != '**' ]] || line=.
  line=${line%'/**'}
  [[ $line != -* ]] || line=./$line
  if [[ -e $line ]]; then
    paths+=("$line")
  elif [[ $line =~ [^/]\*\* ]]; then
    echo "::error::** must start a path component, as in build/**/*.so or build/**.so"
    exit 2
  elif [[ $line == *'**'* ]] && ! shopt -s globstar; then
    echo "::error::** needs Bash 4 or later; name the folder instead"
    exit 2
  else
    # To Bash, ** within a name is a plain *.
    while [[ $line =~ ^(.*\*\*)([^/].*)$ ]]; do
      line="${BASH_REMATCH[1]}/*${BASH_REMATCH[2]}"
    done
    # A wildcard that matches nothing is passed on, and fails as a missing file.
    # shellcheck disable=SC2206
    IFS='' paths+=($line)
    unset IFS
  fi
done <<<"$INPUT_PATH"

check=(cubinspect check ${options[@]+"${options[@]}"} ${paths[@]+"${paths[@]}"})

"${check[@]}" --format github
status=$?

# write FORMAT FILE [OPTION]. Its messages are shown only if they are not those of the run above.
write() {
  local messages own
  messages=$("${check[@]}" --format "$1" --output "$2" ${3:+"$3"} 2>&1)
  own=$?
  if ((own > status)); then
    printf '%s\n' "$messages" >&2
    status=$own
  fi
}

summary=${INPUT_MARKDOWN_FILE:-$RUNNER_TEMP/cubinspect.md}
rm -f "$summary"
write markdown "$summary"
[[ ! -f $summary ]] || cat "$summary" >>"$GITHUB_STEP_SUMMARY"
[[ -z ${INPUT_SARIF_FILE:-} ]] || write sarif "$INPUT_SARIF_FILE"
[[ -z ${INPUT_REPORT_FILE:-} ]] || write json "$INPUT_REPORT_FILE" --code
exit "$status"
