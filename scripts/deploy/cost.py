#!/usr/bin/env python3
"""Measure what callers cost `scoped` on SQLite, and print Markdown.

A write of one row under a policy is timed in turn with the same filter written by hand into the
tool of a server with no policy. Then a server with a budget is called by one caller, and by a
thousand. Needs Linux, and a release build of blastradius in $BLASTRADIUS.
"""

import argparse
import random
import re
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import harness

TENANTS = 20
CALLERS = 1000
OWN_TICKETS = "SELECT id FROM tickets WHERE tenant_id = :tenant"
EXISTS = f"EXISTS ({OWN_TICKETS} AND tickets.id = replies.ticket_id)"

# The policy's line for `replies`, and the filter by hand.
CONDITIONS = {
    "Derived from a foreign key": ("", EXISTS),
    "`EXISTS`": (f'replies = "{EXISTS}"', EXISTS),
    "`IN`": (
        f'replies = "ticket_id IN ({OWN_TICKETS})"',
        f"ticket_id IN ({OWN_TICKETS})",
    ),
}
POLICY = """\
may_read = { tickets = "*", replies = "*" }
may_write.edit = { tables = ["replies"] }
[rows]
tickets = "tenant_id = :tenant"
"""
TOOL = """\
[[tool]]
name = "edit"
description = "Edits a reply."
params.id = { type = "integer" }
sql = "UPDATE replies SET body = body || hex(:id) WHERE id = :id"""


def time_writes(folder: Path, rule: str, by_hand: str, rows: int) -> list[float]:
    """The median milliseconds by hand, and under the policy."""
    (folder / "policy.toml").write_text(POLICY + rule)
    (folder / "plain.toml").write_text(TOOL + '"')
    own_value = 'params.tenant = { type = "caller", value = "tenant" }'
    (folder / "hand.toml").write_text(f'{TOOL} AND {by_hand}"\n{own_value}')
    shared = ["scoped", "--db", "desk.db", "--no-auth", "--caller", "tenant=0"]
    setups = [["--config=hand.toml"], ["--config=plain.toml", "--policy=policy.toml"]]
    chance = random.Random(1)
    times: list[list[float]] = [[], []]
    with ExitStack() as stack:
        clients = []
        for flags in setups:
            server = stack.enter_context(harness.serving(folder, *shared, *flags))
            clients.append(stack.enter_context(closing(harness.Client(server))))
        for _ in range(200):
            for client, taken in zip(clients, times):
                row = chance.randrange(rows // TENANTS) * TENANTS
                start = time.perf_counter()
                succeeded, text = client.call("", "edit", id=row)
                taken.append((time.perf_counter() - start) * 1000)
                if not succeeded:
                    sys.exit(f"error: {text}")
    return [median(taken) for taken in times]


def memory(folder: Path, callers: int) -> float:
    """MiB that no file backs, after the same calls from this many callers."""
    harness.write_files(folder)
    lines = (f"user{n} token{n} tenant={n % TENANTS}\n" for n in range(callers))
    (folder / "tokens").write_text("".join(lines))
    flags = ["--db", "desk.db", "--config", "tools.toml", "--policy", "policy.toml"]
    flags += ["--named-tokens", "tokens", "--budget-rows", "100000"]
    with (
        harness.serving(folder, "scoped", *flags) as server,
        closing(harness.Client(server)) as client,
    ):
        for number in range(CALLERS):
            token, row = f"token{number % callers}", number % callers % TENANTS
            read = client.call(token, "ticket", id=row)
            written = client.call(token, "set_status", id=row, status="open")
            if not read[0] or not written[0]:
                sys.exit(f"error: {read[1]} {written[1]}")
        pid = server.process.pid
        children = Path(f"/proc/{pid}/task").glob("*/children")
        pids = [
            pid,
            *(child for file in children for child in file.read_text().split()),
        ]
        status = "".join(Path(f"/proc/{one}/status").read_text() for one in pids)
    return sum(int(size) for size in re.findall(r"RssAnon:\s+(\d+)", status)) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="default 1000000")
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        harness.sqlite_desk(folder / "desk.db", TENANTS, rows)
        print(f"| One row written of {rows:,} | By hand | Under the policy | Ratio |")
        print("|---|--:|--:|--:|")
        for title, (rule, by_hand) in CONDITIONS.items():
            hand, ours = time_writes(folder, rule, by_hand, rows)
            print(f"| {title} | {hand:.2f} ms | {ours:.2f} ms | {ours / hand:.2f}× |")
        one, many = memory(folder, 1), memory(folder, CALLERS)
        print(f"\nWith its workers, the server holds {one:.1f} MiB for one caller,")
        print(f"and {many:.1f} MiB for {CALLERS:,}.")


if __name__ == "__main__":
    main()
