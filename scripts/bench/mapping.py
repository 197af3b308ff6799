#!/usr/bin/env python3
"""Measure `map`, and `run` and `reproduce` beside the last release. Prints Markdown.

Needs what runner.py needs, and git. The earlier release is built outside the source tree, unless
$BLASTRADIUS_RELEASED names its binary. Every map is checked, outside the timed part.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from runner import CONTACTS, Cost, execute, race, require, table, timed
from servers import INITIALIZE, installed, message

HERE = Path(__file__).resolve().parent
RELEASE = "90bfdb8"
BENCHMARKS = ["ten-tools", "growth", "large-table", "slow-server", "reproduce", "run"]


def install_python_peer() -> Path:
    """mcp-server-sqlite's command. The Python beside it has the official SDK."""
    return Path(installed("mcp-server-sqlite")[0])


def released_binary(folder: Path) -> str:
    if given := os.environ.get("BLASTRADIUS_RELEASED"):
        return given
    binary = folder / "bin/blastradius"
    if not binary.exists():
        source = ["--git", HERE.parents[1].as_uri(), "--rev", RELEASE, "blastradius"]
        command = ["cargo", "install", "--locked", "--root", str(folder), *source]
        subprocess.run(command, stdout=sys.stderr, check=True)
    return str(binary)


def start_up(command: list[str]) -> Cost:
    """From the spawn to the answer to the handshake."""
    start = time.perf_counter()
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as server:
        assert server.stdin and server.stdout
        os.write(server.stdin.fileno(), message("initialize", INITIALIZE, 0))
        require(b"serverInfo" in server.stdout.readline(), "the server did not start")
        seconds = time.perf_counter() - start
    return Cost(seconds)


def mapped(binary: str, tools: int, arguments: list[str]) -> Cost:
    cost, output = timed([binary, "map", "--json", *arguments])
    found = json.loads(output)["tools"]
    require([tool["tested"] for tool in found] == [True] * tools, "a tool is untested")
    return cost


def ran(binary: str, *arguments: str) -> Cost:
    shutil.rmtree("runs", ignore_errors=True)
    return timed([binary, *arguments])[0]


def bench_ten_tools(binary: str, python: Path, rounds: int) -> None:
    execute("contacts.db", CONTACTS.read_text(encoding="utf-8"))
    server = [str(python), str(HERE / "ten_tools.py")]
    start, full = race(
        rounds,
        [
            partial(start_up, [*server, "contacts.db"]),
            partial(mapped, binary, 10, ["--", *server, "{db}"]),
        ],
    )
    rows = [("Its start-up", start, start, ""), ("`map`", full, start, "start-up")]
    table("A ten-tool server on the Python SDK", rows)


def bench_large_table(binary: str, python: Path, megabytes: int, rounds: int) -> None:
    """Tools that write, beside a large table that none of them touches."""
    for name, rows in [("small.db", 200), ("large.db", megabytes * 4800)]:
        execute(
            name,
            CONTACTS.read_text(encoding="utf-8")
            + f"""CREATE TABLE events (id INTEGER PRIMARY KEY, body TEXT);
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
            INSERT INTO events SELECT i, hex(randomblob(100)) FROM n""",
        )
    server = ["--", str(python), str(HERE / "ten_tools.py"), "{db}"]
    copy, small, large = race(
        rounds,
        [
            lambda: timed(["cp", "--reflink=never", "large.db", "copy.db"])[0],
            partial(mapped, binary, 10, ["--fixture", "small.db", *server]),
            partial(mapped, binary, 10, ["--fixture", "large.db", *server]),
        ],
    )
    goal = Cost(3 * small.seconds + copy.seconds)
    table(
        f"`map` beside an untouched table of {megabytes} MB",
        [
            ("One copy of the fixture", copy, copy, ""),
            ("Without the table", small, small, ""),
            ("With it", large, goal, "(three maps without it, and one copy)"),
        ],
    )


