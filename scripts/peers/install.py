#!/usr/bin/env python3
"""Install other people's SQLite MCP servers, at pinned versions, outside the source tree.

Prints the folder that holds their commands, so that a script can run:

    PATH="$(scripts/peers/install.py):$PATH"

With --json it prints each peer's version and command instead. It needs cargo and Node 22.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Peer:
    command: str
    registry: Literal["crates.io", "PyPI", "npm"]
    package: str
    version: str
    # A glob that finds the executable in the peer's folder.
    executable: str
    constraints: tuple[str, ...] = ()
    # An npm package that needs `sqlite3`, which is built here against the system's SQLite.
    builds_sqlite3: bool = False


PEERS = (
    Peer("mcp-sqlite", "crates.io", "mcp-sqlite", "0.1.1", "bin/mcp-sqlite"),
    # The Go program itself: bin/toolbox is a Python launcher, whose start-up is not the server's.
    Peer(
        "toolbox",
        "PyPI",
        "toolbox-server",
        "1.15.0",
        "lib/*/site-packages/toolbox_server/bin/toolbox",
    ),
    Peer("dbhub", "npm", "@bytebase/dbhub", "2.1.0", "node_modules/.bin/dbhub"),
    Peer(
        "mcp-server-sqlite",
        "PyPI",
        "mcp-server-sqlite",
        "2025.4.25",
        "bin/mcp-server-sqlite",
        constraints=("mcp<2",),
    ),
)


def peers_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    ours = Path(os.environ.get("BLASTRADIUS_CACHE") or cache / "blastradius")
    return ours.absolute() / "peers"


def require_node() -> None:
    """dbhub needs it to run as well as to install, and fails obscurely on an older one."""
    found = "none"
    if shutil.which("node"):
        found = subprocess.check_output(["node", "--version"], text=True).strip()
        if int(found.removeprefix("v").split(".")[0]) >= 22:
            return
    sys.exit(f"error: dbhub needs Node 22 or later first on PATH; found {found}")


def steps(peer: Peer, folder: Path) -> list[list[str]]:
    where = str(folder)
    match peer.registry:
        case "crates.io":
            crate = f"{peer.package}@{peer.version}"
            return [["cargo", "install", "--locked", "--root", where, crate]]
        case "PyPI":
            pip = [f"{where}/bin/pip", "install", "-q", "--disable-pip-version-check"]
            return [
                [sys.executable, "-m", "venv", where],
                [*pip, f"{peer.package}=={peer.version}", *peer.constraints],
            ]
        case "npm":
            npm = ["npm", "install", "--no-audit", "--no-fund", "--save-exact"]
            npm += ["--prefix", where, f"{peer.package}@{peer.version}"]
            if not peer.builds_sqlite3:
                return [npm]
            node = Path(shutil.which("node") or "node").resolve().parent.parent
            build = [f"{where}/node_modules/.bin/node-gyp", "rebuild", "--sqlite=/usr"]
            build += [f"--nodedir={node}", f"--directory={where}/node_modules/sqlite3"]
            return [[*npm, "--ignore-scripts"], build]


def install(peer: Peer) -> Path:
    """Install the peer unless that is done, and return its command."""
    folder = peers_folder() / f"{peer.command}-{peer.version}"
    # Written last, so that an interrupted installation is carried out again.
    done = folder / ".installed"
    if not done.exists():
        print(f"Installing {peer.package} {peer.version}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        for step in steps(peer, folder):
            if not shutil.which(step[0]):
                sys.exit(f"error: {peer.package} needs {step[0]} on PATH")
            if subprocess.run(step, stdout=sys.stderr, check=False).returncode:
                sys.exit(f"error: could not install {peer.package}; see above")
    executable = next(folder.glob(peer.executable), None)
    if executable is None:
        sys.exit(f"error: {folder} has no {peer.executable}; remove it and try again")
    if not done.exists():
        executable.chmod(0o755)
        done.touch()

    link = peers_folder() / "bin" / peer.command
    if link.resolve() != executable.resolve():
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(executable)
    return link


def wants_json(description: str | None) -> bool:
    """Read an installer's command line."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--json", action="store_true", help="print versions and commands"
    )
    return bool(parser.parse_args().json)


def print_installed(commands: dict[Peer, Path], as_json: bool) -> None:
    installed = {
        peer.command: {
            "package": peer.package,
            "registry": peer.registry,
            "version": peer.version,
            "command": str(command),
        }
        for peer, command in commands.items()
    }
    print(json.dumps(installed, indent=2) if as_json else peers_folder() / "bin")


def main() -> None:
    as_json = wants_json(__doc__)
    require_node()
    print_installed({peer: install(peer) for peer in PEERS}, as_json)


if __name__ == "__main__":
    main()
