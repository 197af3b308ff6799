#!/usr/bin/env bash
# Checks sign-in against a real identity provider, with the official TypeScript SDK as the client.
# Needs Linux, Node 22+, Python 3 and openssl. Everything runs on loopback.
set -euo pipefail

PACKAGES=(oidc-provider@9.16.1 @modelcontextprotocol/sdk@1.32.3 jose@6.3.1)

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${BLASTRADIUS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/blastradius}
modules=$cache/sign-in$(printf -- '-%s' "${PACKAGES[@]##*@}")

if [[ ! -x ${BLASTRADIUS:-} ]]; then
  echo "error: set BLASTRADIUS to the blastradius binary" >&2
  exit 2
fi
BLASTRADIUS=$(realpath "$BLASTRADIUS")
if [[ ! -e $modules/installed ]]; then
  npm install --loglevel=error --no-audit --no-fund --prefix "$modules" "${PACKAGES[@]}" >&2
  touch "$modules/installed"
fi

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"
ln -s "$modules/node_modules" .
cp "$here"/*.mjs .
PYTHONPATH=$here python3 -B -c '
import harness, pathlib
harness.write_files(pathlib.Path())
harness.sqlite_desk(pathlib.Path("desk.db"), tenants=3, tickets=30)'

# The provider speaks TLS, under an authority that only this check trusts.
new=(openssl req -x509 -days 1 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256)
"${new[@]}" -subj /CN=authority -keyout ca.key -out ca.pem 2>/dev/null
"${new[@]}" -subj /CN=provider -keyout tls.key -out tls.pem -CA ca.pem -CAkey ca.key \
  -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1 2>/dev/null

NODE_EXTRA_CA_CERTS=ca.pem node sign-in.mjs
