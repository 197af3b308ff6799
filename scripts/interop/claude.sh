#!/usr/bin/env bash
# Runs the real Claude Code CLI, and the ADK example, as live agents against a mock model.
# Needs Linux, Python 3.11+ and npm. No key is used, and the clients can reach only loopback.
# With an argument, it makes only the checks whose title holds it.
set -euo pipefail

CLAUDE_CODE=2.1.358

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${BLASTRADIUS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/blastradius}/interop
offline=(unshare --map-root-user --net)

die() {
  echo "error: $*" >&2
  exit 2
}

[[ -x ${BLASTRADIUS:-} ]] || die "set BLASTRADIUS to the blastradius binary, or run: just interop"
"${offline[@]}" true ||
  die "the clients run in a network namespace: use Linux, with user namespaces allowed"

# A copy of its own, so that the user's login and settings play no part.
claude=$cache/claude-code-$CLAUDE_CODE
if [[ ! -e $claude/installed ]]; then
  echo "installing Claude Code $CLAUDE_CODE" >&2
  npm install --loglevel=error --no-audit --no-fund --prefix "$claude" \
    "@anthropic-ai/claude-code@$CLAUDE_CODE" >&2
  touch "$claude/installed"
fi

requirements=$here/../agents/requirements.txt
venv=$cache/adk-$(sed 's/.*==//' "$requirements" | paste -sd- -) # shared with clients.sh
if [[ ! -e $venv/installed ]]; then
  echo "installing google-adk" >&2
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check -r "$requirements"
  touch "$venv/installed"
fi

exec "${offline[@]}" python3 "$here/claude.py" \
  "$BLASTRADIUS" "$claude/node_modules/.bin/claude" "$venv/bin/python" "${1:-}"
