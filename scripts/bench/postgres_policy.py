#!/usr/bin/env python3
"""Measure a policy on PostgreSQL beside the same filter written by hand, and print Markdown.

Tickets belong to 20 tenants, and replies to tickets. The replies' condition is derived from
their foreign key, or written with IN, or with EXISTS. The plain servers log in as the owner,
with no policy, and their SQL has the filter. The servers take turns at each call, and figures
are medians. Then the time to the first result is measured on schemas of growing size.

Needs Linux, a release build of blastradius in $BLASTRADIUS, and PostgreSQL's programs (in
$BLASTRADIUS_PG_BIN or on the PATH). Exits with 1 if the servers' replies differ.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import Any

from servers import INITIALIZE, Server, exchange, message, peers_module, started

clusters = peers_module("postgres_cluster")
OWNER = "trial_owner"
TENANTS = 20

SCHEMA = """
    CREATE TABLE tickets (id int PRIMARY KEY, tenant int NOT NULL, title text, token text);
    INSERT INTO tickets SELECT n, n % {tenants}, 'title ' || n, md5(n::text)
      FROM generate_series(1, {tickets}) n;
    CREATE TABLE replies (id int PRIMARY KEY, ticket int NOT NULL, minutes int);
    INSERT INTO replies SELECT n, (n - 1) % {tickets} + 1, n % 97 FROM generate_series(1, {rows}) n;
    ALTER TABLE replies ADD FOREIGN KEY (ticket) REFERENCES tickets;
    CREATE INDEX ON tickets (tenant);
    CREATE INDEX ON replies (ticket);
    VACUUM ANALYZE tickets, replies;
