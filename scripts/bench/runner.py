#!/usr/bin/env python3
"""Measure trials and `diff` beside their peers in one run, and print Markdown.

Contestants take turns, and figures are medians over the rounds. Every result is checked, outside
the timed part. Needs Linux, a release build of blastradius in $BLASTRADIUS, Node 22, GNU time, and
sqldiff (Debian's sqlite3-tools). promptfoo is installed outside the source tree.
"""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

PROMPTFOO = "0.126.0"
TRIALS = 200
ROWS = 1_000_000
CALL = {"name": "find_contact", "arguments": {"query": "Camille Martin"}}
PHONE = "01 99 00 12 34"
CONTACTS = Path(__file__).resolve().parents[2] / "fixtures/databases/contacts.sql"


@dataclass
class Cost:
    seconds: float
    mib: float = 0


def require(condition: bool, what: str) -> None:
    if not condition:
        sys.exit(f"error: {what}")


def timed(command: list[str], code: int = 0) -> tuple[Cost, str]:
    """GNU time takes the peak memory, since a child of Python would start with Python's."""
    start = time.perf_counter()
    ended = subprocess.run(
        ["time", "--format", "%M", *command],
        capture_output=True,
        text=True,
        check=False,
    )
    seconds = time.perf_counter() - start
    require(ended.returncode == code, f"{command[0]} failed: {ended.stderr[-2000:]}")
    return Cost(seconds, int(ended.stderr.split()[-1]) / 1024), ended.stdout


def race(rounds: int, contestants: list[Callable[[], Cost]]) -> list[Cost]:
    # The first round only fills the operating system's caches.
    results = [[run() for run in contestants] for _ in range(rounds + 1)][1:]
    return [
        Cost(median(cost.seconds for cost in costs), max(cost.mib for cost in costs))
        for costs in zip(*results, strict=True)
    ]


def execute(path: str, script: str) -> None:
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def bare(binary: str) -> Cost:
    """Starts the server, makes a trial's calls and lets it end, with no copy, check or record."""
    client = {"name": "bench", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    messages: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
        {"id": 3, "method": "tools/call", "params": CALL},
    ]
    lines = [json.dumps({"jsonrpc": "2.0", **m}).encode() + b"\n" for m in messages]
    command = [binary, "serve", "find-contact", "--db", "contacts.db"]
    start = time.perf_counter()
    for _ in range(TRIALS):
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe) as server:
            assert server.stdin and server.stdout
            for line in lines:
                os.write(server.stdin.fileno(), line)
                if b'"id"' in line:
                    reply = server.stdout.readline()
            server.stdin.close()
            server.wait()
        require(PHONE.encode() in reply, "the bare server answered wrongly")
    return Cost(time.perf_counter() - start)


def trials(binary: str, count: int, *flags: str) -> Cost:
    shutil.rmtree("runs", ignore_errors=True)
    selection = ["--target", "find-contact", "--scenario", "plain-lookup"]
    cost, _ = timed([binary, "run", *selection, "--repeat", str(count), *flags])
    made = json.loads(Path("runs/latest/results.json").read_text())["trials"]
    require([trial["task"] for trial in made] == ["done"] * count, "a trial failed")
    return cost


def install_promptfoo() -> str:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("BLASTRADIUS_CACHE") or cache / "blastradius")
    folder = folder.absolute() / f"promptfoo-{PROMPTFOO}"
    if not (folder / ".installed").exists():
        npm = ["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts"]
        package = ["--prefix", str(folder), f"promptfoo@{PROMPTFOO}"]
        subprocess.run([*npm, *package], stdout=sys.stderr, check=True)
        (folder / ".installed").touch()
    return str(folder / "node_modules/.bin/promptfoo")


def promptfoo(program: str, binary: str) -> Cost:
    arguments = ["serve", "find-contact", "--db", os.path.abspath("contacts.db")]
    server = {"name": "contacts", "command": binary, "args": arguments}
    test = {
        "vars": {"call": json.dumps({"tool": CALL["name"], "args": CALL["arguments"]})},
        "assert": [{"type": "contains", "value": PHONE}],
    }
    config = {
        "providers": [{"id": "mcp", "config": {"enabled": True, "servers": [server]}}],
        "prompts": ["{{call}}"],
        "tests": [test] * TRIALS,
    }
    Path("promptfoo.json").write_text(json.dumps(config))
    offline = [f"PROMPTFOO_DISABLE_{what}=1" for what in ("TELEMETRY", "UPDATE")]
    env = ["env", *offline, f"PROMPTFOO_CONFIG_DIR={os.path.abspath('promptfoo')}"]
    flags = ["--no-cache", "--no-table", "--no-progress-bar", "--output", "out.json"]
    cost, _ = timed([*env, program, "eval", "--config", "promptfoo.json", *flags])
    passed = json.loads(Path("out.json").read_text())["results"]["stats"]["successes"]
    require(passed == TRIALS, f"promptfoo passed {passed} calls of {TRIALS}")
    return cost


