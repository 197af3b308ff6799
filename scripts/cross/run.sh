#!/usr/bin/env bash
# Checks the other systems from Linux, or those that are named:
#   windows   builds blastradius.exe, and tries its commands under Wine. It needs MinGW-w64 and Wine
#   macos     `cargo check` of the workspace, with Zig for the C dependencies. Nothing is run
# Each needs its Rust target (`rustup target add`), or else `rust-src`, to build the standard library.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/packaging-tools.sh
source scripts/packaging-tools.sh

# on TARGET COMMAND...: a cargo command for that target.
on() {
  local target=$1
  shift
  if [[ -d $(rustc --print target-libdir --target "$target") ]]; then
    "$@" --locked --target "$target"
  else
    RUSTC_BOOTSTRAP=1 "$@" --locked --target "$target" -Zbuild-std
  fi
}

windows() {
  local target=x86_64-pc-windows-gnu
  on $target cargo build --package blastradius --bin blastradius
  local built=${CARGO_TARGET_DIR:-target}/$target/debug
  # Wine 8 lacks the library from which Rust takes random numbers.
  x86_64-w64-mingw32-gcc -shared -o "$built/bcryptprimitives.dll" scripts/cross/process_prng.c
  scripts/cross/under_wine.py "$built/blastradius.exe"
}

macos() {
  install_packaging_tools
  # SQLite is only compiled because its build script runs.
  on aarch64-apple-darwin cargo-zigbuild check --workspace \
    --config profile.dev.package.libsqlite3-sys.opt-level=0
}

(($#)) || set -- windows macos
for system in "$@"; do
  case $system in
    windows | macos) $system ;;
    *) echo "error: expected windows or macos, not $system" >&2 && exit 2 ;;
  esac
done
