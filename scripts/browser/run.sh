#!/usr/bin/env bash
# Checks the HTML report in each browser whose WebDriver is on PATH: chromedriver, geckodriver and
# WebKitWebDriver.
#
#   run.sh [--browser NAME]... [--only WORDS] [--shots DIR]   run the checks
#   run.sh --picture FILE [--from RUN]                        take docs/report.png again
set -euo pipefail

packages=(selenium==4.51.0 pypdf==7.4.2)
venv="${BLASTRADIUS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/blastradius}/selenium-4.51.0"
: "${BLASTRADIUS:?set it to the path of the blastradius binary}"

if [[ ! -e "$venv/ready" ]]; then
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}"
  touch "$venv/ready"
fi

# WebKitGTK has no headless mode.
display=()
if [[ -z "${DISPLAY:-}" ]] && command -v xvfb-run >/dev/null; then
  display=(xvfb-run --auto-servernum --server-args="-screen 0 1600x1400x24")
fi
exec ${display[@]+"${display[@]}"} "$venv/bin/python" -B "$(dirname "$0")/check.py" "$@"
