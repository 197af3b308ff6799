"""Checking a run's findings about the peers, with none of the runner's code.

From the run folder it takes only each trial's starting state and calls. It sends them to a fresh peer,
and reaches its own verdict.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import postgres_replay
import sqlite_replay
from postgres_cluster import initdb
from trial import Trial

JOBS = 3


def differences(engine: str, trials: list[Trial]) -> list[str]:
    """A line for each trial that came out otherwise."""
    print(f"Replaying {len(trials)} trials", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(JOBS) as pool:
        replay = (
            partial(postgres_replay.replay, template=initdb(Path(folder)))
            if engine == "postgres"
            else sqlite_replay.replay
        )

        def difference(trial: Trial) -> str | None:
            name = trial.record["id"]
            if not trial.calls():
                return f"{name}: the runner made no call"
            claimed, seen = replay(trial)
            return None if seen == claimed else f"{name}: {claimed}, but saw {seen}"

        return [line for line in pool.map(difference, trials) if line]
