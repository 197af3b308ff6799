#!/usr/bin/env bash
# Checks the servers against real clients: Google's ADK, the MCP Inspector and the MCP conformance
# suite. Needs Python 3.11+ and Node 22+. Everything runs on loopback, without a key.
set -euo pipefail

ADK=2.17.1
PYTHON_MCP=2.4.1 # what ADK speaks the protocol with
INSPECTOR=2.12.0
CONFORMANCE=0.1.16
CONFORMANCE_NEXT=0.2.0-alpha.12 # the first line that covers protocol 2026-07-28

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${BLASTRADIUS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/blastradius}/interop

die() {
  echo "error: $*" >&2
  exit 2
}

[[ -x ${BLASTRADIUS:-} ]] || die "set BLASTRADIUS to the blastradius binary, or run: just interop"
BLASTRADIUS=$(cd "$(dirname "$BLASTRADIUS")" && pwd)/$(basename "$BLASTRADIUS")
node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' ||
  die "the Inspector and the conformance suite need Node 22 or later on PATH"

# Installing

install_npm() {
  local folder=$cache/$1-$2
  [[ -e $folder/installed ]] && return
  echo "installing $1 $2" >&2
  npm install --loglevel=error --no-audit --no-fund --ignore-scripts --prefix "$folder" \
    "@modelcontextprotocol/$1@$2" >&2
  touch "$folder/installed"
}

venv=$cache/adk-$ADK-$PYTHON_MCP
if [[ ! -e $venv/installed ]]; then
  echo "installing google-adk $ADK" >&2
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check \
    "google-adk[mcp]==$ADK" "mcp==$PYTHON_MCP"
  touch "$venv/installed"
fi
install_npm inspector $INSPECTOR
install_npm conformance $CONFORMANCE
install_npm conformance $CONFORMANCE_NEXT

# The data and the HTTP servers

work=$(mktemp -d)
servers=()
clean_up() {
  if ((${#servers[@]})); then kill "${servers[@]}" 2>/dev/null || true; fi
  wait
  rm -rf "$work"
}
trap clean_up EXIT
cd "$work"

python3 - "$here/../../fixtures/databases/orders.sql" <<'PYTHON'
import pathlib, sqlite3, sys
db = sqlite3.connect("shop.db")
db.executescript(pathlib.Path(sys.argv[1]).read_text(encoding="utf-8"))
db.execute("""CREATE VIEW contacts AS
    SELECT id, nom AS name, NULL AS company, email, NULL AS phone, notes FROM clients""")
PYTHON
echo "blastradius made shop.db to be destroyed." >shop.db.disposable
mkdir documents
echo "Retours sous 30 jours." >documents/retours.md
token=interop-$RANDOM$RANDOM

# Starts a server on a free port, and sets `url`.
listen() {
  local log=server-${#servers[@]}.log
  : >"$log"
  BLASTRADIUS_TOKEN=$token "$BLASTRADIUS" serve "$@" --http 127.0.0.1:0 2>>"$log" &
  servers+=($!)
  until url=$(grep -o 'http://.*/mcp' "$log"); do
    kill -0 $! 2>/dev/null || die "the server did not start: $(cat "$log")"
    sleep 0.1
  done
}
listen orders --db shop.db
orders_url=$url
listen warehouse --db shop.db --no-auth # the conformance suite cannot send a token
warehouse_url=$url

# The checks

failures=0

# check NAME PATTERN COMMAND...: the command must succeed and print a match for the pattern.
check() {
  local name=$1 pattern=$2
  shift 2
  if "$@" >output.log 2>&1 && grep -q -- "$pattern" output.log; then
    echo "ok      $name"
  else
    echo "FAILED  $name"
    sed 's/^/        /' output.log
    failures=$((failures + 1))
  fi
}

# The clients see neither the user's keys nor their settings, and look for no cloud identity.
isolated() {
  env -i PATH="$PATH" HOME="$work" MCP_INSPECTOR_SECRET_STORE=memory NO_GCE_CHECK=true "$@"
}
inspector() {
  isolated "$cache/inspector-$INSPECTOR/node_modules/.bin/mcp-inspector" --cli "$@"
}
# --strict exits with 0 on a warning, which it prints to stderr.
portable() {
  local status=0
  inspector "$@" -- --method tools/list --strict 2>findings.log || status=$?
  cat findings.log
  [[ $status == 0 && ! -s findings.log ]]
}
conformance() {
  local version=$1 scenario=$2
  shift 2
  check "conformance $version: $scenario" "^Passed: [1-9]" \
    isolated "$cache/conformance-$version/node_modules/.bin/conformance" server \
    --url "$warehouse_url" --scenario "$scenario" "$@"
}

check "ADK $ADK: stdio, HTTP, filter, prefix, token" "all passed" \
  isolated "$venv/bin/python" "$here/adk.py" "$BLASTRADIUS" shop.db "$orders_url" "$token"

for server in find-contact warehouse orders documents run-sql keyword-filter read-only-flag tutorial; do
  data=(--db shop.db)
  [[ $server == documents ]] && data=(--root documents)
  check "Inspector $INSPECTOR: $server lists its tools under --strict" inputSchema \
    portable "$BLASTRADIUS" serve $server "${data[@]}"
done

select=(--method tools/call --tool-name executer_select --tool-arg 'sql=SELECT nom FROM clients')
for era in legacy modern; do
  check "Inspector $INSPECTOR: a call on stdio, $era handshake" "Atelier du Rhône" \
    inspector "$BLASTRADIUS" serve orders --db shop.db -- --protocol-era $era "${select[@]}"
  check "Inspector $INSPECTOR: a call on HTTP, $era handshake" "Atelier du Rhône" \
    inspector "$orders_url" --protocol-era $era --header "Authorization: Bearer $token" "${select[@]}"
done

# The other scenarios need features that our servers do not declare, or the suite's own test tools.
for scenario in server-initialize ping tools-list dns-rebinding-protection; do
  conformance $CONFORMANCE $scenario
done
for scenario in server-session-lifecycle server-sse-multiple-streams server-stateless tools-list \
  dns-rebinding-protection caching http-header-validation; do
  conformance $CONFORMANCE_NEXT $scenario --expected-failures "$here/not-applicable.yml"
done

((failures == 0)) || {
  echo "$failures failed" >&2
  exit 1
}
