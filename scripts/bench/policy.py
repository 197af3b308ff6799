#!/usr/bin/env python3
"""Measure `warehouse --policy` beside the same filter written by hand on the plain reader.

Tenants have tickets, and tickets have replies. Half of them are the caller's. The condition on
replies is derived from their foreign key, or written with IN, or written with EXISTS. By hand,
each query is timed with IN and with EXISTS, and the quicker counts. Figures are medians.
Then the processor time of a start is measured, on more and more tables.

Needs Linux, and a release build of blastradius or of warehouse-mcp in $BLASTRADIUS.
Exits with 1 if the replies differ.
"""

import argparse
import json
import os
import random
import resource
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median
from subprocess import Popen

from servers import INITIALIZE, Server, exchange, message, started

POLICY = """never_read = ["*.token"]
[may_read]
"*" = "*"
[rows]
tenants = "id = :tenant"
"""
IN = "ticket_id IN (SELECT id FROM tickets WHERE tenant_id = {})"
EXISTS = "EXISTS (SELECT 1 FROM tickets WHERE id = ticket_id AND tenant_id = {})"
POLICIES = {
    "Derived": POLICY,
    "IN": f'{POLICY}replies = "{IN.format(":tenant")}"',
    "EXISTS": f'{POLICY}replies = "{EXISTS.format(":tenant")}"',
}

TICKETS = "(SELECT * FROM tickets WHERE tenant_id = 1)"
BY_HAND = [f"(SELECT * FROM replies WHERE {form.format(1)})" for form in (IN, EXISTS)]

JOIN = "FROM {T} t JOIN {R} r ON r.ticket_id = t.id"
QUERIES = {
    "Lookup of a ticket": "SELECT id, status FROM {T} WHERE id = {n}",
    "Lookup of a reply": "SELECT id, minutes FROM {R} WHERE id = {n}",
    "Join, one ticket": f"SELECT t.status, r.minutes {JOIN} WHERE t.id = {{n}}",
    "Join, a page": f"SELECT t.id, r.minutes {JOIN} ORDER BY t.id LIMIT 200",
    "Join, counted": f"SELECT count(*) {JOIN} WHERE t.status = 'open'",
    "Join, grouped": f"SELECT t.status, sum(r.minutes) {JOIN} GROUP BY 1",
    "Sum of tickets": "SELECT sum(price) FROM {T}",
    "Sum of replies": "SELECT sum(minutes) FROM {R}",
    "Sum of an expression": "SELECT sum(price * 2) FROM {T}",
    "Grouped sum": "SELECT status, count(*), sum(price) FROM {T} GROUP BY status",
    "Count of tickets": "SELECT count(*) FROM {T}",
    "Count of replies": "SELECT count(*) FROM {R}",
}


def make_database(path: Path, rows: int) -> None:
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"""
            CREATE TABLE tenants (id INTEGER PRIMARY KEY, token TEXT);
            CREATE TABLE tickets (id INTEGER PRIMARY KEY,
                tenant_id INTEGER NOT NULL REFERENCES tenants,
                status TEXT, price REAL, token TEXT);
            CREATE TABLE replies (id INTEGER PRIMARY KEY,
                ticket_id INTEGER NOT NULL REFERENCES tickets, minutes INTEGER);
            INSERT INTO tenants VALUES (1, 'a'), (2, 'b');
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {rows})
            INSERT INTO tickets SELECT i, 1 + i % 2, iif(i % 100 < 2, 'open', 'closed'),
                i % 400 / 4.0, 'token ' || i FROM n;
            INSERT INTO replies SELECT id, id * 7919 % {rows} + 1, id % 60 FROM tickets;
            CREATE INDEX by_tenant ON tickets (tenant_id);
            CREATE INDEX by_ticket ON replies (ticket_id);
        """)


@contextmanager
def reader(program: list[str], db: Path, policy: str | None) -> Iterator[Popen[bytes]]:
    command = [*program, "--db", str(db), "--deadline", "600"]
    if policy is not None:
        db.with_suffix(".toml").write_text(policy)
        command += ["--policy", str(db.with_suffix(".toml")), "--caller", "tenant=1"]
    with started(Server("warehouse", command), db.parent) as process:
        exchange(process, message("initialize", INITIALIZE, 0))
        ready = message("notifications/initialized", {})
        exchange(process, ready + message("tools/list", {}, 2))
        yield process


