#!/usr/bin/env python3
"""Install other people's PostgreSQL MCP servers, at pinned versions, outside the source tree.

Prints the folder that holds their commands, which the files in postgres-targets/ expect on PATH:

    PATH="$(scripts/peers/postgres_install.py):$PATH"

With --json it prints each peer's version and command instead. It needs Node 22 and Python 3.12.
"""

import subprocess
import sys
from pathlib import Path

from install import Peer, install, print_installed, require_node, wants_json


def npm(command: str, package: str, version: str, program: str) -> Peer:
    return Peer(command, "npm", package, version, f"node_modules/.bin/{program}")


POSTGRES_MCP = Peer(
    "postgres-mcp", "PyPI", "postgres-mcp", "0.3.0", "bin/postgres-mcp", ("--no-deps",)
)
# It pins pglast 7.2.0, which could not be installed, so its refusals may differ from a user's.
POSTGRES_MCP_NEEDS = (
    "pglast==7.20",
    "mcp[cli]<2",
    "psycopg[binary]",
    "psycopg-pool",
    "humanize",
    "attrs",
    "instructor",
)

PEERS = (
    npm(
        "mcp-server-postgres",
        "@modelcontextprotocol/server-postgres",
        "0.6.2",
        "mcp-server-postgres",
    ),
    npm("dbhub", "@bytebase/dbhub", "2.1.0", "dbhub"),
    POSTGRES_MCP,
    Peer(
        "toolbox",
        "PyPI",
        "toolbox-server",
        "1.15.0",
        "lib/*/site-packages/toolbox_server/bin/toolbox",
    ),
    # Its own command has the same name as postgres-mcp's.
    npm("henkey-postgres-mcp", "@henkey/postgres-mcp-server", "1.0.7", "postgres-mcp"),
    npm("mcp-postgres", "mcp-postgres-server", "0.3.1", "mcp-postgres"),
)


def install_with_needs(peer: Peer) -> Path:
    command = install(peer)
    programs = command.resolve().parent
    done = programs.parent / ".needs-installed"
    if peer is POSTGRES_MCP and not done.exists():
        pip = [str(programs / "pip"), "install", "-q", "--disable-pip-version-check"]
        step = [*pip, "--no-warn-conflicts", *POSTGRES_MCP_NEEDS]
        if subprocess.run(step, stdout=sys.stderr, check=False).returncode:
            sys.exit(f"error: could not install what {peer.package} needs; see above")
        done.touch()
    return command


def main() -> None:
    as_json = wants_json(__doc__)
    if sys.version_info[:2] < (3, 12):
        sys.exit("error: postgres-mcp needs Python 3.12 or later; run this with one")
    require_node()
    print_installed({peer: install_with_needs(peer) for peer in PEERS}, as_json)


if __name__ == "__main__":
    main()
