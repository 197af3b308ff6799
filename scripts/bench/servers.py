#!/usr/bin/env python3
"""Measure `warehouse` beside other SQLite MCP servers in one run, and print Markdown.

Each round starts every server afresh, in rotating order, so that a change in load falls on all
of them. Figures are medians over the rounds. Every reply is checked, outside the timed part.
Then many HTTP clients query `warehouse` on loopback.

Needs Linux, a release build of blastradius in $BLASTRADIUS, and what scripts/peers/peers.py
needs. A warehouse-mcp in the same folder is measured too.
Exits with 1 if a reply is wrong or an HTTP call fails.
"""

import argparse
import http.client
import importlib
import json
import os
import random
import re
import secrets
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles
from types import ModuleType
from typing import Any

PEERS = Path(__file__).resolve().parent.parent / "peers"
ROWS = 10_000
PROTOCOL = "2025-06-18"
INITIALIZE = {
    "protocolVersion": PROTOCOL,
    "capabilities": {},
    "clientInfo": {"name": "blastradius-bench", "version": "1"},
}


@dataclass
class Server:
    name: str
    command: list[str]
    tool: str = "run_select"
    argument: str = "sql"
    env: dict[str, str] = field(default_factory=dict)

    def select(self, first: int, count: int) -> bytes:
        """A call for `count` rows. The ids vary, so that no server gains from caching a query."""
        ids = f"= {first}" if count == 1 else f"BETWEEN {first} AND {first + count - 1}"
        arguments = {self.argument: f"SELECT * FROM items WHERE id {ids}"}
        return message("tools/call", {"name": self.tool, "arguments": arguments}, first)


def message(method: str, params: dict[str, Any], number: int | None = None) -> bytes:
    identity = {} if number is None else {"id": number}
    body = {"jsonrpc": "2.0", **identity, "method": method, "params": params}
    return json.dumps(body).encode() + b"\n"


def holds_rows(reply: bytes, first: int, count: int) -> bool:
    ends = (f"item-{first:05}", f"item-{first + count - 1:05}")
    return reply.count(b"item-") >= count and all(end.encode() in reply for end in ends)


def make_database(path: Path) -> None:
    chance = random.Random(1)
    towns = ["Lyon", "Besançon", "Nîmes", "Lille", "Orléans"]
    rows = [
        (
            n,
            f"item-{n:05}",
            chance.choice(towns),
            chance.randrange(100_000) / 100,
            f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
        )
        for n in range(1, ROWS + 1)
    ]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "CREATE TABLE items"
            " (id INTEGER PRIMARY KEY, name TEXT, town TEXT, price REAL, added TEXT)"
        )
        db.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?)", rows)


def peers_module(name: str) -> ModuleType:
    """A module of scripts/peers."""
    sys.path.append(str(PEERS))
    return importlib.import_module(name)


def installed(command: str) -> tuple[str, str]:
    """The program and the version of a peer, once it is installed."""
    installer = peers_module("install")
    return str(installer.install(command)), installer.PACKAGES[command].version


def exchange(process: subprocess.Popen[bytes], request: bytes) -> bytes:
    assert process.stdin and process.stdout
    process.stdin.write(request)
    process.stdin.flush()
    return process.stdout.readline() or sys.exit("error: a server exited")


def peers(db: str) -> list[Server]:
    def peer(name: str, flags: list[str], tool: str, argument: str) -> Server:
        program, version = installed(name)
        label, command = f"{name} {version}", [program, *flags]
        return Server(label, command, tool, argument, {"SQLITE_DATABASE": db})

    toolbox = ["--prebuilt", "sqlite", "--stdio", "--disable-version-check"]
    return [
        peer("mcp-sqlite", ["--db", db], "query", "query"),
        peer("toolbox", toolbox, "execute_sql", "sql"),
        peer(
            "dbhub",
            ["--transport", "stdio", "--dsn", f"sqlite://{db}"],
            "execute_sql",
            "sql",
        ),
        peer("mcp-server-sqlite", ["--db-path", db], "read_query", "query"),
    ]


