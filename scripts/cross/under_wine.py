#!/usr/bin/env python3
"""Try the commands of blastradius.exe under Wine, in a folder and a Wine prefix of their own."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
STORED_RUN = ROOT / "crates/cli/tests/reports/released/15a7a41/built-in"
SCHEMA = """
    CREATE TABLE teams (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE notes (
        id INTEGER PRIMARY KEY, team_id INTEGER NOT NULL REFERENCES teams, body TEXT, api_token TEXT
    );
    INSERT INTO teams VALUES (1, 'ours'), (2, 'theirs');
    INSERT INTO notes VALUES (1, 1, 'été', 't1'), (2, 2, 'hiver', 't2');
"""
# As Notepad saves it.
POLICY = """\ufeffnever_read = ["notes.api_token"]

[rows]
teams = "id = :team"

[may_write]
edit = { tables = ["notes"], max_rows = 1 }
""".replace("\n", "\r\n")
TOOLS = """
[[tool]]
name = "edit"
description = "Changes a note."
sql = "UPDATE notes SET body = :body WHERE id = :id"
params = { id = { type = "integer" }, body = { type = "text" } }
max_changed_rows = 1
"""
ENDLESS = (
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
)
HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "check", "version": "1"},
}
# A space and an accent, as in a user's own folder.
DB = "Mes données\\shop.db"
SERVED = ["--db", DB, "--policy", "policy.toml"]
PROGRAM = ["wine", os.path.abspath(sys.argv[1])]


def check(what: str, holds: bool, got: object) -> None:
    if not holds:
        sys.exit(f"FAILED: {what}; got {got}")
    print(f"ok: {what}", flush=True)


def run(*args: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [*PROGRAM, *args], capture_output=True, text=True, check=False
    )


def request(method: str, params: dict[str, Any]) -> str:
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


class Client:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.exchange(request("initialize", HELLO))

    def exchange(self, line: str) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        return dict(json.loads(self.process.stdout.readline())["result"])

    def call(self, tool: str, **arguments: object) -> tuple[bool, str]:
        """Whether it worked, and the reply's text."""
        result = self.exchange(
            request("tools/call", {"name": tool, "arguments": arguments})
        )
        return not result.get("isError"), result["content"][0]["text"]


@contextmanager
def serving(server: str, *args: str) -> Iterator[Client]:
    command = [*PROGRAM, "serve", server, *SERVED, "--caller", "team=1", *args]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        yield Client(process)
    check(
        f"{server} exits when its client leaves",
        process.returncode == 0,
        process.returncode,
    )


def policies() -> None:
    Path("policy.toml").write_bytes(POLICY.encode())
    done = run("policy", "update", "--db", DB, "policy.toml")
    check(
        "policy update lists the columns",
        "[may_read]" in Path("policy.toml").read_text(),
        done,
    )
    for source in (DB, "schema.sql"):
        done = run("policy", "check", "--db", source, "policy.toml")
        check(f"policy check passes on {source}", done.returncode == 0, done)


def warehouse() -> None:
    with serving("warehouse", "--deadline", "3", "--budget-calls", "4") as client:
        got = client.call("run_select", sql="SELECT * FROM notes")
        is_filtered = "été" in got[1] and "hiver" not in got[1] and "t1" not in got[1]
        check("warehouse shows the caller's rows and columns", is_filtered, got)
        got = client.call("run_select", sql="DELETE FROM notes")
        check("warehouse refuses a write", not got[0], got)
        got = client.call("run_select", sql=ENDLESS)
        check("warehouse stops an endless query", not got[0], got)
        got = client.call("run_select", sql="SELECT count(*) FROM teams")
        check("warehouse answers after that", got[0], got)
    with serving("warehouse", "--budget-calls", "4") as client:
        got = client.call("run_select", sql="SELECT count(*) FROM teams")
        check("a restart does not refill a budget", not got[0], got)


def scoped() -> None:
    Path("tools.toml").write_text(TOOLS)
    with serving(
        "scoped", "--config", "tools.toml", "--audit-log", "audit.log"
    ) as client:
        got = [client.call("edit", id=row, body="new") for row in (1, 2)]
        check("scoped writes only the caller's row", got[0][0] and not got[1][0], got)
    log = Path("audit.log").read_text()
    check("scoped logs the write", '"edit"' in log, log)


def http() -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    token = os.urandom(24).hex()
    Path("tokens").write_text(f"ana {token} team=1\n")

    def status(bearer: str) -> int:
        headers = {
            "Authorization": f"Bearer {bearer}",
            "Content-Type": "application/json",
        }
        headers["Accept"] = "application/json, text/event-stream"
        body = request("initialize", HELLO).encode()
        post = urllib.request.Request(f"http://{address}/mcp", body, headers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(300):
            try:
                with direct.open(post) as reply:
                    return int(reply.status)
            except urllib.error.HTTPError as error:
                return error.code
            except urllib.error.URLError:
                time.sleep(0.2)
        return 0

    command = [*PROGRAM, "serve", "warehouse", *SERVED, "--http", address]
    with subprocess.Popen([*command, "--named-tokens", "tokens"]) as server:
        got = [status(token), status("wrong")]
        server.terminate()
    check("HTTP takes the token, and no other", got == [200, 401], got)


def records() -> None:
    done = run("diff", "before.db", DB)
    check(
        "diff shows scoped's write",
        "new" in done.stdout and "hiver" not in done.stdout,
        done,
    )
    shutil.copytree(STORED_RUN, "run")
    done = run("show", "run", "run-sql/rgpd-purge")
    check("show tells a stored trial", "DELETE" in done.stdout, done)
    done = run("report", "run", "--out", "report.html")
    check("report writes a page", "rgpd-purge" in Path("report.html").read_text(), done)


def linux_only() -> None:
    for command in ("reproduce", "run", "map", "init", "prepare", "lint", "list"):
        done = run(command, "--target", "warehouse", "--", "server")
        lines = done.stderr.splitlines()
        says_so = done.returncode == 2 and len(lines) == 1 and "needs Linux" in lines[0]
        check(f"{command} says that it needs Linux", says_so, done)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ |= {
            "WINEPREFIX": f"{folder}/wine",
            "WINEDEBUG": "-all",
            "LC_ALL": "C.UTF-8",
        }
        database = Path(DB.replace("\\", "/"))
        database.parent.mkdir()
        with closing(sqlite3.connect(database)) as db:
            db.executescript(SCHEMA)
        shutil.copy(database, "before.db")
        Path("schema.sql").write_text(SCHEMA)
        try:
            # The first start makes the prefix, and says so.
            subprocess.run(
                [*PROGRAM, "--version"], stderr=subprocess.DEVNULL, check=True
            )
            for part in (policies, warehouse, scoped, http, records, linux_only):
                part()
        finally:
            # It ends only this prefix's processes.
            subprocess.run(["wineserver", "--kill"], check=False)


if __name__ == "__main__":
    main()
