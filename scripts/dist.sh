#!/usr/bin/env bash
# Makes a wheel, an archive and their checksums in dist/, for this machine's platform.
# It takes a Cargo profile, `release` by default.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/packaging-tools.sh
source scripts/packaging-tools.sh
install_packaging_tools

flags=()
case $(uname -s) in
  # Zig links against an old glibc, whichever this machine has. maturin then checks the symbols.
  Linux) system=linux flags=(--zig --compatibility manylinux_2_28) ;;
  Darwin) system=darwin ;;
  *) system=windows ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
maturin build --locked --profile "${1:-release}" --out "$work/dist" ${flags[@]+"${flags[@]}"}

# The archive holds the very program that the wheel does. Its name has no version, so that the
# action can ask any release for it.
python -m zipfile --extract "$work"/dist/*.whl "$work/wheel"
name=blastradius-$system-$(uname -m)
mkdir "$work/$name"
install "$work"/wheel/*.data/scripts/blastradius* "$work/$name"
cp README.md LICENSE-APACHE LICENSE-MIT "$work/$name"
tar -czf "$work/dist/$name.tar.gz" -C "$work" "$name"
checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd "$work/dist" && for file in *; do "${checksum[@]}" "$file" >"$file.sha256"; done)

mkdir -p dist
rm -f dist/blastradius-*
mv "$work"/dist/* dist
ls dist/*
