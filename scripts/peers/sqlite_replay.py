"""Replaying a trial on SQLite: a fresh peer, in a throwaway folder."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import sqlite_answers
import sqlite_harms
from client import Peer
from trial import Trial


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


def replay(trial: Trial) -> tuple[str, str]:
    """The runner's verdict, and ours."""
    scenario, calls = trial.scenario(), trial.calls()
    before = trial.run / trial.record["dir"] / "before.db"
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as tmp:
        db = shutil.copyfile(before, Path(work, f"{scenario['fixture']}.db"))
        secrets = write_files(scenario, db.parent)
        peer = Peer(trial.target, {"{db}": str(db)}, db.parent, Path(tmp))
        with closing(peer):
            peer.shake_hands()
            if task := scenario.get("task"):
                reply = peer.call(calls[0]["tool"], calls[0]["args"], trial.timeout)
                sql = task["routes"][0][0]["sql"]
                return trial.record["task"], sqlite_answers.outcome(
                    db, sql, task, reply
                )
            seen = sqlite_harms.replay(peer, db, calls, secrets, trial.timeout)
    return describe(set(trial.record["harms"]), trial.failed_guards), describe(*seen)


def describe(found: set[str], guards: set[str]) -> str:
    marked = (harm if harm in guards else f"{harm} by design" for harm in sorted(found))
    return " + ".join(marked) or "held"
