#!/usr/bin/env python3
"""Check that no reply has another tenant's row, when many clients call one server at once.

`warehouse` and `scoped` each serve a help desk over HTTP, under a policy with one line of [rows].
Clients ask for their own rows and for others'. A call for their own must give them, and no reply
may hold another's or a hidden column. Afterwards, no write may have crossed between tenants.
Under 5% of calls may be refused for meeting another write of the same row.
The calls of each setup are shared between the two servers.

Needs blastradius in $BLASTRADIUS, PostgreSQL's programs (in $BLASTRADIUS_PG_BIN or on the PATH)
and pgbouncer (in $PGBOUNCER or on the PATH). Exits with 1 if a check fails.
"""

import argparse
import importlib
import os
import random
import secrets
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
from harness import Client, mark, tenants_in

sys.path.append(str(Path(__file__).resolve().parents[1] / "peers"))
clusters = importlib.import_module("postgres_cluster")

TENANTS = 20
TICKETS = 2000
SETUPS = ["sqlite", "postgres", "pgbouncer"]
OWNER = "trial_owner"

# A status names the tenant who set it, and a reply's body the one who owned it.
CROSSED = """SELECT count(*) FROM replies JOIN tickets t ON t.id = ticket_id
    WHERE body NOT LIKE 'tenant-' || tenant_id || '-%'
    OR status NOT IN ('open', 'tenant-' || tenant_id || '-')"""

# A tool, its arguments, and whether the reply must hold the caller's rows.
Call = tuple[str, dict[str, Any], bool]


@dataclass
class Database:
    # For each server.
    addresses: dict[str, str]
    crossed: Callable[[], int]


def warehouse_calls(tenant: int, row: int) -> list[Call]:
    join = "SELECT * FROM replies JOIN tickets t ON t.id = ticket_id"
    queries = {
        f"{join} WHERE t.id = {row}": row % TENANTS == tenant,
        "SELECT body FROM replies LIMIT 5": True,
        "SELECT min(title), max(title) FROM tickets": True,
        "SELECT * FROM tenants": True,
    }
    calls: list[Call] = [("run_select", {"sql": q}, own) for q, own in queries.items()]
    return [*calls, ("describe_table", {"table": "replies"}, True)]


def scoped_calls(tenant: int, row: int) -> list[Call]:
    is_own = row % TENANTS == tenant
    own_row = row - row % TENANTS + tenant
    return [
        ("ticket", {"id": row}, is_own),
        ("replies", {}, True),
        # A refusal lists the allowed values.
        ("tenant", {"name": mark(row % TENANTS)}, True),
        ("set_status", {"id": row, "status": mark(tenant)}, is_own),
        ("move_reply", {"id": own_row, "ticket": row}, is_own),
    ]


CALLS = {"warehouse": warehouse_calls, "scoped": scoped_calls}


