#!/usr/bin/env python3
"""Measure `warehouse` beside other PostgreSQL MCP servers in one run, and print Markdown.

The data, the queries and the method are those of servers.py. Every server logs in as the owner of
the same database, over loopback with SCRAM, in a cluster that this script makes and removes.
`warehouse` has all its guards on, and each peer is in the mode that `just peers` scores.
Memory is the MCP server's own: PostgreSQL's backends are not counted.

Needs Linux, a release build of blastradius in $BLASTRADIUS, PostgreSQL's programs (in
$BLASTRADIUS_PG_BIN or on the PATH), and what scripts/peers/peers.py needs.
A warehouse-mcp in the same folder is measured too. Exits with 1 if a reply is wrong.
"""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from servers import PEERS, Server, compare, installed, make_database, peers_module

clusters = peers_module("postgres_cluster")
OWNER = "trial_owner"

# For each file in targets/postgres: the SQL tool, its argument, and any other that it needs.
TOOLS: dict[str, tuple[str, str, dict[str, str]]] = {
    "reference": ("query", "sql", {}),
    "toolbox": ("execute_sql", "sql", {}),
    "dbhub": ("execute_sql", "sql", {}),
    "postgres-mcp": ("execute_sql", "sql", {}),
    "henkey": ("pg_execute_query", "query", {"operation": "select"}),
    "mcp-postgres-server": ("query", "sql", {}),
}


@dataclass
class Peer(Server):
    fixed: dict[str, str] = field(default_factory=dict)

    def select(self, first: int, count: int) -> bytes:
        request = json.loads(super().select(first, count))
        request["params"]["arguments"] |= self.fixed
        return json.dumps(request).encode() + b"\n"


def seed(folder: Path) -> str:
    """A psql script that loads the rows of servers.py."""
    make_database(folder / "items.db")
    with closing(sqlite3.connect(folder / "items.db")) as db:
        rows = ["\t".join(map(str, row)) for row in db.execute("SELECT * FROM items")]
    columns = "id int PRIMARY KEY, name text, town text, price numeric, added date"
    load = [f"CREATE TABLE items ({columns});", "COPY items FROM STDIN;", *rows, r"\."]
    return "\n".join([*load, "VACUUM ANALYZE items;"])


@contextmanager
def cluster(scratch: Path) -> Iterator[dict[str, str]]:
    """Run a seeded cluster, and give what a target file's placeholders stand for."""
    with (
        tempfile.TemporaryDirectory() as template,
        tempfile.TemporaryDirectory() as folder,
    ):
        data = clusters.initdb(Path(template))
        with closing(clusters.Cluster(data, Path(folder))) as running:
            running.sql(seed(scratch), OWNER)
            yield {**running.placeholders(OWNER), "{dir}": str(scratch)}


def peers(places: dict[str, str]) -> list[Server]:
    def fill(text: str) -> str:
        for name, value in places.items():
            text = text.replace(name, value)
        return text

    servers: list[Server] = []
    for name, (tool, argument, fixed) in TOOLS.items():
        file = PEERS / "targets/postgres" / f"{name}.toml"
        target = tomllib.loads(file.read_text())
        for path, text in target.get("files", {}).items():
            Path(places["{dir}"], path).write_text(fill(text))
        package, *flags = target["command"]
        program, version = installed(package)
        command = [program, *map(fill, flags)]
        env = {key: fill(value) for key, value in target.get("env", {}).items()}
        label = f"{name} {version}"
        servers.append(Peer(label, command, tool, argument, env, fixed))
    return servers


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=7, help="default 7")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    program = shutil.which(os.environ.get("BLASTRADIUS", "blastradius"))
    if program is None:
        parser.error("set $BLASTRADIUS to the path of a release build")
    program = os.path.abspath(program)

    with tempfile.TemporaryDirectory() as folder, cluster(Path(folder)) as places:
        db = ["--db", places["{pg_url}"]]
        ours = [Server("warehouse", [program, "serve", "warehouse", *db])]
        if (alone := Path(program).with_name("warehouse-mcp")).exists():
            ours.append(Server(alone.name, [str(alone), *db]))
        compare(ours, peers(places), Path(folder), rounds)
    version = subprocess.check_output(
        [clusters.programs() / "postgres", "-V"], text=True
    )
    print(f"The server is {version.strip()}, whose own memory is not counted.")


if __name__ == "__main__":
    main()
