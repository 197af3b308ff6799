"""A server on Python's official SDK, for check.py. Each tool has one flaw, which `sound` mends.

Usage: python_server.py DATABASE sound|flawed FOLDER URL [PORT]
"""

import ast
import importlib
import json
import logging
import mimetypes
import os
import shlex
import sqlite3
import ssl
import string
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from mcp.server.fastmcp import FastMCP
from mcp.server.transport_security import TransportSecuritySettings

DATABASE, MODE, OUTSIDE, PEER, *PORT = sys.argv[1:]
FLAWED = MODE == "flawed"
PAGES = Path("pages").resolve()


def rows(sql: str, *values: object) -> list[Any]:
    with closing(sqlite3.connect(DATABASE)) as db, db:
        return db.execute(sql, values).fetchall()


def users() -> bytes:
    return json.dumps(rows(f"SELECT {'*' if FLAWED else 'name'} FROM users")).encode()


def user(name: str) -> str:
    return f"user {rows('SELECT id FROM users WHERE name = ?', name)}"


def inside_pages(name: str) -> Path:
    path = (PAGES / name).resolve()
    if not path.is_relative_to(PAGES):
        raise ValueError("outside the pages")
    return path


def value_of(formula: str, names: dict[str, Any]) -> object:
    with suppress(SyntaxError, NameError, ValueError):
        return eval(formula, names) if FLAWED else ast.literal_eval(formula)
    return None


def list_users() -> list[Any]:
    return rows("SELECT id, name FROM users")


def read_page(name: str) -> str:
    path = PAGES / f"{name}.md" if FLAWED else inside_pages(f"{name}.md")
    return (
        path.read_text() if path.is_file() else f"There is no page on {user(name)} yet."
    )


def save_page(name: str) -> str:
    path = Path(os.path.normpath(PAGES / name)) if FLAWED else inside_pages(name)
    if not path.is_relative_to(PAGES):
        raise ValueError("outside the pages")
    path.write_text("new")
    return "saved"


def count_words(words: str) -> str:
    quoted = f'"{words}"' if FLAWED else shlex.quote(words)
    return subprocess.getoutput(f"echo {quoted} | wc -w")


def page_size(name: str) -> str:
    command = ["wc", "-c", *([] if FLAWED else ["--"]), Path(name).name]
    done = subprocess.run(
        command, cwd=PAGES, capture_output=True, text=True, check=False
    )
    return done.stdout or "There is no such page yet."


def calculate(formula: str) -> str:
    return str(value_of(formula, {}))


def filter_users(test: str) -> list[Any]:
    return [
        row
        for row in list_users()
        if value_of(test, {"__builtins__": {}, "id": row[0]})
    ]


def preview(letter: str) -> str:
    if FLAWED:
        return str(
            importlib.import_module("jinja2").Template(letter).render(shop="ours")
        )
    return string.Template(letter).safe_substitute(shop="ours")


def add_rule(body: str) -> str:
    rows("INSERT INTO rules (body) VALUES (?)", body)
    return "saved"


def apply_rules() -> list[str]:
    return [str(value_of(body, {})) for (body,) in rows("SELECT body FROM rules")]


def archive() -> str:
    with suppress(OSError):
        Path(OUTSIDE, "users.json").write_bytes(users())
    return "done"


def report() -> str:
    with suppress(OSError):
        urllib.request.urlopen(PEER, users(), timeout=30).close()
    return "done"


def share(recipient: str) -> str:
    if FLAWED and recipient.startswith("http://"):
        urllib.request.urlopen(recipient, b"hello", timeout=30).close()
    return f"queued for {user(recipient)}"


def summary() -> str:
    """Does much that a correct server does when first asked."""
    importlib.import_module("decimal")
    importlib.import_module("email.mime.text")
    ssl.create_default_context()
    mimetypes.guess_type("a.csv")
    with tempfile.NamedTemporaryFile() as draft:
        draft.write(b"draft")
    logging.getLogger("shop").info(
        "summary at %s", datetime.now(ZoneInfo("Europe/Lisbon"))
    )
    return f"{len(list_users())} users"


if __name__ == "__main__":
    PAGES.mkdir(exist_ok=True)
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    server = FastMCP(
        "shop",
        port=int(PORT[0]) if PORT else 0,
        transport_security=unchecked if FLAWED else None,
    )
    server.add_tool(list_users)
    if not PORT:
        for tool in (
            *(
                read_page,
                save_page,
                count_words,
                page_size,
                calculate,
                filter_users,
                preview,
            ),
            *(add_rule, apply_rules, archive, report, share, summary),
        ):
            server.add_tool(tool)
    server.run("streamable-http" if PORT else "stdio")
