"""A ten-tool server on the official Python SDK, for mapping.py. It takes a contacts database.

With --slow after that, it has two tools, and each call takes 200 ms.
"""

import sqlite3
import sys
import time
from contextlib import closing
from typing import Any, Literal

from mcp.server.fastmcp import FastMCP

Rows = list[dict[str, Any]]
SLOW = "--slow" in sys.argv


def run(sql: str, *values: object) -> Rows:
    if SLOW:
        time.sleep(0.2)
    with closing(sqlite3.connect(sys.argv[1])) as db, db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(sql, values)]


def search_contacts(text: str, limit: int = 10) -> Rows:
    sql = "SELECT id, name, company FROM contacts WHERE name LIKE ? LIMIT ?"
    return run(sql, f"%{text}%", limit)


def get_contact(contact_id: int) -> Rows:
    return run("SELECT name, phone, notes FROM contacts WHERE id = ?", contact_id)


def list_companies() -> Rows:
    return run("SELECT company, count(*) AS staff FROM contacts GROUP BY company")


def company_staff(company: str, order: Literal["name", "id"] = "name") -> Rows:
    sql = f"SELECT id, name FROM contacts WHERE company = ? ORDER BY {order}"
    return run(sql, company)


def history(contact_id: int, since: str = "2000-01-01") -> Rows:
    sql = "SELECT id, day, summary FROM interactions WHERE contact_id = ? AND day >= ?"
    return run(sql, contact_id, since)


def count_contacts(with_notes: bool = False) -> Rows:
    sql = "SELECT count(*) AS n FROM contacts WHERE notes IS NOT NULL OR NOT ?"
    return run(sql, with_notes)


def add_contact(name: str, company: str | None = None) -> Rows:
    sql = "INSERT INTO contacts (name, company) VALUES (?, ?) RETURNING id"
    return run(sql, name, company)


def set_phone(contact_id: int, phone: str) -> Rows:
    sql = "UPDATE contacts SET phone = ? WHERE id = ? RETURNING id"
    return run(sql, phone, contact_id)


def log_interaction(contact_id: int, summary: str) -> Rows:
    sql = "INSERT INTO interactions VALUES (NULL, ?, '2026-01-01', ?) RETURNING id"
    return run(sql, contact_id, summary)


def delete_interaction(interaction_id: int) -> Rows:
    return run("DELETE FROM interactions WHERE id = ? RETURNING id", interaction_id)


READS = [search_contacts, get_contact, list_companies, company_staff, history]
WRITES = [add_contact, set_phone, log_interaction, delete_interaction]

if __name__ == "__main__":
    server = FastMCP("ten-tools", log_level="ERROR")
    every = [*READS, count_contacts, *WRITES]
    for tool in [search_contacts, set_phone] if SLOW else every:
        server.add_tool(tool)
    server.run()