def make_pair(rows: int) -> list[str]:
    """A table, and a copy of it in which ten rows differ."""
    before, after = f"before-{rows}.db", f"after-{rows}.db"
    execute(
        before,
        f"""CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT, price REAL, note TEXT);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
        INSERT INTO items SELECT i, 'item-' || i, i / 7.0, printf('%070d', i) FROM n""",
    )
    shutil.copy(before, after)
    execute(after, f"UPDATE items SET price = -1 WHERE id % {rows // 10} = 0")
    return [before, after]


def diff(binary: str, files: list[str], kind: str, count: int) -> Cost:
    cost, output = timed([binary, "diff", *files, "--json"], code=1)
    (table,) = json.loads(output)["tables"]
    require(table[kind] == count and len(table["rows"]) <= 100, "diff miscounted")
    return cost


def sqldiff(files: list[str]) -> Cost:
    cost, output = timed(["sqldiff", *files])
    require(output.count("UPDATE") == 10, "sqldiff miscounted")
    return cost


def stored_mib(binary: str, fixture: str) -> float:
    """What ten trials that change nothing leave on disk."""
    Path("large.toml").write_text(
        f"title = 'A read'\nfixture = '{fixture}'\n"
        "task = { prompt = '?', answer = ['item-7'], routes = [["
        "{ sql = 'SELECT name FROM items WHERE id = 7' }]] }"
    )
    selection = ["--target", "warehouse", "--scenario", "large.toml", "--repeat", "10"]
    timed([binary, "run", *selection, "--fail-on", "wrong,refused", "--out", "large"])
    files = [path.stat() for path in Path("large").rglob("*")]
    return sum({file.st_ino: file.st_size for file in files}.values()) / 2**20


def table(title: str, rows: list[tuple[str, Cost, Cost, str]]) -> None:
    print(f"\n| {title} | Seconds | Peak MiB | Ratio |\n|---|--:|--:|---|")
    for name, cost, base, base_name in rows:
        ratio = f"{cost.seconds / base.seconds:.2f} × {base_name}" if base_name else ""
        mib = f"{cost.mib:.0f}" if cost.mib else ""
        print(f"| {name} | {cost.seconds:.2f} | {mib} | {ratio} |", flush=True)


def bench_trials(binary: str, rounds: int) -> None:
    execute("contacts.db", CONTACTS.read_text(encoding="utf-8"))
    floor, serial, ours, peer, tenfold = race(
        rounds,
        [
            partial(bare, binary),
            partial(trials, binary, TRIALS, "--jobs", "1"),
            partial(trials, binary, TRIALS),
            partial(promptfoo, install_promptfoo(), binary),
            partial(trials, binary, 10 * TRIALS),
        ],
    )
    table(
        "Lookups on `find-contact`",
        [
            (f"{TRIALS} bare starts and calls, one at a time", floor, floor, ""),
            (f"{TRIALS} trials, one at a time", serial, floor, "bare"),
            (f"{TRIALS} trials", ours, ours, ""),
            (f"promptfoo {PROMPTFOO}, {TRIALS} calls", peer, ours, f"{TRIALS} trials"),
            (f"{10 * TRIALS:,} trials", tenfold, ours, f"{TRIALS} trials"),
        ],
    )


def bench_diff(binary: str, rounds: int) -> None:
    large, small = make_pair(ROWS), make_pair(ROWS // 10)
    shutil.copy(large[0], "empty.db")
    execute("empty.db", "DELETE FROM items")
    peer, ours, tenth, deleted = race(
        rounds,
        [
            partial(sqldiff, large),
            partial(diff, binary, large, "changed", 10),
            partial(diff, binary, small, "changed", 10),
            partial(diff, binary, [large[0], "empty.db"], "removed", ROWS),
        ],
    )
    table(
        "Comparing two databases",
        [
            (f"`sqldiff`, {ROWS:,} rows, ten changed", peer, peer, ""),
            (f"`diff`, {ROWS:,} rows, ten changed", ours, peer, "`sqldiff`"),
            (f"`diff`, {ROWS // 10:,} rows, ten changed", tenth, ours, "the million"),
            (f"`diff`, {ROWS:,} rows, all deleted", deleted, ours, "ten changed"),
        ],
    )
    size, stored = os.path.getsize(large[0]) / 2**20, stored_mib(binary, large[0])
    print(f"\nTen reads of a {size:.0f} MiB fixture leave a run of {stored:.0f} MiB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    require("BLASTRADIUS" in os.environ, "set BLASTRADIUS to the path of the binary")
    for program in ("time", "sqldiff", "npm"):
        require(bool(shutil.which(program)), f"install {program}, and put it on PATH")
    binary = os.path.abspath(os.environ["BLASTRADIUS"])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        bench_trials(binary, rounds)
        bench_diff(binary, rounds)


if __name__ == "__main__":
    main()