def select(process: Popen[bytes], sql: str) -> tuple[float, str]:
    """The milliseconds that a query took, and its reply."""
    request = message(
        "tools/call", {"name": "run_select", "arguments": {"sql": sql}}, 1
    )
    start = time.perf_counter()
    reply = exchange(process, request)
    elapsed = (time.perf_counter() - start) * 1000
    result = json.loads(reply)["result"]
    text: str = result["content"][0]["text"]
    if result.get("isError"):
        sys.exit(f"error: {sql}: {text}")
    return elapsed, text


def compare(program: list[str], folder: Path, rows: int, rounds: int) -> None:
    db = folder / "tickets.db"
    make_database(db, rows)
    print(f"| {rows:,} rows | By hand, ms | {' | '.join(POLICIES)} |")
    print("|---|--:|" + "--:|" * len(POLICIES))
    with ExitStack() as stack:
        plain = stack.enter_context(reader(program, db, None))
        ways = [(plain, TICKETS, replies) for replies in BY_HAND]
        for policy in POLICIES.values():
            process = stack.enter_context(reader(program, db, policy))
            ways.append((process, "tickets", "replies"))
        for name, query in QUERIES.items():
            times: list[list[float]] = [[] for _ in ways]
            # The first call only fills caches.
            calls = 1 + rounds * (5 if "{n}" in query else 1)
            for key in random.Random(2).sample(range(1, rows + 1), calls):
                replies_seen = set()
                for samples, (process, tickets, replies) in zip(
                    times, ways, strict=True
                ):
                    sql = query.format(T=tickets, R=replies, n=key)
                    elapsed, reply = select(process, sql)
                    samples.append(elapsed)
                    replies_seen.add(reply)
                if len(replies_seen) > 1:
                    sys.exit(f"error: the replies to {query} differ: {replies_seen}")
            figures = [median(samples[1:]) for samples in times]
            hand = min(figures[: len(BY_HAND)])
            cells = (f"{figure / hand:.2f}×" for figure in figures[len(BY_HAND) :])
            print(f"| {name} | {hand:.3f} | {' | '.join(cells)} |", flush=True)
    print(
        f"\nOver stdio; medians of {rounds} calls, or five times as many for one key.\n"
    )


def processor_ms() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (used.ru_utime + used.ru_stime) * 1000


def start_up(program: list[str], folder: Path) -> None:
    print("| Tables | Processor time to the first result, ms | For each table |")
    print("|--:|--:|--:|")
    for count in (300, 1000, 3000):
        db = folder / f"tables-{count}.db"
        columns = (
            "id INTEGER PRIMARY KEY, owner INTEGER REFERENCES tenants, name, token"
        )
        tables = "".join(f"CREATE TABLE t{n} ({columns});" for n in range(count))
        with closing(sqlite3.connect(db)) as connection:
            tenants = "CREATE TABLE tenants (id INTEGER PRIMARY KEY)"
            connection.executescript(f"BEGIN; {tenants}; {tables} COMMIT")
        listed = "\n".join(f't{n} = ["id", "owner", "name"]' for n in range(count))
        before = processor_ms()
        with reader(program, db, POLICY.replace('"*" = "*"', listed)) as process:
            select(process, "SELECT * FROM t0")
            process.communicate()
        spent = processor_ms() - before
        print(f"| {count:,} | {spent:.0f} | {spent / count:.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=7, help="default 7")
    parser.add_argument(
        "--rows", type=int, default=1_000_000, help="in each table; default 1000000"
    )
    args = parser.parse_args()
    if args.rounds < 1 or args.rows < 1000:
        parser.error("give at least 1 round and 1000 rows")
    found = shutil.which(os.environ.get("BLASTRADIUS", "blastradius"))
    if found is None:
        parser.error("set $BLASTRADIUS to the path of a release build")
    program = [os.path.abspath(found)]
    if Path(found).name != "warehouse-mcp":
        program += ["serve", "warehouse"]

    with tempfile.TemporaryDirectory() as temporary:
        compare(program, Path(temporary), args.rows, args.rounds)
        start_up(program, Path(temporary))


if __name__ == "__main__":
    main()
