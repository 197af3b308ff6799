#!/usr/bin/env bash
# Checks that the released Rust interface still holds, with cargo-semver-checks.
# That the release's files still open is tested by `cargo test --test reports released`.
set -euo pipefail
cd "$(dirname "$0")/.."

RELEASED=15a7a41

command -v cargo-semver-checks >/dev/null || {
  echo "error: install cargo-semver-checks: cargo install cargo-semver-checks --locked" >&2
  exit 2
}
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Left to itself, the tool compiles the dependencies of each crate twice over. So rustdoc describes
# a whole workspace at once, from the ordinary target folder.
describe() {
  local options="-Zunstable-options --output-format=json --cap-lints=allow"
  RUSTC_BOOTSTRAP=1 RUSTDOCFLAGS="$options --document-private-items --document-hidden-items" \
    cargo doc --quiet --manifest-path "$1/Cargo.toml" --workspace --lib --no-deps
  mkdir "$2"
  mv "$CARGO_TARGET_DIR"/doc/blastradius_*.json "$2"
}

mkdir "$work/source"
git archive $RELEASED | tar -x -C "$work/source"
# With the same version, cargo would take one tree's crates for the other's.
git show $RELEASED:Cargo.toml | sed 's/version = "0\.1\.0"/version = "0.0.1"/' >"$work/source/Cargo.toml"
describe "$work/source" "$work/released"
describe . "$work/current"

broken=()
for released in "$work"/released/*.json; do
  crate=$(basename "$released" .json)
  # As a minor release, it may add and may not break.
  cargo semver-checks --release-type minor --baseline-rustdoc "$released" \
    --current-rustdoc "$work/current/$crate.json" || broken+=("$crate")
done
if ((${#broken[@]})); then
  echo "Not compatible with $RELEASED: ${broken[*]}" >&2
  exit 1
fi
echo "Every crate released at $RELEASED keeps its interface"
