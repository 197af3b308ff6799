#!/usr/bin/env bash
# The steps of action.yml, whose inputs come as variables: `action.sh install`, then `action.sh run`.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
root=$RUNNER_TEMP/blastradius

install_program() {
  local name archive=${ARCHIVE:-}
  name=blastradius-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m).tar.gz
  mkdir -p "$root/bin"
  if [[ -z $archive && $REF == v[0-9]* ]]; then
    gh release download "$REF" --repo "$REPOSITORY" --pattern "$name*" --dir "$root" --clobber
    (cd "$root" && shasum -a 256 --check "$name.sha256")
    archive=$root/$name
  fi
  if [[ -n $archive ]]; then
    tar -xzf "$archive" -C "$root/bin" --strip-components 1
  else
    echo "::notice::blastradius is built from source, which takes minutes. A release's tag avoids that"
    cargo install --path "$source/crates/cli" --locked --root "$root"
  fi
  echo "$root/bin" >>"$GITHUB_PATH"
}

test_server() {
  local words status=0 compared=0 command=${COMMAND:-run}
  if [[ $command != run && $command != map ]]; then
    echo "::error::the input \`command\` must be run or map"
    exit 2
  fi
  # xargs splits at spaces and honours quotes, and expands nothing.
  xargs printf '%s\0' <<<"$ARGS" >"$root/words" || exit 2
  mapfile -d '' words <"$root/words"
  "$root/bin/blastradius" "$command" --out "$OUT" "${words[@]}" || status=$?
  ((status != 2)) || exit 2
  if [[ -n $BASELINE ]]; then
    "$root/bin/blastradius" compare "$BASELINE" "$OUT" --format markdown |
      tee -a "$GITHUB_STEP_SUMMARY" || compared=$?
  fi
  # 3 only repeats that the run is incomplete, as one shard is.
  "$root/bin/blastradius" report "$OUT" --format markdown >>"$GITHUB_STEP_SUMMARY" || (($? == 3))
  if [[ ${SARIF:-} == true ]]; then
    "$root/bin/blastradius" report "$OUT" --out "$root/findings.sarif" || (($? == 3))
    echo "sarif=$root/findings.sarif" >>"$GITHUB_OUTPUT"
  fi
  exit $((status ? status : compared))
}

case $1 in
  install) install_program ;;
  run) test_server ;;
esac
