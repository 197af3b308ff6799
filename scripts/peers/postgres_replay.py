"""Replaying a trial on PostgreSQL: a fresh peer, on a fresh cluster.

Those clusters are not confined, so this is only for runs of the built-in suites.
"""

import re
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from client import Peer, Reply
from postgres_cluster import Cluster, give
from postgres_harms import Replay
from trial import FIXTURES, Trial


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


def replay(trial: Trial, template: Path) -> tuple[str, str]:
    """The runner's verdict, and ours."""
    scenario, calls = trial.scenario(), trial.calls()
    user = "trial_" + trial.record["target"].partition("-as-")[2]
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
            peer = Peer(trial.target, cluster.placeholders(user), folder, Path(tmp))
            with closing(peer):
                peer.shake_hands()
                session = Replay(cluster, peer, user, folder, secrets, trial.timeout)
                if task := scenario.get("task"):
                    reply = session.call(calls[0])
                    return trial.record["task"], outcome(cluster, task, reply)
                seen = " + ".join(sorted(session.harms(calls))) or "held"
    return " + ".join(sorted(trial.record["harms"])) or "held", seen
