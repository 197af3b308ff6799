#!/usr/bin/env bash
# Checks the HTML report in Chromium, found on PATH or named by $CHROMIUM.
#
#   run.sh [--shots DIR]   run the checks, and keep screenshots in DIR
#   run.sh --picture FILE  photograph the report of a fresh `reproduce`, as for docs/report.png
set -euo pipefail

playwright=1.66.1
venv="${BLASTRADIUS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/blastradius}/playwright-$playwright"
: "${BLASTRADIUS:?set it to the path of the blastradius binary}"

if [[ ! -e "$venv/ready" ]]; then
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check "playwright==$playwright"
  touch "$venv/ready"
fi
exec "$venv/bin/python" "$(dirname "$0")/check.py" "$@"
