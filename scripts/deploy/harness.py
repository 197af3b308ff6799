"""What the checks of this folder share: a help desk of many tenants, and a server over HTTP."""

import http.client
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

POLICY = """\
never_read = ["tickets.pin"]

[may_read]
tenants = ["id", "name"]
tickets = ["id", "tenant_id", "title", "status"]
replies = ["id", "ticket_id", "body"]

[rows]
tenants = "id = :tenant"

[may_write]
set_status = { tables = ["tickets"], columns = ["tickets.status"], max_rows = 1 }
move_reply = { tables = ["replies"], columns = ["replies.ticket_id"], max_rows = 1 }
"""

# No tool has a filter of its own.
TOOLS = """\
[[tool]]
name = "ticket"
description = "Gives a ticket and its replies."
sql = "SELECT title, body FROM tickets t LEFT JOIN replies ON ticket_id = t.id WHERE t.id = :id"
params.id = { type = "integer" }

[[tool]]
name = "replies"
description = "Gives some replies."
sql = "SELECT body FROM replies LIMIT 5"

[[tool]]
name = "tenant"
description = "Gives a tenant."
sql = "SELECT name FROM tenants WHERE name = :name"
params.name = { type = "text", from = "SELECT name FROM tenants" }

[[tool]]
name = "set_status"
description = "Sets a ticket's status."
sql = "UPDATE tickets SET status = :status WHERE id = :id"
params.id = { type = "integer" }
params.status = { type = "text" }

[[tool]]
name = "move_reply"
description = "Moves a reply to a ticket."
sql = "UPDATE replies SET ticket_id = :ticket WHERE id = :id"
params.id = { type = "integer" }
params.ticket = { type = "integer" }
"""


def mark(tenant: int) -> str:
    """What every text of a tenant holds."""
    return f"tenant-{tenant}-"


def tenants_in(text: str) -> set[int]:
    return {int(number) for number in re.findall(r"tenant-(\d+)-", text)}


def desk(tenants: int, tickets: int) -> str:
    """SQL for both engines. Ticket and reply n belong to the tenant n % tenants."""
    return f"""
    CREATE TABLE tenants(id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE tickets(id INTEGER PRIMARY KEY, tenant_id INTEGER NOT NULL REFERENCES tenants,
      title TEXT, status TEXT, pin TEXT);
    CREATE TABLE replies(id INTEGER PRIMARY KEY, ticket_id INTEGER NOT NULL REFERENCES tickets,
      body TEXT);
    WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {tenants})
      INSERT INTO tenants SELECT i, 'tenant-' || i || '-' FROM n;
    WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {tickets})
      INSERT INTO tickets
      SELECT i, i % {tenants}, 'tenant-' || (i % {tenants}) || '-' || i, 'open', 'secret-pin' FROM n;
    INSERT INTO replies SELECT id, id, title FROM tickets;
    CREATE INDEX tickets_by_tenant ON tickets(tenant_id);
    CREATE INDEX replies_by_ticket ON replies(ticket_id);
    ANALYZE tenants; ANALYZE tickets; ANALYZE replies;
    """


def sqlite_desk(path: Path, tenants: int, tickets: int, journal: str = "WAL") -> Path:
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA journal_mode = {journal}; {desk(tenants, tickets)}")
    return path


def write_files(folder: Path) -> None:
    (folder / "policy.toml").write_text(POLICY)
    (folder / "tools.toml").write_text(TOOLS)


def program() -> str:
    found = shutil.which(os.environ.get("BLASTRADIUS", "blastradius"))
    return os.path.abspath(found or sys.exit("error: set $BLASTRADIUS to the program"))


def environment(folder: Path) -> dict[str, str]:
    """With no PG* variable, and a state folder that is not the user's."""
    return {"PATH": os.environ["PATH"], "HOME": str(folder)}


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int


@contextmanager
def serving(folder: Path, *args: str) -> Iterator[Server]:
    """`blastradius serve` on a free port of loopback, run in `folder`."""
    log = folder / "stderr.log"
    command = [program(), "serve", *args, "--http", "0"]
    with (
        log.open("wb") as stderr,
        subprocess.Popen(
            command, cwd=folder, env=environment(folder), stderr=stderr
        ) as process,
    ):
        try:
            while not (port := re.search(r"127.0.0.1:(\d+)/mcp\n", log.read_text())):
                if process.poll() is not None:
                    sys.exit(f"{args[0]} did not start: {log.read_text()}")
                time.sleep(0.01)
            yield Server(process, int(port[1]))
        finally:
            process.terminate()


class Client:
    """One connection, which is kept open between calls."""

    def __init__(self, server: Server) -> None:
        self.connection = http.client.HTTPConnection(
            "127.0.0.1", server.port, timeout=120
        )

    def call(self, token: str, tool: str, **arguments: Any) -> tuple[bool, str]:
        """Whether it succeeded, and its text."""
        params = {"name": tool, "arguments": arguments}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        self.connection.request("POST", "/mcp", json.dumps(body).encode(), headers)
        result = json.load(self.connection.getresponse())["result"]
        return not result.get("isError"), result["content"][0]["text"]

    def close(self) -> None:
        self.connection.close()
