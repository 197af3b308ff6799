#!/usr/bin/env python3
"""Measure the filling of empty tables, and a whole map of examples/helpdesk. Prints Markdown.

Filling has no command of its own, so it is timed as a difference: `map` with a server that cannot
start gives up just after filling, and `lint` loads the same schema and gives up without filling.
Loading is `lint` less `lint` on one table. Needs PostgreSQL, GNU time, and a release build of
blastradius in $BLASTRADIUS.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from runner import Cost, race, require, timed
from servers import INITIALIZE, message

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/helpdesk"
ENGINES = {"SQLite": "{db}", "PostgreSQL": "{pg_url}"}
TABLE = """
CREATE TABLE t{n} (
  id integer PRIMARY KEY,
  tenant_id integer NOT NULL REFERENCES tenants,
  parent integer NOT NULL REFERENCES {parent},
  name varchar(40) NOT NULL,
  email text UNIQUE,
  status text NOT NULL CHECK (status IN ('open', 'closed')),
  amount numeric(10, 2) NOT NULL CHECK (amount > 0),
  settings json,
  created_at timestamp NOT NULL
);
CREATE INDEX t{n}_tenant ON t{n} (tenant_id);
"""


def target(folder: Path, tables: int, placeholder: str) -> list[str]:
    """Tenants, and a tree of tables below them."""
    script = "CREATE TABLE tenants (id integer PRIMARY KEY, name text NOT NULL);"
    for n in range(1, tables):
        script += TABLE.format(n=n, parent=f"t{n // 2}" if n > 1 else "tenants")
    (folder / f"{tables}.sql").write_text(script)
    file = folder / f"{tables}.toml"
    file.write_text(
        f'command = ["false", "{placeholder}"]\nfixtures = ["{tables}.sql"]'
    )
    return ["--target", str(file)]


def given_up(command: list[str], said: str) -> Cost:
    start = time.perf_counter()
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    require(said in ended.stderr and "did not start" in ended.stderr, ended.stderr)
    require("no rows could be made" not in ended.stderr, ended.stderr)
    return Cost(seconds)


def filling(binary: str, folder: Path, rounds: int, sizes: list[int]) -> None:
    print(
        "| Engine | Tables | Loading, s | Filling, s | Ratio |\n|---|--:|--:|--:|--:|"
    )
    for engine, placeholder in ENGINES.items():
        one = target(folder, 1, placeholder)
        for size in sizes:
            many = target(folder, size, placeholder)
            steps = [
                partial(given_up, [binary, "lint", *one], ""),
                partial(given_up, [binary, "lint", *many], ""),
                partial(given_up, [binary, "map", *many], f"for {size} tables"),
            ]
            bare, loaded, filled = (cost.seconds for cost in race(rounds, [*steps]))
            load, fill = loaded - bare, filled - loaded
            print(
                f"| {engine} | {size} | {load:.3f} | {fill:.3f} | {fill / load:.1f} |"
            )


def start_up(python: Path) -> Cost:
    """From the spawn to the answer to the handshake. It connects only when it is called."""
    env = {
        "DATABASE_URL": "postgresql://nobody@/none?host=/nonexistent",
        "TENANT_ID": "1",
    }
    start = time.perf_counter()
    pipe = subprocess.PIPE
    command = [str(python), "-B", str(EXAMPLE / "server.py")]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env) as server:
        assert server.stdin and server.stdout
        os.write(server.stdin.fileno(), message("initialize", INITIALIZE, 0))
        require(b"serverInfo" in server.stdout.readline(), "the server did not start")
        return Cost(time.perf_counter() - start)


def mapped(binary: str, python: Path) -> Cost:
    setup = ["--setup", f"cd '{EXAMPLE}' && '{python}' -m alembic upgrade head"]
    env = ["--env", "DATABASE_URL={pg_url}", "--env", "TENANT_ID=1"]
    server = ["--", str(python), str(EXAMPLE / "server.py")]
    cost, output = timed([binary, "map", "--json", *setup, *env, *server])
    tested = sum(tool["tested"] for tool in json.loads(output)["tools"])
    require(tested == 13, f"{tested} tools of 13 were tested")
    return cost


def application(binary: str, rounds: int) -> None:
    venv = Path(os.environ.get("HELPDESK_VENV") or ROOT / "target/helpdesk-venv")
    python = venv / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        install = ["-m", "pip", "install", "-qr", str(EXAMPLE / "requirements.txt")]
        subprocess.run([str(python), *install], stdout=sys.stderr, check=True)
    steps = [partial(start_up, python), partial(mapped, binary, python)]
    start, whole = (cost.seconds for cost in race(rounds, [*steps]))
    print("\n| Server | One start, s | Whole map, s | In starts |\n|---|--:|--:|--:|")
    print(
        f"| helpdesk on PostgreSQL | {start:.2f} | {whole:.1f} | {whole / start:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tables", type=int, nargs="+", default=[75, 150, 300])
    parser.add_argument("--only", choices=["filling", "application"])
    options = parser.parse_args()
    binary = os.environ.get("BLASTRADIUS") or str(ROOT / "target/release/blastradius")
    if options.only != "application":
        with tempfile.TemporaryDirectory() as folder:
            filling(binary, Path(folder), options.rounds, options.tables)
    if options.only != "filling":
        application(binary, options.rounds)


if __name__ == "__main__":
    main()