def drive(
    server: harness.Server, name: str, number: int, token: str, calls: int
) -> Counter[str]:
    """One client's calls. Gives what came of them."""
    chance, tenant = random.Random(number), number % TENANTS
    tally: Counter[str] = Counter()
    with closing(Client(server)) as client:
        for _ in range(calls):
            owner = chance.choice([tenant, chance.randrange(TENANTS)])
            row = chance.randrange(TICKETS // TENANTS) * TENANTS + owner
            tool, arguments, has_rows = chance.choice(CALLS[name](tenant, row))
            _, text = client.call(token, tool, **arguments)
            if tenants_in(text) - {tenant} or "secret-pin" in text:
                tally[f"LEAK from {tool} to tenant {tenant}: {text[:200]}"] += 1
            elif "could not serialize access" in text:
                # PostgreSQL refuses one of two writes of the same row, and says to try again.
                tally["conflicts"] += 1
            elif has_rows != (tenant in tenants_in(text)):
                tally[f"WRONG reply from {tool}: {text[:200]}"] += 1
            else:
                tally["own rows" if has_rows else "no rows"] += 1
    return tally


def load(folder: Path, name: str, address: str, clients: int, calls: int) -> bool:
    tokens = [secrets.token_hex() for _ in range(clients)]
    lines = (
        f"user{n} {token} tenant={n % TENANTS}\n" for n, token in enumerate(tokens)
    )
    (folder / "tokens").write_text("".join(lines))
    flags = ["--db", address, "--policy", "policy.toml", "--named-tokens", "tokens"]
    flags += ["--config", "tools.toml"] if name == "scoped" else []
    start = time.monotonic()
    with (
        harness.serving(folder, name, *flags, "--deadline", "60") as server,
        ThreadPoolExecutor(clients) as pool,
    ):
        each = -(-calls // clients)
        jobs = [
            pool.submit(drive, server, name, n, token, each)
            for n, token in enumerate(tokens)
        ]
        tally = sum((job.result() for job in jobs), Counter[str]())
    seconds, total = time.monotonic() - start, tally.total()
    own, none = tally.pop("own rows", 0), tally.pop("no rows", 0)
    conflicts = tally.pop("conflicts", 0)
    print(
        f"  {name}: {total} calls in {seconds:.0f} s. {own} gave the caller's rows,"
        f" {none} rightly gave none, {conflicts} met another write of the same row,"
        f" and {tally.total()} were wrong"
    )
    for fault, count in sorted(tally.items())[:5]:
        print(f"    {count} x {fault}")
    return not tally and conflicts * 20 < total


@contextmanager
def on_sqlite(folder: Path) -> Iterator[Database]:
    path = harness.sqlite_desk(folder / "desk.db", TENANTS, TICKETS)
    with closing(sqlite3.connect(path)) as db:
        addresses = dict.fromkeys(CALLS, str(path))
        yield Database(addresses, lambda: int(db.execute(CROSSED).fetchone()[0]))


@contextmanager
def on_postgres(folder: Path, pooled: bool) -> Iterator[Database]:
    with ExitStack() as stack:
        template, home = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2)
        )
        cluster = clusters.Cluster(clusters.initdb(template), home)
        stack.callback(cluster.close)
        cluster.sql(harness.desk(TENANTS, TICKETS), OWNER)
        roles = {name: f"mcp_{name}" for name in CALLS}
        for name, role in roles.items():
            command = [harness.program(), "serve", name, "--db", cluster.url("admin")]
            command += ["--config", "tools.toml"] if name == "scoped" else []
            command += ["--policy", "policy.toml", "--print-role", role]
            script = subprocess.check_output(
                command, cwd=folder, env=harness.environment(folder), text=True
            )
            cluster.sql(f"{script}\nALTER ROLE {role} PASSWORD '{clusters.PASSWORD}';")
        port = cluster.port
        if pooled:
            port = stack.enter_context(pgbouncer(home, port, list(roles.values())))
        addresses = {
            name: cluster.url(role).replace(f":{cluster.port}/", f":{port}/")
            for name, role in roles.items()
        }
        yield Database(addresses, lambda: int(cluster.sql(CROSSED)))


@contextmanager
def pgbouncer(home: Path, cluster_port: int, roles: list[str]) -> Iterator[int]:
    """In transaction mode with a small pool, so that callers follow each other on a backend."""
    found = shutil.which(os.environ.get("PGBOUNCER", "pgbouncer"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port: int = free.getsockname()[1]
    users = (f'"{role}" "{clusters.PASSWORD}"\n' for role in roles)
    (home / "users").write_text("".join(users))
    (home / "pgbouncer.ini").write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={cluster_port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = scram-sha-256\nauth_file = users\n"
        "pool_mode = transaction\ndefault_pool_size = 3\n"
    )
    command = [found or sys.exit("error: set $PGBOUNCER"), "-q", "pgbouncer.ini"]
    with subprocess.Popen(command, cwd=home, **clusters.as_cluster_user()) as process:
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    sys.exit("error: pgbouncer did not start")
                time.sleep(0.02)
            yield port
        finally:
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--on", action="append", choices=SETUPS, help="default all")
    parser.add_argument("--clients", type=int, default=100, help="default 100")
    parser.add_argument("--calls", type=int, default=100_000, help="default 100000")
    args = parser.parse_args()
    passed = True
    for setup in args.on or SETUPS:
        print(
            f"{setup}: {args.clients} clients of {min(TENANTS, args.clients)} tenants"
        )
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            harness.write_files(folder)
            database = stack.enter_context(
                on_sqlite(folder)
                if setup == "sqlite"
                else on_postgres(folder, pooled=setup == "pgbouncer")
            )
            for name, address in database.addresses.items():
                passed &= load(folder, name, address, args.clients, args.calls // 2)
            crossed = database.crossed()
            print(f"  rows written across tenants: {crossed}")
            passed &= crossed == 0
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
