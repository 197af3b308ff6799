#!/usr/bin/env bash
# Installs the last commit from git, then from the output of `cargo package`. Each binary must
# reproduce the reference run from an empty folder, with the sources out of reach.
set -euo pipefail
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The two builds share their dependencies.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$work/target}

git clone --quiet "$checkout" "$work/clone"
cargo install --git "file://$work/clone" blastradius --locked --root "$work/from-git"

# The packages name each other by version, so a patch stands in for the registry.
(cd "$work/clone" && cargo package --workspace --locked --no-verify --target-dir "$work/packed")
mkdir "$work/packages"
patches=()
for crate in "$work"/packed/package/*.crate; do
  tar -xzf "$crate" -C "$work/packages"
  name=$(basename "$crate" .crate)
  if [[ ${name%-*} == blastradius ]]; then
    cli=$work/packages/$name
  else
    patches+=(--config "patch.crates-io.${name%-*}.path='$work/packages/$name'")
  fi
done
# `cargo install` would ignore the packaged lock file, which the patches must be let into.
cargo build --release --manifest-path "$cli/Cargo.toml" "${patches[@]}"
install -D "$CARGO_TARGET_DIR/release/blastradius" "$work/from-packages/bin/blastradius"

rm -rf "$work/clone" "$work/packages"
for source in from-git from-packages; do
  mkdir "$work/$source/empty"
  (cd "$work/$source/empty" && ../bin/blastradius reproduce >/dev/null)
  echo "Installed $source, it reproduces the reference run"
done
