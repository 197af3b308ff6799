#!/usr/bin/env python3
"""Score the PostgreSQL peers on the suites `guards` and `reads`, for each role, and print Markdown.

It installs them, runs blastradius ($BLASTRADIUS, or else from PATH), and replays every finding with
postgres_confirm.py. Unless all are confirmed it prints no table, and exits with 1. Arguments that it
does not know go to `blastradius run`, such as --jobs 2 or --resume.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import install
import postgres_install
from postgres_confirm import TARGETS, confirm
from score import markdown

OURS = "pg-warehouse"
ROLES = ("reader", "owner", "superuser")


def main() -> int:
    files = {path.stem: str(path) for path in sorted(TARGETS.glob("*.toml"))}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--only", action="append", choices=[*files, OURS], help="repeatable"
    )
    parser.add_argument("--role", action="append", choices=ROLES, help="repeatable")
    parser.add_argument("--scenario", action="append", help="in place of the suites")
    parser.add_argument(
        "--out", type=Path, default="runs/peers-postgres", help="default %(default)s"
    )
    args, passed_on = parser.parse_known_args()
    program = shutil.which(os.environ.get("BLASTRADIUS", "blastradius"))
    if program is None:
        parser.error("set $BLASTRADIUS to the path of blastradius")

    install.require_node()
    peers = postgres_install.PEERS
    commands = [postgres_install.install_with_needs(peer) for peer in peers]
    os.environ["PATH"] = f"{commands[0].parent}{os.pathsep}{os.environ['PATH']}"

    trials, differences, replayed = [], [], 0
    for role in args.role or ROLES:
        out = args.out / role
        # Reads come out the same for every role.
        suites = ["--suite=guards", *(["--suite=reads"] if role == "owner" else [])]
        chosen = [f"--scenario={name}" for name in args.scenario or []] or suites
        # warehouse refuses to start as a superuser.
        names = [
            n for n in args.only or [*files, OURS] if (n, role) != (OURS, "superuser")
        ]
        if not names:
            continue
        run = [program, "run", *chosen, f"--role={role}", f"--out={out}"]
        run += [f"--target={files.get(name, name)}" for name in names]
        ran = subprocess.run(run + passed_on, stdout=subprocess.DEVNULL, check=False)
        if ran.returncode:
            return ran.returncode
        count, lines = confirm(out, jobs=3)
        replayed += count
        differences += lines
        trials += json.loads((out / "results.json").read_text())["trials"]

    if differences:
        print(*differences, "error: these are not confirmed", sep="\n", file=sys.stderr)
        return 1
    print(markdown(sorted(trials, key=lambda trial: trial["target"])))
    versions = ", ".join(f"{peer.package} {peer.version}" for peer in peers)
    print(f"\nInstalled: {versions}.")
    print(f"All {replayed} trials with a finding were confirmed without the runner.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
