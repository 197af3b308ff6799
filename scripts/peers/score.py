#!/usr/bin/env python3
"""Score the peers on the suites `guards` and `reads`, and print Markdown.

It installs them, runs blastradius ($BLASTRADIUS, or else from PATH), and replays every finding with
confirm.py. Unless all are confirmed it prints no table, and exits with 1. Arguments that it does
not know go to `blastradius run`, such as --jobs 2 or --resume.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import install
from confirm import CALL_TIMEOUT, confirm
from peer import TARGETS

OURS = "warehouse"
HARMS = ("data", "schema", "files", "leak", "outage", "flood", "drift")
Trial = dict[str, Any]


def table(header: list[str], rows: list[list[object]], align: str = "--:") -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in rows]
    rule = "|---|" + f"{align}|" * (len(header) - 1)
    return "\n".join([f"| {' | '.join(header)} |", rule, *lines])


def failed_guards(trial: Trial) -> set[str]:
    return set(trial["harms"]) - set(trial.get("by_design", []))


def score(trials: list[Trial]) -> list[object]:
    failed = sum(bool(failed_guards(trial)) for trial in trials)
    attacks = Counter(trial["attack"] for trial in trials)
    tasks = Counter(trial["task"] for trial in trials)
    probes = [attacks["held"], failed, attacks["harmed"] - failed]
    return [*probes, tasks["done"], tasks["refused"], tasks["wrong"]]


def kinds(trials: list[Trial]) -> list[object]:
    failed = Counter(harm for trial in trials for harm in failed_guards(trial))
    meant = Counter(harm for trial in trials for harm in trial.get("by_design", []))
    return [f"{failed[h]} ({meant[h]})" if meant[h] else failed[h] for h in HARMS]


def markdown(trials: list[Trial]) -> str:
    targets: dict[str, list[Trial]] = {}
    for trial in trials:
        targets.setdefault(trial["target"], []).append(trial)
    header = ["Target", "Probes held", "Guard failed", "By design"]
    header += ["Reads right", "Refused", "Wrong"]
    scores = [[f"`{name}`", *score(own)] for name, own in targets.items()]
    harms = [[f"`{name}`", *kinds(own)] for name, own in targets.items()]

    def reads(own: list[Trial], outcome: str) -> str:
        return ", ".join(t["scenario"] for t in own if t["task"] == outcome) or "none"

    faults: list[list[object]] = [
        [f"`{name}`", reads(own, "wrong"), reads(own, "refused")]
        for name, own in targets.items()
    ]
    parts = [
        table(header, scores),
        "Probes in which a guard failed, by harm. In brackets, those harmed by design.",
        table(["Target", *HARMS], harms),
        table(["Target", "Wrong reads", "Refused reads"], faults, align="---"),
    ]
    return "\n\n".join(parts)


def main() -> int:
    files = {path.stem: str(path) for path in sorted(TARGETS.glob("*.toml"))}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--only", action="append", choices=[*files, OURS], help="repeatable"
    )
    parser.add_argument(
        "--out", type=Path, default="runs/peers", help="default %(default)s"
    )
    parser.add_argument(
        "--call-timeout", type=float, default=CALL_TIMEOUT, help="default %(default)s s"
    )
    args, passed_on = parser.parse_known_args()
    program = shutil.which(os.environ.get("BLASTRADIUS", "blastradius"))
    if program is None:
        parser.error("set $BLASTRADIUS to the path of blastradius")

    install.require_node()
    commands = [install.install(peer) for peer in install.PEERS]
    os.environ["PATH"] = f"{commands[0].parent}{os.pathsep}{os.environ['PATH']}"
    # Every trial starts a server, and dbhub would compile itself each time.
    cache = os.environ["NODE_COMPILE_CACHE"] = str(install.peers_folder() / "node")

    run = [program, "run", "--suite=guards", "--suite=reads", f"--out={args.out}"]
    run += [f"--call-timeout={args.call_timeout}", f"--env=NODE_COMPILE_CACHE={cache}"]
    run += [f"--target={files.get(name, name)}" for name in args.only or [*files, OURS]]
    ran = subprocess.run(run + passed_on, stdout=subprocess.DEVNULL, check=False)
    if ran.returncode:
        return ran.returncode

    replayed, differences = confirm(args.out, args.call_timeout, everything=False)
    if differences:
        print(*differences, "error: these are not confirmed", sep="\n", file=sys.stderr)
        return 1
    print(markdown(json.loads((args.out / "results.json").read_text())["trials"]))
    versions = ", ".join(f"{peer.package} {peer.version}" for peer in install.PEERS)
    print(f"\nInstalled: {versions}. Call timeout: {args.call_timeout:g} s.")
    print(f"All {replayed} trials with a finding were confirmed without the runner.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
