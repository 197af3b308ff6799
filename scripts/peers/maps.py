"""Mapping the peers, each from its command alone, on the fixture `contacts`."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import install
from client import CALL_TIMEOUT
from markdown import table

HEADER = [
    "Server",
    "Tested",
    "Reveal",
    "Change rows",
    "Take SQL",
    "Injectable",
    "Calls",
    "Starts",
]


def mapped(program: str, out: Path, flags: list[str]) -> dict[str, Any]:
    """The map of the server that `flags` name."""
    command = [
        program,
        "map",
        "--json",
        f"--call-timeout={CALL_TIMEOUT}",
        f"--out={out}",
    ]
    done = subprocess.run(command + flags, stdout=subprocess.PIPE, check=False)
    if not done.stdout:
        sys.exit(f"error: {out.name} was not mapped; see above")
    return dict(json.loads(done.stdout))


def row(found: dict[str, Any]) -> list[object]:
    tools = found["tools"]

    def having(*effects: str) -> int:
        claims = (tool.get("claims", []) for tool in tools)
        return sum(any(claim["effect"] in effects for claim in own) for own in claims)

    return [
        f"{sum(tool['tested'] for tool in tools)} of {len(tools)}",
        having("reveals"),
        having("adds", "changes", "removes"),
        having("runs_sql"),
        having("injection", "quote_error"),
        found["calls"],
        found["starts"],
    ]


def report(program: str, out: Path, only: list[str]) -> str:
    rows = []
    for entry in install.TABLE["maps"]:
        name = entry["package"]
        if not only or name in only:
            server = [str(install.install(name)), *entry["arguments"].split()]
            flags = [*entry.get("flags", "").split(), "--", *server]
            found = mapped(program, out / "maps" / name, flags)
            rows.append([f"`{install.PACKAGES[name]}`", *row(found)])
    return table(HEADER, rows) if rows else ""
