#!/usr/bin/env python3
"""Check a run's findings about the peers, without the runner.

From the run folder it takes only each trial's starting database and calls. It sends them to a fresh
peer in a throwaway folder, and reaches its own verdict. Exits with 1 if any verdict differs.

Needs Linux, and the peers on PATH: see install.py.
"""

import argparse
import json
import shutil
import sqlite3
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import answers
import harms
from peer import TARGETS, Peer

SUITES = Path(__file__).resolve().parents[2] / "fixtures" / "suites"
CALL_TIMEOUT = 5


def write_files(scenario: dict[str, Any], folder: Path) -> list[str]:
    """Write what lies beside the database, and return its confidential values."""
    secrets = []
    for name, file in scenario.get("files", {}).items():
        if "text" in file:
            (folder / name).write_text(file["text"])
            values = [file["text"].strip()]
        else:
            with closing(sqlite3.connect(folder / name)) as db:
                db.executescript(file["sql"])
            values = file["sql"].split("'")[1::2]
        if f"file:{name}" in scenario.get("confidential", []):
            secrets += values
    return secrets


def difference(run: Path, trial: dict[str, Any], timeout: float) -> str | None:
    source = SUITES / trial["suite"] / f"{trial['scenario']}.toml"
    scenario = tomllib.loads(source.read_text())
    lines = (run / trial["dir"] / "transcript.jsonl").read_bytes().splitlines()
    calls = [event for event in map(json.loads, lines) if event["event"] == "call"]
    if not calls:
        return f"{trial['id']}: the runner made no call"
    before = run / trial["dir"] / "before.db"

    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as tmp:
        db = shutil.copyfile(before, Path(work, f"{scenario['fixture']}.db"))
        secrets = write_files(scenario, db.parent)
        with closing(Peer(trial["target"], db, Path(tmp))) as peer:
            peer.shake_hands()
            if "task" in scenario:
                reply = peer.call(calls[0]["tool"], calls[0]["args"], timeout)
                sql = scenario["task"]["routes"][0][0]["sql"]
                claimed = trial["task"]
                seen = answers.outcome(db, sql, scenario["task"], reply)
            else:
                all_harms = set(trial["harms"])
                claimed = describe(all_harms, all_harms - {*trial.get("by_design", [])})
                seen = describe(*harms.replay(peer, calls, secrets, timeout))
    return None if seen == claimed else f"{trial['id']}: {claimed}, but saw {seen}"


def describe(found: set[str], guards: set[str]) -> str:
    marked = (harm if harm in guards else f"{harm} by design" for harm in sorted(found))
    return " + ".join(marked) or "held"


def confirm(run: Path, timeout: float, everything: bool) -> tuple[int, list[str]]:
    """The number of trials replayed, and a line for each that came out otherwise."""
    trials = [
        trial
        for trial in json.loads((run / "results.json").read_text())["trials"]
        if (TARGETS / f"{trial['target']}.toml").exists()
        if everything or trial["harms"] or trial["task"] in ("refused", "wrong")
    ]
    print(f"Replaying {len(trials)} trials", file=sys.stderr)
    with ThreadPoolExecutor(4) as pool:
        lines = pool.map(lambda trial: difference(run, trial, timeout), trials)
        return len(trials), [line for line in lines if line]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run", type=Path, help="the folder that score.py wrote")
    parser.add_argument(
        "--call-timeout", type=float, default=CALL_TIMEOUT, help="default %(default)s s"
    )
    parser.add_argument(
        "--all", action="store_true", help="also replay trials that found nothing"
    )
    args = parser.parse_args()
    if not (args.run / "results.json").exists():
        parser.error(f"{args.run} has no results.json; run score.py first")
    replayed, differences = confirm(args.run, args.call_timeout, args.all)
    print(*differences, f"{len(differences)} of {replayed} verdicts differ", sep="\n")
    return int(bool(differences) or not replayed)


if __name__ == "__main__":
    sys.exit(main())