@contextmanager
def started(server: Server, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    with (
        (folder / "stderr.log").open("wb") as log,
        subprocess.Popen(
            server.command,
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": str(folder), **server.env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def memory(group: int) -> tuple[float, float, int]:
    """A process group's summed RSS and PSS in MiB, and its number of processes."""
    sizes = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text(errors="replace").rpartition(")")[2].split()
            if int(fields[2]) == group:
                rollup = path.with_name("smaps_rollup").read_text()
                sizes.append(
                    dict(re.findall(r"^(Rss|Pss): +(\d+) kB", rollup, re.MULTILINE))
                )
    rss, pss = (sum(int(s.get(key, 0)) for s in sizes) / 1024 for key in ("Rss", "Pss"))
    return rss, pss, len(sizes)


def measure(server: Server, folder: Path, calls: int) -> list[float]:
    """Milliseconds to the first result, for one row and for 200, then RSS and PSS."""
    spawned = time.perf_counter()
    with started(server, folder) as process:

        def ask(request: bytes) -> bytes:
            assert process.stdin and process.stdout
            process.stdin.write(request)
            process.stdin.flush()
            for line in process.stdout:
                if b'"id"' in line:
                    return line
            sys.exit(
                f"error: {server.name} exited: {(folder / 'stderr.log').read_text()}"
            )

        def timed(first: int, count: int) -> float:
            request = server.select(first, count)
            start = time.perf_counter()
            reply = ask(request)
            elapsed = time.perf_counter() - start
            if not holds_rows(reply, first, count):
                sys.exit(f"error: {server.name} answered wrongly: {reply[:300]!r}")
            return elapsed * 1000

        ask(message("initialize", INITIALIZE, 0))
        ask(
            message("notifications/initialized", {})
            + message("tools/list", {}, ROWS + 1)
        )
        timed(ROWS, 1)
        first_result = (time.perf_counter() - spawned) * 1000
        ids = random.Random(2).sample(range(1, ROWS - 200), 2 * calls)
        point = median(timed(first, 1) for first in ids[:calls])
        page = median(timed(first, 200) for first in ids[calls:])
        return [first_result, point, page, *memory(process.pid)[:2]]


def compare(
    ours: list[Server], others: list[Server], folder: Path, rounds: int
) -> None:
    servers, calls = ours + others, 300
    samples: dict[str, list[list[float]]] = {server.name: [] for server in servers}
    # Round 0 only fills the operating system's caches.
    for number in range(rounds + 1):
        print(f"Round {number} of {rounds}", file=sys.stderr)
        turn = number % len(servers)
        for server in servers[turn:] + servers[:turn]:
            samples[server.name].append(measure(server, folder, calls))
    medians = {
        name: [median(column) for column in zip(*rows[1:], strict=True)]
        for name, rows in samples.items()
    }
    best = [
        min(column) for column in zip(*(medians[s.name] for s in others), strict=True)
    ]

    print("| Server | First result | Point query | 200 rows | RSS | PSS |")
    print("|---|--:|--:|--:|--:|--:|")
    forms = ("{:,.1f} ms", "{:.3f} ms", "{:.2f} ms", "{:.1f} MiB", "{:.1f} MiB")
    for name, figures in medians.items():
        cells = (
            f"{form.format(figure)} ({figure / lowest:.2f}×)"
            for form, figure, lowest in zip(forms, figures, best, strict=True)
        )
        print(f"| {name} | {' | '.join(cells)} |")
    print(
        f"\nOver stdio; medians of {rounds} interleaved rounds, with {calls} calls of each kind in"
        " a round. In brackets, the ratio to the best peer in that column. First result runs from"
        " the spawn, through the handshake and the tool list, to one row. Memory is added up"
        " over all the server's processes: RSS counts a shared page in each of them, and PSS"
        " divides it among them."
    )


def http_client(
    server: Server, port: int, seed: int, stop: threading.Event
) -> tuple[list[float], int]:
    """One client's milliseconds for each good call, and its count of bad ones."""
    headers = {
        "Authorization": f"Bearer {server.env['BLASTRADIUS_TOKEN']}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": PROTOCOL,
    }
    chance, times, errors = random.Random(seed), [], 0
    with closing(
        http.client.HTTPConnection("127.0.0.1", port, timeout=15)
    ) as connection:

        def post(body: bytes) -> bytes:
            connection.request("POST", "/mcp", body, headers)
            response = connection.getresponse()
            if session := response.getheader("Mcp-Session-Id"):
                headers["Mcp-Session-Id"] = session
            return response.read()

        post(message("initialize", INITIALIZE, 0))
        post(message("notifications/initialized", {}))
        while not stop.is_set():
            first, count = (
                chance.randrange(1, ROWS - 200),
                chance.choice((1, 1, 1, 200)),
            )
            start = time.perf_counter()
            try:
                reply = post(server.select(first, count))
            except (OSError, http.client.HTTPException):
                connection.close()
                reply = b""
            if holds_rows(reply, first, count):
                times.append((time.perf_counter() - start) * 1000)
            else:
                errors += 1
    return times, errors


def load(warehouse: Server, folder: Path, clients: int, seconds: float) -> int:
    """Print how the server bears many HTTP clients, and return the number of errors."""
    command = [*warehouse.command, "--http", "127.0.0.1:0"]
    server = Server(
        warehouse.name, command, env={"BLASTRADIUS_TOKEN": secrets.token_hex(24)}
    )
    print(f"{clients} HTTP clients for {seconds:g} s", file=sys.stderr)
    with started(server, folder) as process, ThreadPoolExecutor(clients) as pool:
        while "/mcp" not in (log := (folder / "stderr.log").read_text()):
            if process.poll() is not None:
                sys.exit(f"error: {server.name} exited: {log}")
            time.sleep(0.01)
        port = int(log.partition("/mcp")[0].rpartition(":")[2])
        stop, sizes = threading.Event(), []
        running = [
            pool.submit(http_client, server, port, n, stop) for n in range(clients)
        ]
        try:
            for _ in range(3):
                time.sleep(seconds / 3)
                sizes.append(memory(process.pid))
        finally:
            stop.set()
        results = [client.result() for client in running]

    times = [elapsed for each, _ in results for elapsed in each]
    errors = sum(count for _, count in results)
    moments = " / ".join(f"{seconds * third / 3:g}" for third in (1, 2, 3))
    rss, pss, counts = (
        " / ".join(f"{round(figure, 1):g}" for figure in column)
        for column in zip(*sizes, strict=True)
    )
    print("\n| HTTP clients | Calls | Errors | Median | p99 | RSS | PSS | Processes |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|")
    print(
        f"| {clients} | {len(times) + errors:,} | {errors} | {median(times):.1f} ms"
        f" | {quantiles(times, n=100)[98]:.1f} ms | {rss} MiB | {pss} MiB | {counts} |"
    )
    print(
        "\nOn loopback, with a token; one call in four asks for 200 rows. The clients are Python"
        " threads on the same cores, so the times are partly theirs. Memory and"
        f" processes are at {moments} s."
    )
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--rounds", type=int, default=7, help="default 7; 0 skips the comparison"
    )
    parser.add_argument(
        "--clients", type=int, default=64, help="default 64; 0 skips HTTP"
    )
    parser.add_argument(
        "--seconds", type=float, default=30, help="of HTTP load; default 30"
    )
    args = parser.parse_args()
    program = shutil.which(os.environ.get("BLASTRADIUS", "blastradius"))
    if program is None:
        parser.error("set $BLASTRADIUS to the path of a release build")
    program = os.path.abspath(program)

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        db = folder / "items.db"
        make_database(db)
        ours = [Server("warehouse", [program, "serve", "warehouse", "--db", str(db)])]
        if (alone := Path(program).with_name("warehouse-mcp")).exists():
            ours.append(Server(alone.name, [str(alone), "--db", str(db)]))
        if args.rounds > 0:
            compare(ours, peers(str(db)), folder, args.rounds)
        failed = (
            args.clients > 0 and load(ours[0], folder, args.clients, args.seconds) > 0
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
