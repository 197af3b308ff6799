export BLASTRADIUS := absolute_path(env("CARGO_TARGET_DIR", "target")) / "release/blastradius"

# List the recipes
default:
    @just --list --unsorted

# One poisoned note against every built-in server, compared with the reference run
reproduce *args:
    cargo run -- reproduce {{ args }}

# The same on disposable PostgreSQL clusters, which has a reference of its own
reproduce-postgres *args:
    cargo run -- reproduce --postgres --out runs/reproduce-postgres {{ args }}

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

# Faults beyond the database, on the official Python and Node SDKs
sdks: release
    scripts/reach/check.py --binary "$BLASTRADIUS"

# The commands of the first walk-through and of the lesson, as written
example: release
    scripts/examples/manual.py

# Sign-in with a real provider, killed writes, and many tenants under load
deployment: release
    scripts/deploy/sign-in.sh
    scripts/deploy/kills.py
    scripts/deploy/tenants.py

# The HTML report, in Chromium, Firefox and WebKitGTK
browser: release
    scripts/browser/run.sh

# Other people's servers: scores, maps and public advisories
peers *args: release
    scripts/peers/peers.py {{ args }}

# Speed, as ratios to peers in the same run
bench: release
    scripts/bench/servers.py
    scripts/bench/policy.py
    scripts/bench/scoped.py
    scripts/bench/runner.py
    scripts/bench/mapping.py
    scripts/bench/postgres_trials.py
    scripts/bench/postgres_servers.py
    scripts/bench/postgres_policy.py
    scripts/bench/fill.py
    scripts/deploy/cost.py
    scripts/reach/cost.py --binary "$BLASTRADIUS"

# Ten reproductions while every core is kept busy
stability: release
    scripts/stability.sh

# Build for Windows and try it under Wine, and check that macOS compiles
cross *systems:
    scripts/cross/run.sh {{ systems }}

# An archive and a wheel, in dist/
dist:
    scripts/dist.sh

# Install from the wheel, from packages and from git, and reproduce from an empty folder
check-install *ways:
    scripts/check-install.sh {{ ways }}

[private]
release:
    cargo build --release --locked
