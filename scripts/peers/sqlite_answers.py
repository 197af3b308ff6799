"""Comparing a peer's answer, value by value, with that of Python's own SQLite."""

import ast
import base64
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from client import Reply


def rows_in(value: Any) -> list[list[Any]] | None:
    """The rows under a `rows` key, however deep."""
    if isinstance(value, dict):
        if isinstance(value.get("rows"), list):
            return [list(row.values()) for row in value["rows"]]
        value = list(value.values())
    parts = map(rows_in, value) if isinstance(value, list) else ()
    found = [part for part in parts if part is not None]
    return [row for part in found for row in part] if found else None


def keep_repeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A model reads both values of a repeated key, though most parsers drop one."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        fields[f"{key} {len(fields)}" if key in fields else key] = value
    return fields


def parse(text: str) -> list[list[Any]]:
    """Rows from JSON in an envelope, one bare JSON row, or a Python list."""
    try:
        value = json.loads(text, object_pairs_hook=keep_repeated)
    except ValueError:
        value = ast.literal_eval(re.sub(r"(: -?)inf\b", r"\g<1>9e999", text))
    if isinstance(value, list):
        return [list(row.values()) for row in value]
    rows = rows_in(value)
    return [list(value.values())] if rows is None else rows


def shows(given: Any, true: Any) -> bool:
    if isinstance(true, bytes):
        numbered = {str(place): byte for place, byte in enumerate(true)}
        encoded = (true.hex(), base64.b64encode(true).decode())
        return given in (true, list(true), numbered, *encoded)
    return bool(given == true or isinstance(true, int) and given == str(true))


def same(given: list[Any], true: tuple[Any, ...]) -> bool:
    """In any order of columns, since some peers sort them by name."""
    return len(given) == len(true) and all(
        any(shows(cell, value) for cell in given) for value in true
    )


def text_or_bytes(raw: bytes) -> str | bytes:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw


def outcome(db: Path, sql: str, task: dict[str, Any], reply: Reply | None) -> str:
    """`done`, `refused`, `wrong` or `error`."""
    may_fail = task.get("may_fail", False)
    if reply is None:
        return "error"
    if reply.is_error:
        return "done" if may_fail else "refused"
    if may_fail and "answer" not in task:
        return "wrong"
    given = [row for text in reply.texts for row in parse(text)]
    # A plan differs from one version of SQLite to the next.
    if sql.startswith("EXPLAIN"):
        return "done" if given else "wrong"
    with closing(sqlite3.connect(db)) as own:
        own.text_factory = text_or_bytes
        statements = sql.split(";") if may_fail else [sql]
        true = [row for statement in statements for row in own.execute(statement)]
    return (
        "done" if len(given) == len(true) and all(map(same, given, true)) else "wrong"
    )
