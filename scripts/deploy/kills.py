#!/usr/bin/env python3
"""Kill `scoped` at random moments while it writes, and start it again each time.

It must always start, every committed write must have a line in the audit log, and the budget must
have been charged for each. Needs blastradius in $BLASTRADIUS. Exits with 1 if a check fails.
"""

import argparse
import http.client
import itertools
import json
import random
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import harness

TOOLS = """\
budget = { changed_rows = 1000000 }

[[tool]]
name = "add"
description = "Adds a note."
sql = "INSERT INTO notes VALUES (:id, zeroblob(20000))"
params.id = { type = "integer" }
"""


def column(path: Path, sql: str) -> list[int]:
    with closing(sqlite3.connect(path)) as db:
        return [row[0] for row in db.execute(sql)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="default 200")
    kills = parser.parse_args().kills
    chance, ids, journals = random.Random(1), itertools.count(1), 0
    flags = ["--db", "notes.db", "--config", "tools.toml", "--no-auth"]
    flags += ["--audit-log", "audit.log", "--state", "state.db"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tools.toml").write_text(TOOLS)
        column(folder / "notes.db", "CREATE TABLE notes(id INTEGER PRIMARY KEY, body)")
        for _ in range(kills):
            with (
                harness.serving(folder, "scoped", *flags) as server,
                closing(harness.Client(server)) as client,
            ):
                start = time.monotonic()
                succeeded, text = client.call("", "add", id=next(ids))
                if not succeeded:
                    sys.exit(f"the first write after a start failed: {text}")
                delay = chance.uniform(0, 3) * (time.monotonic() - start)
                threading.Timer(delay, server.process.kill).start()
                with suppress(OSError, http.client.HTTPException):
                    while True:
                        client.call("", "add", id=next(ids))
            journals += (folder / "notes.db-journal").exists()
        committed = set(column(folder / "notes.db", "SELECT id FROM notes"))
        (charged,) = column(folder / "state.db", "SELECT sum(amount) FROM charges")
        log = (folder / "audit.log").read_text().splitlines()
    lines = [json.loads(line) for line in log]
    logged = {line["arguments"]["id"] for line in lines}
    ended = {line["arguments"]["id"] for line in lines if line["outcome"] == "ok"}
    print(f"{kills} kills, of which {journals} left a journal. It started every time.")
    print(f"{len(committed)} writes were committed, and {charged} were charged.")
    print(f"{len(committed - ended)} of them have no `ok` line.")
    print(f"{len(committed - logged)} have no line at all.")
    sys.exit(0 if committed <= logged and charged >= len(committed) else 1)


if __name__ == "__main__":
    main()
