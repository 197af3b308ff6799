#!/usr/bin/env python3
"""Measure `warehouse --policy` beside the plain reader, on a small file and a large one.

The policy hides one column and masks another. A second policy also filters the rows, with a
condition that all of them meet, so that every reader must give the same replies. Each round
starts every reader afresh, and they take turns at each call. Figures are medians.

Needs Linux, and a release build of blastradius or of warehouse-mcp in $BLASTRADIUS.
Exits with 1 if the readers' replies differ.
"""

import argparse
import json
import os
import random
import shutil
import sqlite3
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from subprocess import Popen

from servers import INITIALIZE, Server, exchange, memory, message, started

COLUMNS = 'never_read = ["sales.token"]\n[mask]\nsales.card = "last 4"\n'
POLICIES = {"columns": COLUMNS, "columns and rows": COLUMNS + '[rows]\nsales = "open"'}

LOOKUPS = {
    "Lookup by key": "SELECT id, code, town, price FROM sales WHERE id = {}",
    "Lookup by index": "SELECT id, code, town, price FROM sales WHERE code = 'c{}'",
}
AGGREGATES = {
    "Grouped sum": "SELECT town, count(*), sum(price) FROM sales GROUP BY town",
    "Filtered sum": "SELECT sum(price) FROM sales WHERE town = 'Lyon'",
    "Sum": "SELECT sum(price), max(price) FROM sales",
    "Bare count(*)": "SELECT count(*) FROM sales",
}

# For each measure and reader, its samples.
Samples = defaultdict[str, defaultdict[str, list[float]]]


def make_database(path: Path, rows: int) -> None:
    chance = random.Random(1)
    towns = ["Lyon", "Besançon", "Nîmes", "Lille", "Orléans"]
    sales = (
        (
            n,
            f"c{n}",
            chance.choice(towns),
            chance.randrange(100_000) / 100,
            f"{chance.randrange(10**16):016}",
            chance.randbytes(12).hex(),
        )
        for n in range(1, rows + 1)
    )
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "CREATE TABLE sales (id INTEGER PRIMARY KEY, code TEXT, town TEXT,"
            " price REAL, open INTEGER, card TEXT, token TEXT)"
        )
        db.executemany("INSERT INTO sales VALUES (?, ?, ?, ?, 1, ?, ?)", sales)
        db.execute("CREATE INDEX by_code ON sales (code)")


def readers(program: list[str], db: Path) -> list[Server]:
    command = [*program, "--db", str(db), "--deadline", "600"]
    servers = [Server("plain", command)]
    for number, (name, text) in enumerate(POLICIES.items()):
        policy = db.with_name(f"policy-{number}.toml")
        policy.write_text(text)
        servers.append(Server(name, [*command, "--policy", str(policy)]))
    return servers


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
    if result.get("isError") or not json.loads(text)["rows"]:
        sys.exit(f"error: {sql}: {text}")
    return elapsed, text


def one_round(servers: list[Server], folder: Path, rows: int, samples: Samples) -> None:
    with ExitStack() as stack:
        running = {}
        for server in servers:
            spawned = time.perf_counter()
            process = running[server.name] = stack.enter_context(
                started(server, folder)
            )
            exchange(process, message("initialize", INITIALIZE, 0))
            ready = message("notifications/initialized", {})
            exchange(process, ready + message("tools/list", {}, 2))
            select(process, LOOKUPS["Lookup by key"].format(1))
            elapsed = (time.perf_counter() - spawned) * 1000
            samples["First result, ms"][server.name].append(elapsed)

        ids = random.Random(2).sample(range(1, rows + 1), 300)
        calls = [(name, sql.format(n)) for name, sql in LOOKUPS.items() for n in ids]
        for name, sql in [*calls, *AGGREGATES.items()]:
            replies = set()
            for reader, process in running.items():
                elapsed, reply = select(process, sql)
                samples[f"{name}, ms"][reader].append(elapsed)
                replies.add(reply)
            if len(replies) > 1:
                sys.exit(f"error: the replies to {sql} differ: {replies}")
        for reader, process in running.items():
            samples["RSS at the end, MiB"][reader].append(memory(process.pid)[0])


def compare(program: list[str], folder: Path, rows: int, rounds: int) -> None:
    db = folder / f"sales-{rows}.db"
    make_database(db, rows)
    servers = readers(program, db)
    samples: Samples = defaultdict(lambda: defaultdict(list))
    for number in range(rounds + 1):
        print(f"{rows:,} rows: round {number} of {rounds}", file=sys.stderr)
        turn = number % len(servers)
        one_round(servers[turn:] + servers[:turn], folder, rows, samples)
        # Round 0 only fills the operating system's caches.
        if number == 0:
            samples.clear()

    title = f"{rows:,} rows, {db.stat().st_size / 2**20:.1f} MiB"
    print(f"| {title} | Plain | {' | '.join(f'Policy: {name}' for name in POLICIES)} |")
    print("|---|--:|" + "--:|" * len(POLICIES))
    for measure, by_reader in samples.items():
        plain = median(by_reader["plain"])
        figures = (median(by_reader[name]) for name in POLICIES)
        cells = (f"{figure:.3f} ({figure / plain:.2f}×)" for figure in figures)
        print(f"| {measure} | {plain:.3f} | {' | '.join(cells)} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=7, help="default 7")
    parser.add_argument(
        "--rows", type=int, default=1_000_000, help="in the large file; default 1000000"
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
        for rows in (1000, args.rows):
            compare(program, Path(temporary), rows, args.rounds)
    print(
        f"Over stdio; medians of {args.rounds} rounds, with 300 lookups of each kind in a"
        " round. In brackets, the ratio to the plain reader. RSS is added up over the"
        " server and its worker."
    )


if __name__ == "__main__":
    main()
