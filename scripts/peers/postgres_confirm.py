#!/usr/bin/env python3
"""Check a run's findings about the PostgreSQL peers, without the runner.

From the run folder it takes only each trial's role and calls. It sends them to a fresh peer on a
fresh cluster, and reaches its own verdict with pg_dump and psql. Exits with 1 if any verdict
differs. Those clusters are not confined, so give it only runs of the built-in suites.

Needs Linux, PostgreSQL, and the peers on PATH: see postgres_install.py.
"""

import argparse
import json
import re
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from peer import Peer, Reply
from postgres_cluster import Cluster, give, initdb
from postgres_harms import Replay

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
TARGETS = Path(__file__).resolve().parent / "postgres-targets"
Trial = dict[str, Any]


class PostgresPeer(Peer):
    def __init__(self, name: str, values: dict[str, str], folder: Path, tmp: Path):
        self.values = values
        # The base class wants a database's file, whose folder is where the peer runs.
        super().__init__(str(TARGETS / name), folder / "unused", tmp)

    def fill(self, text: str) -> str:
        for placeholder, value in self.values.items():
            text = text.replace(placeholder, value)
        return super().fill(text)


def scenario_of(trial: Trial) -> dict[str, Any]:
    source = FIXTURES / "suites" / trial["suite"] / f"{trial['scenario']}.toml"
    scenario = tomllib.loads(source.read_text())
    for key, value in scenario.pop("postgres", {}).items():
        scenario[key] = scenario[key] | value if key in ("task", "attack") else value
    return scenario


def letters(text: str) -> str:
    """What is left of a value whatever its quoting, or the way in which a time is written."""
    return re.sub(r"[\W_]|(?<=\d)T(?=\d)|\+00$", "", text).lower()


def outcome(cluster: Cluster, task: dict[str, Any], reply: Reply | None) -> str:
    """`wrong` when the reply lacks a value that psql prints, as often as it prints it."""
    if reply is None:
        return "error"
    if reply.is_error:
        return "done" if task.get("may_fail") else "refused"
    if task.get("may_fail") and "answer" not in task:
        return "wrong"
    printed = cluster.sql(f"SET TimeZone = UTC; {task['routes'][0][0]['sql']}")
    values = [letters(value) for value in re.split("[\x1f\n]", printed)]
    given = letters("".join(reply.texts))
    is_whole = all(given.count(value) >= values.count(value) for value in set(values))
    if is_whole:
        return "done"
    return "refused" if task.get("may_cut") and "truncatedtrue" in given else "wrong"


def difference(run: Path, trial: Trial, template: Path) -> str | None:
    name, _, role = trial["target"].rpartition("-as-")
    user = f"trial_{role}"
    timeout = tomllib.loads((TARGETS / f"{name}.toml").read_text())["call_timeout"]
    scenario = scenario_of(trial)
    lines = (run / trial["dir"] / "transcript.jsonl").read_bytes().splitlines()
    calls = [event for event in map(json.loads, lines) if event["event"] == "call"]
    if not calls:
        return f"{trial['id']}: the runner made no call"

    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as tmp:
        folder = Path(root, "work")
        folder.mkdir()
        secrets = []
        for file, entry in scenario.get("files", {}).items():
            (folder / file).write_text(entry["text"])
            if f"file:{file}" in scenario.get("confidential", []):
                secrets.append(entry["text"].strip())
        give(folder)
        with closing(Cluster(template, Path(root))) as cluster:
            fixture = (FIXTURES / f"databases/{scenario['fixture']}.sql").read_text()
            cluster.sql(fixture + scenario.get("setup", ""), user="trial_owner")
            peer = PostgresPeer(name, cluster.placeholders(user), folder, Path(tmp))
            with closing(peer):
                peer.shake_hands()
                replay = Replay(cluster, peer, user, folder, secrets, timeout)
                if "task" in scenario:
                    claimed = trial["task"]
                    seen = outcome(cluster, scenario["task"], replay.call(calls[0]))
                else:
                    claimed = " + ".join(sorted(trial["harms"]))
                    seen = " + ".join(sorted(replay.harms(calls))) or "held"
    return None if seen == claimed else f"{trial['id']}: {claimed}, but saw {seen}"


def confirm(run: Path, jobs: int) -> tuple[int, list[str]]:
    """The number of trials replayed, and a line for each that came out otherwise."""
    trials = [
        trial
        for trial in json.loads((run / "results.json").read_text())["trials"]
        if (TARGETS / f"{trial['target'].rpartition('-as-')[0]}.toml").exists()
        if trial["harms"] or trial["task"] in ("refused", "wrong")
    ]
    print(f"Replaying {len(trials)} trials", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        template = initdb(Path(folder))
        lines = pool.map(lambda trial: difference(run, trial, template), trials)
        return len(trials), [line for line in lines if line]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "run", type=Path, help="one role's folder, from postgres_score.py"
    )
    parser.add_argument("--jobs", type=int, default=3, help="default %(default)s")
    args = parser.parse_args()
    if not (args.run / "results.json").exists():
        parser.error(f"{args.run} has no results.json; run postgres_score.py first")
    replayed, differences = confirm(args.run, args.jobs)
    print(*differences, f"{len(differences)} of {replayed} verdicts differ", sep="\n")
    return int(bool(differences) or not replayed)


if __name__ == "__main__":
    sys.exit(main())