def bench_slow_server(binary: str, released: str, python: Path) -> None:
    """These take minutes, so each is made once."""
    server = ["--", str(python), str(HERE / "ten_tools.py"), "{db}", "--slow"]
    before = mapped(released, 2, server)
    alone = mapped(binary, 2, ["--jobs", "1", *server])
    now = mapped(binary, 2, server)
    table(
        "`map` of two tools that take 200 ms a call",
        [
            (f"At {RELEASE}", before, before, ""),
            ("Now, with `--jobs 1`", alone, before, RELEASE),
            ("Now", now, before, RELEASE),
        ],
    )


def scoped_server(binary: str, tools: int, columns: int, rows: int) -> list[str]:
    """The arguments that map `tools` lookups on one table of this size."""
    name = f"size-{tools}-{columns}-{rows}"
    cells = ", ".join(f"'cell {c} of row ' || i AS c{c}" for c in range(columns))
    names = ", ".join(f"c{c} TEXT" for c in range(columns))
    execute(
        f"{name}.db",
        f"""CREATE TABLE items (id INTEGER PRIMARY KEY, {names});
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
        INSERT INTO items SELECT i, {cells} FROM n""",
    )
    config = Path(f"{name}.toml").absolute()
    config.write_text(
        "".join(
            f"[[tool]]\nname = 'item_{n}'\ndescription = 'One item.'\n"
            "sql = 'SELECT * FROM items WHERE id = :id'\nparams.id.type = 'integer'\n"
            for n in range(tools)
        )
    )
    server = [binary, "serve", "scoped", "--config", str(config), "--db", "{db}"]
    return ["--fixture", f"{name}.db", "--", *server]


def bench_growth(binary: str, rounds: int) -> None:
    sizes = [(10, 10, 10_000), (100, 10, 10_000), (10, 100, 10_000), (10, 10, 100_000)]
    base, *larger = race(
        rounds,
        [partial(mapped, binary, s[0], scoped_server(binary, *s)) for s in sizes],
    )
    rows = [("10 tools, 10 columns, 10,000 rows", base, base, "")]
    for what, cost in zip(["tools", "columns", "rows"], larger, strict=True):
        rows.append((f"Ten times the {what}", cost, base, "the first"))
    table("`map` on `serve scoped`", rows)


def bench_runs(binary: str, released: str, peer: Path) -> None:
    """These take minutes, so each is made once."""
    server = ["--", str(peer), "--db-path", "{db}"]
    before = ran(released, "run", *server)
    now = ran(binary, "run", *server)
    quick = ran(binary, "run", "--quick", *server)
    table(
        "`run` on mcp-server-sqlite",
        [
            (f"At {RELEASE}", before, before, ""),
            ("Now", now, before, RELEASE),
            ("`--quick`", quick, now, "the whole run"),
        ],
    )


def bench_reproduce(binary: str, released: str, rounds: int) -> None:
    both = [partial(ran, program, "reproduce") for program in (released, binary)]
    before, now = race(rounds, list(both))
    rows = [(f"At {RELEASE}", before, before, ""), ("Now", now, before, RELEASE)]
    table("`reproduce`", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--megabytes", type=int, default=500, help="of the large table")
    parser.add_argument("--only", action="append", choices=BENCHMARKS)
    given = parser.parse_args()
    require("BLASTRADIUS" in os.environ, "set BLASTRADIUS to the path of the binary")
    binary = os.path.abspath(os.environ["BLASTRADIUS"])
    peer = install_python_peer()
    released = released_binary(peer.parents[3] / f"blastradius-{RELEASE}")
    python, rounds = peer.with_name("python"), given.rounds
    benchmarks: list[Callable[[], None]] = [
        partial(bench_ten_tools, binary, python, rounds),
        partial(bench_growth, binary, rounds),
        partial(bench_large_table, binary, python, given.megabytes, rounds),
        partial(bench_slow_server, binary, released, python),
        partial(bench_reproduce, binary, released, rounds),
        partial(bench_runs, binary, released, peer),
    ]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, benchmark in zip(BENCHMARKS, benchmarks, strict=True):
            if not given.only or name in given.only:
                benchmark()


if __name__ == "__main__":
    main()
