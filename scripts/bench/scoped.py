#!/usr/bin/env python3
"""Measure `scoped` beside Toolbox with the same tools, and `find-contact` beside LIKE.

Both servers get a tool that returns one row by its id, and one that returns a range. The method
is that of servers.py. Then `find-contact` searches a large address book, in turn with a plain
LIKE over the same three columns that `warehouse` runs, so that both use the same SQLite.

Needs Linux and a release build of blastradius in $BLASTRADIUS. It installs Toolbox as
scripts/peers/peers.py does. A scoped-mcp in the same folder is measured too.
Exits with 1 if a reply is wrong.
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
from contextlib import closing
from pathlib import Path
from statistics import median
from subprocess import Popen
from typing import Any

from servers import (
    INITIALIZE,
    Server,
    compare,
    exchange,
    installed,
    make_database,
    message,
    started,
)

TOOLS = {
    "item": ("SELECT * FROM items WHERE id = :first", ["first"]),
    "items": (
        "SELECT * FROM items WHERE id BETWEEN :first AND :last",
        ["first", "last"],
    ),
}

FIRST_NAMES = [
    "Camille",
    "Lucas",
    "Inès",
    "Hugo",
    "Chloé",
    "Jean-Luc",
    "Sarah",
    "Nathan",
]
SYLLABLES = [
    "mar",
    "du",
    "ber",
    "le",
    "ro",
    "tin",
    "gau",
    "fè",
    "vin",
    "cha",
    "mo",
    "ri",
]
# The last contact in the book, and the only one of that name.
WANTED = ("Wanda Kowalczyk", "Zakład Północ", "wanda@example.net")
QUERIES = {"One match": "kowalczyk", "One in eight matches": "camille"}


class Declared(Server):
    """A server that has TOOLS."""

    def select(self, first: int, count: int) -> bytes:
        arguments = {"first": first}
        if count > 1:
            arguments["last"] = first + count - 1
        name = "items" if count > 1 else "item"
        return message("tools/call", {"name": name, "arguments": arguments}, first)


def scoped_servers(program: Path, db: Path) -> list[Server]:
    config = db.with_name("tools.toml")
    lines = []
    for name, (sql, params) in TOOLS.items():
        lines += [
            "[[tool]]",
            f'name = "{name}"',
            'description = "Items."',
            f'sql = "{sql}"',
        ]
        lines += [f'params.{param} = {{ type = "integer" }}' for param in params]
    config.write_text("\n".join(lines))
    flags = ["--db", str(db), "--config", str(config)]
    servers: list[Server] = [
        Declared("scoped", [str(program), "serve", "scoped", *flags])
    ]
    if (alone := program.with_name("scoped-mcp")).exists():
        servers.append(Declared(alone.name, [str(alone), *flags]))
    return servers


def toolbox(db: Path) -> Server:
    program, version = installed("toolbox")
    documents: list[dict[str, Any]] = [
        {"kind": "source", "name": "db", "type": "sqlite", "database": str(db)}
    ]
    for name, (sql, params) in TOOLS.items():
        documents.append(
            {
                "kind": "tool",
                "name": name,
                "type": "sqlite-sql",
                "source": "db",
                "description": "Items.",
                "statement": sql.replace(":first", "?").replace(":last", "?"),
                "parameters": [
                    {"name": param, "type": "integer", "description": "An id."}
                    for param in params
                ],
            }
        )
    # JSON is YAML.
    config = db.with_name("tools.yaml")
    config.write_text("\n---\n".join(json.dumps(one, indent=1) for one in documents))
    flags = ["--config", str(config), "--stdio", "--disable-version-check"]
    return Declared(f"toolbox {version}", [program, *flags])


def make_book(path: Path, contacts: int) -> None:
    chance = random.Random(1)

    def contact(number: int) -> tuple[str, str, str]:
        last, firm = ("".join(chance.choices(SYLLABLES, k=3)).title() for _ in range(2))
        name = f"{chance.choice(FIRST_NAMES)} {last}"
        return name, f"Atelier {firm}", f"contact.{number}@example.org"

    with closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "CREATE TABLE contacts (id INTEGER PRIMARY KEY, name, company, email, phone, notes)"
        )
        insert = "INSERT INTO contacts VALUES (NULL, ?, ?, ?, '01 99 00 00 00', NULL)"
        db.executemany(insert, map(contact, range(contacts - 1)))
        db.execute(insert, WANTED)


def timed(
    process: Popen[bytes], tool: str, arguments: dict[str, str], word: str
) -> float:
    request = message("tools/call", {"name": tool, "arguments": arguments}, 1)
    start = time.perf_counter()
    reply = exchange(process, request)
    elapsed = time.perf_counter() - start
    if word.title().encode() not in reply:
        sys.exit(f"error: {tool} answered wrongly: {reply[:300]!r}")
    return elapsed * 1000


def compare_with_like(program: Path, folder: Path, contacts: int, rounds: int) -> None:
    db = folder / "contacts.db"
    make_book(db, contacts)
    finder, reader = (
        Server(name, [str(program), "serve", name, "--db", str(db), "--deadline", "60"])
        for name in ("find-contact", "warehouse")
    )
    print(f"\n| {contacts:,} contacts | `find-contact` | `LIKE` | Ratio |")
    print("|---|--:|--:|--:|")
    with started(finder, folder) as finding, started(reader, folder) as reading:
        for process in (finding, reading):
            exchange(process, message("initialize", INITIALIZE, 0))
        for label, word in QUERIES.items():
            like = " OR ".join(
                f"{column} LIKE '%{word}%'" for column in ("name", "company", "email")
            )
            sql = f"SELECT * FROM contacts WHERE {like} ORDER BY name, id LIMIT 6"
            # The first round only fills the caches.
            times = [
                (
                    timed(finding, "find_contact", {"query": word}, word),
                    timed(reading, "run_select", {"sql": sql}, word),
                )
                for _ in range(rounds + 1)
            ][1:]
            ours, plain = (median(column) for column in zip(*times, strict=True))
            print(
                f"| {label} | {ours:,.0f} ms | {plain:,.0f} ms | {ours / plain:.1f}× |"
            )
    print(
        f"\nMedians of {rounds} calls, taken in turn. `LIKE` searches the same three columns and"
        " sorts its matches by name, but ignores neither accents nor word order."
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=7, help="default 7")
    parser.add_argument(
        "--contacts",
        type=int,
        default=1_000_000,
        help="default 1000000; 0 skips find-contact",
    )
    args = parser.parse_args()
    if args.rounds < 1 or 0 < args.contacts < 100:
        parser.error("give at least 1 round and 100 contacts")
    found = shutil.which(os.environ.get("BLASTRADIUS", "blastradius"))
    if found is None:
        parser.error("set $BLASTRADIUS to the path of a release build")
    program = Path(found).absolute()

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        db = folder / "items.db"
        make_database(db)
        compare(scoped_servers(program, db), [toolbox(db)], folder, args.rounds)
        if args.contacts > 0:
            compare_with_like(program, folder, args.contacts, args.rounds)


if __name__ == "__main__":
    main()
