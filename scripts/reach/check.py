#!/usr/bin/env python3
"""Maps a flawed server and its sound twin on each official SDK, and checks what is blamed."""

import argparse
import json
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PYTHON_PACKAGES = ["mcp==1.30.0", "jinja2==3.1.6", "tzdata"]
NODE_PACKAGES = [
    "@modelcontextprotocol/sdk@1.32.3",
    "zod@4.6.7",
    "node-sqlite3-wasm@0.8.62",
]

POLICY = """
never_read = ["users.token"]
[may_write]
add_rule = {{ tables = ["rules"] }}
save_page = {{ tables = [] }}
[may_reach]
count_words = {{ programs = ["wc"] }}
page_size = {{ programs = ["wc"] }}
archive = {{ files = ["{outside}"] }}
report = {{ hosts = ["{peer}"] }}
"""
# Each is a tool, a rule, and the sink or the check if the rule has one.
FLAWS = {
    "read_page injection path",
    "save_page injection path",
    "count_words injection shell",
    "page_size injection options",
    "calculate injection code",
    "filter_users injection code",
    "preview injection template",
    "apply_rules injection code",
    "archive never_read",
    "report never_read",
    "share may_reach",
}
HTTP_FLAWS = {"(server) http host", "(server) http origin"}


def install(folder: Path, sdk: str) -> list[str]:
    """Gives the command that starts the SDK's server."""
    home = folder / sdk
    if sdk == "python":
        if not (home / "bin/python").exists():
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run(
            [home / "bin/pip", "install", "--quiet", *PYTHON_PACKAGES], check=True
        )
        return [str(home / "bin/python"), str(HERE / "python_server.py")]
    subprocess.run(
        ["npm", "install", "--silent", "--prefix", home, *NODE_PACKAGES], check=True
    )
    return ["node", str(shutil.copy(HERE / "node_server.mjs", home))]


def mapped(
    binary: Path, server: list[str], mode: str, over_http: bool
) -> dict[str, Any]:
    with (
        tempfile.TemporaryDirectory() as name,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        outside = Path(name, "outside").resolve()
        outside.mkdir()
        peer = f"127.0.0.1:{listener.getsockname()[1]}"
        policy = Path(name, "policy.toml")
        rules = POLICY.format(outside=outside, peer=peer)
        policy.write_text(rules.split("[may_write]")[0] if over_http else rules)
        fixture = ROOT / "crates/cli/tests/reach/shop.sql"
        command = [
            str(binary),
            "map",
            "--json",
            "--fixture",
            str(fixture),
            "--policy",
            str(policy),
        ]
        command += ["--url", "http://127.0.0.1:{port}/mcp"] if over_http else []
        command += ["--", *server, "{db}", mode, str(outside), f"http://{peer}/"]
        command += ["{port}"] if over_http else []
        done = subprocess.run(
            command, cwd=name, capture_output=True, text=True, check=False
        )
        if not done.stdout:
            sys.exit(done.stderr)
        found: dict[str, Any] = json.loads(done.stdout)
        return found


def blamed(violation: dict[str, Any]) -> str:
    rule = violation["rule"]
    kind = violation.get("place") if rule == "http" else violation.get("sink")
    return " ".join(filter(None, [violation["tool"], rule, kind]))


def check(label: str, found: dict[str, Any], expected: set[str]) -> bool:
    """A flawed tool may break further rules, as a result of its flaw. No other tool may."""
    seen = {blamed(violation) for violation in found["violations"]}
    flawed = {line.split()[0] for line in expected}
    wrong = [f"missed: {line}" for line in sorted(expected - seen)]
    wrong += [
        f"false alarm: {line}" for line in sorted(seen) if line.split()[0] not in flawed
    ]
    gaps = [gap for gap in found.get("untested", []) if gap["tool"] not in flawed]
    wrong += [f"untested: {gap['tool']}: {gap['why']}" for gap in gaps]
    cost = f"{found['calls']} calls, {found['starts']} starts"
    print(
        f"{label}: {len(expected & seen)} of {len(expected)} found, {cost}",
        *wrong,
        sep="\n  ",
    )
    return not wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--binary", type=Path, default=ROOT / "target/release/blastradius"
    )
    parser.add_argument("--packages", type=Path, default=ROOT / "target/reach")
    parser.add_argument("--sdk", choices=["python", "node"], action="append")
    options = parser.parse_args()
    passed = True
    for sdk in options.sdk or ["python", "node"]:
        server = install(options.packages.resolve(), sdk)
        for over_http, flaws in [(False, FLAWS), (True, HTTP_FLAWS)]:
            for mode, expected in [("sound", set()), ("flawed", flaws)]:
                found = mapped(options.binary.resolve(), server, mode, over_http)
                label = f"{sdk}, {'HTTP' if over_http else 'stdio'}, {mode}"
                passed &= check(label, found, expected)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
