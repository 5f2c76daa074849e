#!/usr/bin/env bash
# The last step of action.yml. It exits as `cubinspect check` does.
set -uo pipefail

paths=()
while read -r line; do
  line=${line%$'\r'}
  [[ -n $line ]] || continue
  # A wildcard that matches nothing is passed on, and fails as a missing file.
  while IFS= read -r path; do paths+=("$path"); done < <(compgen -G "$line" || printf '%s\n' "$line")
done <<<"$INPUT_PATH"

read -rd '' -a options <<<"${INPUT_ARGS:-}"
check=(cubinspect check ${options[@]+"${options[@]}"} ${paths[@]+"${paths[@]}"})
[[ -z ${INPUT_BASELINE:-} ]] || check+=(--baseline "$INPUT_BASELINE")

"${check[@]}" --format github
status=$?

# write FORMAT FILE. Its messages are shown only if they are not those of the run above.
write() {
  local messages own
  messages=$("${check[@]}" --format "$1" --output "$2" 2>&1)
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
exit "$status"
