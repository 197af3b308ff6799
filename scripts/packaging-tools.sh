# shellcheck shell=bash
# The tools that make and try a release, installed in the target folder and put on PATH.

install_packaging_tools() {
  local tools=${CARGO_TARGET_DIR:-$PWD/target}/packaging
  [[ -d $tools ]] || python3 -m venv "$tools"
  # A virtual environment has `Scripts` on Windows, and `bin` elsewhere.
  PATH=$tools/bin:$tools/Scripts:$PATH
  python -m pip install --quiet --disable-pip-version-check \
    maturin==1.12.6 uv==0.13.15 cargo-zigbuild==0.24.1 ziglang==0.15.2
}
