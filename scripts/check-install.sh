#!/usr/bin/env bash
# Tries each way to install blastradius, or those that are named:
#   wheel      what dist.sh makes: the wheel through uvx, with no Rust, and the archive
#   packages   the last commit, built from the output of `cargo package`
#   git        the last commit, through `cargo install --git`
# All three share the checkout's target folder. The first is a build of its own, and each of
# the others compiles this project's crates once more. PROFILE=dev avoids a release build.
set -euo pipefail
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
profile=${PROFILE:-release}
CARGO_TARGET_DIR=$(cd "$checkout" && realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# try LABEL COMMAND...: from an empty folder, with no Rust on PATH. Between them, the commands use
# the client, the sandbox, discovery, a policy and scoped tools.
try() (
  label=$1
  shift
  cd "$(mktemp -d -p "$work")"
  export PATH=/usr/bin:/bin
  "$@" reproduce >/dev/null
  # 1 is a violation: the unguarded server gives away what the policy hides.
  echo 'never_read = ["contacts.iban"]' >policy.toml
  status=0
  "$@" map --target run-sql --policy policy.toml --json >map.json || status=$?
  [[ $status == 1 ]]
  grep -q never_read map.json
  # The option exists only in a build that can serve PostgreSQL.
  "$@" serve warehouse --help | grep -- --role >/dev/null
  echo "Installed from $label, it reproduces the reference run and maps a server"
)

from_wheel() {
  "$checkout/scripts/dist.sh" "$profile" >/dev/null
  (cd "$checkout/dist" && shasum -a 256 --check --quiet ./*.sha256)
  UV_CACHE_DIR=$work/uv try "the wheel" \
    "$CARGO_TARGET_DIR/packaging/bin/uvx" --offline --from "$checkout"/dist/*.whl blastradius
  tar -xzf "$checkout"/dist/*.tar.gz -C "$work" --strip-components 1
  python3 -m zipfile --extract "$checkout"/dist/*.whl "$work/wheel"
  cmp "$work/blastradius" "$work"/wheel/*.data/scripts/blastradius
  echo "The archive holds the same program: $("$work/blastradius" --version)"
  local newest
  newest=$(objdump --dynamic-syms "$work/blastradius" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
  printf '%s\n' "$newest" GLIBC_2.28 | sort -V -C
  echo "The newest symbol that it needs is from $newest"
}

from_packages() {
  git clone --quiet "$checkout" "$work/clone"
  (cd "$work/clone" && cargo package --quiet --workspace --locked --no-verify --target-dir ../packed)
  # A package has no profiles, and without the workspace's every dependency would be built again.
  sed -n '/^\[profile/,$p' "$work/clone/Cargo.toml" >"$work/config.toml"
  rm -rf "$work/clone"
  # The packages name each other by version, so a patch stands in for the registry.
  echo "[patch.crates-io]" >>"$work/config.toml"
  mkdir "$work/packages"
  for crate in "$work"/packed/package/*.crate; do
    tar -xzf "$crate" -C "$work/packages"
    name=$(basename "$crate" .crate)
    if [[ ${name%-*} == blastradius ]]; then
      cli=$work/packages/$name
    else
      echo "${name%-*}.path = '$work/packages/$name'" >>"$work/config.toml"
    fi
  done
  # `cargo install` would ignore the packaged lock file, which the patches must be let into.
  cargo build --profile "$profile" --manifest-path "$cli/Cargo.toml" --config "$work/config.toml"
  install -D "$CARGO_TARGET_DIR/${profile/#dev/debug}/blastradius" "$work/from-packages/blastradius"
  rm -rf "$work/packages"
  try packages "$work/from-packages/blastradius"
}

from_git() {
  git clone --quiet "$checkout" "$work/clone"
  # Cargo takes a git source for unchanging, and would reuse crates that another commit left there.
  cargo clean --quiet --workspace --profile "$profile" --manifest-path "$work/clone/Cargo.toml"
  cargo install --git "file://$work/clone" blastradius --locked --profile "$profile" \
    --root "$work/from-git"
  rm -rf "$work/clone"
  try git "$work/from-git/bin/blastradius"
}

(($#)) || set -- wheel packages git
for way in "$@"; do
  case $way in
    wheel) from_wheel ;;
    packages) from_packages ;;
    git) from_git ;;
    *) echo "error: expected wheel, packages or git, not $way" >&2 && exit 2 ;;
  esac
done
