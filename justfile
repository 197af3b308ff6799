export BLASTRADIUS := absolute_path(env("CARGO_TARGET_DIR", "target")) / "release/blastradius"

# List the recipes
default:
    @just --list --unsorted

# One poisoned note against every built-in server, compared with the reference run
reproduce *args:
    cargo run -- reproduce {{ args }}

# The tests, which need no key and no network
test:
    cargo test

# Formatting, lints and tests, as a change must pass them
ci:
    .ci/run

# Real clients: ADK, the Inspector, the conformance suite and Claude Code, with mock models
interop: release
    scripts/interop/clients.sh
    scripts/interop/claude.sh

# The HTML report, in Chromium
browser: release
    scripts/browser/run.sh

# Install other people's servers, score them, and confirm the findings
peers: release
    scripts/peers/score.py

# Speed, as ratios to peers in the same run
bench: release
    scripts/bench/servers.py
    scripts/bench/runner.py

# Ten reproductions while every core is kept busy
stability: release
    scripts/stability.sh

# Install from git and from packages, and reproduce from an empty folder
check-install:
    scripts/check-install.sh

[private]
release:
    cargo build --release --locked
