#!/usr/bin/env bash
# Follows the manual's first walk-through on a copy of examples/helpdesk: a failed gate, the fix, and
# a green gate. Needs Python 3.10 or later, and PostgreSQL unless it is given `sqlite`.
#
#   BLASTRADIUS=target/release/blastradius scripts/examples/helpdesk.sh [sqlite]
#
# With HELPDESK_VENV set to a virtual environment that has the requirements, nothing is installed.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
program=$(realpath "${BLASTRADIUS:-$root/target/release/blastradius}")
venv=${HELPDESK_VENV:-$root/target/helpdesk-venv}
url='{pg_url}'
[ "${1:-}" != sqlite ] || url='sqlite:///{db}'

if [ -z "${HELPDESK_VENV:-}" ]; then
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$root/examples/helpdesk/requirements.txt"
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/bin"
ln -s "$program" "$work/bin/blastradius"
export PATH="$work/bin:$venv/bin:$PATH"
cp -R "$root/examples/helpdesk" "$work/helpdesk"
cd "$work/helpdesk"

fail() {
  echo "error: $1" >&2
  exit 1
}

blastradius init --setup 'alembic upgrade head' --env "DATABASE_URL=$url" --env TENANT_ID=1 \
  -- python server.py >"$work/commands"
grep -qx 'tenants = "id = 1"' policy.toml || fail "init did not find the tenant"
gate=$(head -n 1 "$work/commands")

status=0
sh -c "$gate --json" >"$work/map.json" || status=$?
[ "$status" = 1 ] || fail "the gate ended with $status on the faulty server, and not with 1"
blamed=$(python -c 'import json, sys
print(*sorted({v["tool"] + ":" + v["rule"] for v in json.load(sys.stdin)["violations"]}))' <"$work/map.json")
[ "$blamed" = list_comments:rows ] || fail "the gate blamed $blamed, and not list_comments alone"

patch --quiet server.py fix.patch
sh -c "$gate" || fail "the gate ended with $? on the mended server"
echo "The gate failed on list_comments, and passed once that was mended."
