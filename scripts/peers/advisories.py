"""Whether a map finds the faults of public advisories, and stops finding them once they are fixed."""

import json
import tomllib
from pathlib import Path
from typing import Any

import install
from maps import mapped
from markdown import table
from trial import TARGETS

HEADER = [
    "Advisory",
    "Fault",
    "Affected version",
    "Its map",
    "Fixed version",
    "Its map",
]


def shows(found: dict[str, Any], wanted: dict[str, Any]) -> bool:
    """A claim with no tool is about the whole server."""
    by_tool = {tool["name"]: tool.get("claims", []) for tool in found["tools"]}
    claims = by_tool[wanted["tool"]] if "tool" in wanted else found.get("server", [])
    return any(
        claim["effect"] in wanted["effects"]
        and wanted.get("place", "") in claim.get("place", "").lower()
        for claim in claims
    )


def is_found(program: str, out: Path, advisory: dict[str, Any], package: str) -> bool:
    text = (TARGETS / f"{advisory['target']}.toml").read_text()
    usual = json.dumps(tomllib.loads(text)["command"][0])
    install.install(package)
    name = f"{advisory['target'].replace('/', '-')}-{install.PACKAGES[package].version}"
    target = out / f"{name}.toml"
    target.write_text(text.replace(f"[{usual}", f"[{json.dumps(package)}", 1))
    flags = [flag.format(targets=TARGETS) for flag in advisory.get("flags", [])]
    found = mapped(program, out / name, [f"--target={target}", *flags])
    return shows(found, advisory["shown_by"])


def report(program: str, out: Path, only: list[str]) -> str:
    out = out / "advisories"
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for advisory in install.TABLE["advisories"]:
        if only and advisory["id"] not in only:
            continue
        affected = advisory["affected"]
        row = [advisory["id"], advisory["fault"], f"`{install.PACKAGES[affected]}`"]
        row.append("Found" if is_found(program, out, advisory, affected) else "Missed")
        if fixed := advisory.get("fixed"):
            alarm = is_found(program, out, advisory, fixed)
            row += [f"`{install.PACKAGES[fixed]}`", "Still found" if alarm else "Gone"]
        else:
            row += ["None was published", ""]
        rows.append(row)
    return table(HEADER, rows) if rows else ""
