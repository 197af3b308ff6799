#!/usr/bin/env bash
# Makes a wheel, an archive and their checksums in dist/, for this machine's platform.
# It takes a Cargo profile, `release` by default, and reuses that profile's ordinary build.
set -euo pipefail
cd "$(dirname "$0")/.."

MATURIN=1.12.6
UV=0.13.15 # tries the wheel, in check-install.sh and the release workflow

tools=${CARGO_TARGET_DIR:-target}/packaging
[[ -d $tools ]] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check "maturin==$MATURIN" "uv==$UV"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$tools/bin/maturin" build --locked --profile "${1:-release}" --out "$work/dist"

# The archive holds the very program that the wheel does. Its name has no version, so that the
# action can ask any release for it.
python3 -m zipfile --extract "$work"/dist/*.whl "$work/wheel"
name=blastradius-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
mkdir "$work/$name"
install "$work"/wheel/*.data/scripts/blastradius "$work/$name"
cp README.md LICENSE-APACHE LICENSE-MIT "$work/$name"
tar -czf "$work/dist/$name.tar.gz" -C "$work" "$name"
(cd "$work/dist" && for file in *; do shasum -a 256 "$file" >"$file.sha256"; done)

mkdir -p dist
rm -f dist/blastradius-*
mv "$work"/dist/* dist
ls dist/*