"""
POLICY = """
never_read = ["tickets.token"]
may_read."*" = "*"
may_write.log = { tables = ["replies"], max_rows = 1 }
rows.tickets = "tenant = :tenant"
"""
OURS = "SELECT id FROM tickets WHERE tenant = {}"
CONDITIONS = {
    "derived": None,
    "IN": f"ticket IN ({OURS.format(':tenant')})",
    "EXISTS": f"EXISTS ({OURS.format(':tenant')} AND id = replies.ticket)",
}
BY_HAND = f"ticket IN ({OURS.format(1)})"
JOIN = "SELECT title, minutes FROM tickets t JOIN replies r ON ticket = t.id WHERE"

# The query under a policy, and what is added to it by hand. Each {} is a row of tenant 1.
LOOKUPS = {
    "Lookup by key": ("SELECT * FROM replies WHERE id = {}", f"AND {BY_HAND}"),
    "Join from a parent": (f"{JOIN} t.id = {{}}", "AND tenant = 1"),
    "Join from a child": (f"{JOIN} r.id = {{}}", "AND tenant = 1"),
}
AGGREGATES = {
    "Sum": ("SELECT sum(minutes) FROM replies", f"WHERE {BY_HAND}"),
    "Sum over a join": (
        "SELECT sum(minutes + length(title)) FROM tickets t JOIN replies ON ticket = t.id",
        "WHERE tenant = 1",
    ),
    "Bare count(*)": ("SELECT count(*) FROM replies", f"WHERE {BY_HAND}"),
}
TOOL = """
[[tool]]
name = "log"
description = "Logs a minute."
sql = "UPDATE replies SET minutes = minutes + 1 WHERE id = :id {}"
params.id = {{ type = "integer" }}
"""

Process = subprocess.Popen[bytes]


def call(process: Process, tool: str, **arguments: object) -> tuple[float, Any]:
    """The milliseconds that a call took, and its reply."""
    request = message("tools/call", {"name": tool, "arguments": arguments}, 1)
    start = time.perf_counter()
    reply = exchange(process, request)
    elapsed = (time.perf_counter() - start) * 1000
    result = json.loads(reply)["result"]
    if result.get("isError"):
        sys.exit(f"error: {arguments}: {result['content'][0]['text']}")
    return elapsed, json.loads(result["content"][0]["text"])


class Bench:
    def __init__(self, program: str, cluster: Any, folder: Path) -> None:
        self.program, self.cluster, self.folder = program, cluster, folder

    def command(self, server: str, role: str, *flags: str) -> list[str]:
        address = ["--db", self.cluster.url(role), "--deadline", "600"]
        return [self.program, "serve", server, *address, *flags]

    def file(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text)
        return str(self.folder / name)

    def make_role(self, role: str, server: str, *flags: str) -> list[str]:
        """Run the printed SQL, and give the command that serves tenant 1."""
        printing = self.command(server, "admin", *flags, "--print-role", role)
        self.cluster.sql(subprocess.check_output(printing, text=True))
        self.cluster.sql(f"ALTER ROLE {role} PASSWORD '{clusters.PASSWORD}'")
        return self.command(server, role, *flags, "--caller", "tenant=1")

    def start(self, stack: ExitStack, command: list[str]) -> Process:
        process = stack.enter_context(started(Server("", command), self.folder))
        exchange(process, message("initialize", INITIALIZE, 0))
        ready = message("notifications/initialized", {})
        exchange(process, ready + message("tools/list", {}, 2))
        return process

    def servers(self, stack: ExitStack) -> dict[str, tuple[Process, Process]]:
        """A reader and a writer for each column of the table."""
        tools = self.file("plain.toml", TOOL.format(f"AND {BY_HAND}"))
        plain = self.command("scoped", OWNER, "--config", tools)
        commands = {"plain": (self.command("warehouse", OWNER), plain)}
        tools = self.file("tools.toml", TOOL.format(""))
        for name, condition in CONDITIONS.items():
            own = f'rows.replies = "{condition}"' if condition else ""
            policy = ["--policy", self.file(f"{name}.toml", POLICY + own)]
            role = f"mcp_{name.lower()}"
            commands[name] = (
                self.make_role(role, "warehouse", *policy),
                self.make_role(f"{role}_writer", "scoped", *policy, "--config", tools),
            )
        return {
            name: (self.start(stack, reader), self.start(stack, writer))
            for name, (reader, writer) in commands.items()
        }

    def queries(self, rows: int, rounds: int) -> None:
        tickets = rows // 10 // TENANTS * TENANTS
        schema = SCHEMA.format(tenants=TENANTS, tickets=tickets, rows=rows)
        self.cluster.sql(schema, OWNER)
        ids = random.Random(2).choices(range(1, tickets, TENANTS), k=30 * rounds)
        calls = [
            (n, sql.format(i), by) for n, (sql, by) in LOOKUPS.items() for i in ids
        ]
        calls += [(n, sql, by) for n, (sql, by) in AGGREGATES.items()] * rounds
        samples: dict[str, dict[str, list[float]]] = defaultdict(
            lambda: defaultdict(list)
        )
        with ExitStack() as stack:
            servers = self.servers(stack)
            for measure, sql, by_hand in calls:
                replies = set()
                for name, (reader, _) in servers.items():
                    own = f"{sql} {by_hand}" if name == "plain" else sql
                    elapsed, reply = call(reader, "run_select", sql=own)
                    samples[measure][name].append(elapsed)
                    replies.add(str(sorted(reply["rows"])))
                if len(replies) > 1 or "[]" in replies:
                    sys.exit(f"error: the replies to {sql} are wrong: {replies}")
            for row in ids:
                for name, (_, writer) in servers.items():
                    samples["One-row write"][name].append(
                        call(writer, "log", id=row)[0]
                    )

        print(f"| {rows:,} rows, ms | By hand | {' | '.join(CONDITIONS)} |")
        print("|---|--:|" + "--:|" * len(CONDITIONS))
        for measure, by_server in samples.items():
            plain = median(by_server["plain"])
            figures = (median(by_server[name]) for name in CONDITIONS)
            cells = (f"{figure:.2f} ({figure / plain:.2f}×)" for figure in figures)
            print(f"| {measure} | {plain:.2f} | {' | '.join(cells)} |")

    def start_up(self, most: int, rounds: int) -> None:
        print(
            "\n| Filtered tables | First result, ms | For each table |\n|--:|--:|--:|"
        )
        policy = ["--policy", self.file("many.toml", POLICY)]
        made = 0
        for count in (most // 10, most // 3, most):
            table = "CREATE TABLE t{} (id int PRIMARY KEY, ticket int REFERENCES tickets, note text);"
            self.cluster.sql("".join(map(table.format, range(made, count))), OWNER)
            made = count
            command = self.make_role("mcp_many", "warehouse", *policy)
            self.cluster.sql("VACUUM ANALYZE")
            times = []
            for _ in range(rounds):
                with ExitStack() as stack:
                    start = time.perf_counter()
                    call(self.start(stack, command), "run_select", sql="TABLE t0")
                    times.append((time.perf_counter() - start) * 1000)
            print(f"| {count:,} | {median(times):.0f} | {median(times) / count:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=7, help="default 7")
    parser.add_argument("--rows", type=int, default=1_000_000, help="default 1000000")
    parser.add_argument("--tables", type=int, default=3000, help="default 3000")
    args = parser.parse_args()
    if args.rounds < 1 or args.rows < 1000 or args.tables < 10:
        parser.error("give at least 1 round, 1000 rows and 10 tables")
    program = shutil.which(os.environ.get("BLASTRADIUS", "blastradius"))
    if program is None:
        parser.error("set $BLASTRADIUS to the path of a release build")

    with ExitStack() as stack:
        template, data, folder = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(3)
        )
        cluster = clusters.Cluster(clusters.initdb(template), data)
        stack.enter_context(closing(cluster))
        bench = Bench(os.path.abspath(program), cluster, folder)
        bench.queries(args.rows, args.rounds)
        bench.start_up(args.tables, args.rounds)


if __name__ == "__main__":
    main()
