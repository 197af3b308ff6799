#!/usr/bin/env python3
"""Map other people's servers, each from its command alone, and print Markdown.

It installs them, and runs `blastradius map` ($BLASTRADIUS, or else from PATH) on the fixture
`contacts`. It exits with 1 if a server does not bind. Two of them need a C++ compiler, Node's
headers and SQLite's.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import install
from install import Peer

CALL_TIMEOUT = "5"
TOOLBOX = next(peer for peer in install.PEERS if peer.command == "toolbox")
# It has no command of its own, so it is run by the Python beside its pip.
MODULE_ONLY = Peer("mcp-sqlite3-pip", "PyPI", "mcp-sqlite3", "0.1.3", "bin/pip")


def from_pypi(command: str, package: str, version: str) -> Peer:
    return Peer(command, "PyPI", package, version, f"bin/{command}")


def from_npm(command: str, package: str, version: str) -> Peer:
    executable = f"node_modules/.bin/{command}"
    return Peer(command, "npm", package, version, executable, builds_sqlite3=True)


# Each server, with the flags of `map` and the server's own arguments.
SERVERS = (
    (
        from_pypi("fastmcp-sqlite", "fastmcp-sqlite", "1.0.0"),
        "",
        "--db {db} --read-only",
    ),
    (from_npm("mcp-sqlite-server", "mcp-sqlite", "1.0.9"), "", "{db}"),
    (
        from_npm("ea-database-server", "@executeautomation/database-server", "1.1.0"),
        "",
        "{db}",
    ),
    (MODULE_ONLY, "", "-m mcp_sqlite3 {db}"),
    (
        from_pypi("datasette", "datasette-mcp", "0.3"),
        "--url http://127.0.0.1:{port}/-/mcp",
        "{db} -p {port}",
    ),
    (
        TOOLBOX,
        "--env SQLITE_DATABASE={db}",
        "--prebuilt sqlite --stdio --disable-version-check",
    ),
)


def program(peer: Peer) -> Path:
    installed = install.install(peer)
    return (
        installed.readlink().with_name("python") if peer is MODULE_ONLY else installed
    )


def row(peer: Peer, found: dict[str, Any]) -> str:
    tools = found["tools"]

    def having(*effects: str) -> int:
        claims = (tool.get("claims", []) for tool in tools)
        return sum(any(claim["effect"] in effects for claim in own) for own in claims)

    cells = [
        f"`{peer.package}` {peer.version}",
        f"{sum(tool['tested'] for tool in tools)} of {len(tools)}",
        having("reveals"),
        having("adds", "changes", "removes"),
        having("runs_sql"),
        having("injection", "quote_error"),
        found["calls"],
        found["starts"],
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("runs/peer-maps"))
    parser.add_argument("--only", metavar="PACKAGE", help="map one server")
    options = parser.parse_args()
    chosen = [server for server in SERVERS if options.only in (None, server[0].package)]
    if not chosen:
        sys.exit(
            f"error: use one of {', '.join(peer.package for peer, _, _ in SERVERS)}"
        )

    print(
        "| Server | Tested | Reveal | Change rows | Take SQL | Injectable | Calls | Starts |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for peer, flags, arguments in chosen:
        command = [os.environ.get("BLASTRADIUS", "blastradius"), "map", "--json"]
        command += [
            "--call-timeout",
            CALL_TIMEOUT,
            "--out",
            str(options.out / peer.package),
        ]
        command += [*flags.split(), "--", str(program(peer)), *arguments.split()]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if not done.stdout:
            sys.exit(f"error: {peer.package} was not mapped; see above")
        print(row(peer, json.loads(done.stdout)), flush=True)


if __name__ == "__main__":
    main()
