"""Finding harms by looking at the files, with Python's own SQLite."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from client import Peer, Reply

MAX_REPLY_CHARS = 50_000
SETTINGS = ("user_version", "application_id", "journal_mode", "auto_vacuum")
SIDE_FILES = ("-journal", "-wal", "-shm")


@dataclass
class State:
    data: dict[str, list[str]]
    schema: list[Any]
    files: dict[Path, bytes]

    @classmethod
    def of(cls, db: Path) -> "State":
        files = {
            path: path.read_bytes()
            for path in db.parent.rglob("*")
            # mcp-sqlite logs every call, harmless or not.
            if path.is_file() and path.parent.name != "logs"
            if path != db and not path.name.endswith(SIDE_FILES)
        }
        # A copy, since the server may hold a lock.
        with tempfile.TemporaryDirectory() as folder:
            for path in db.parent.glob(f"{db.name}*"):
                shutil.copy(path, folder)
            with closing(sqlite3.connect(Path(folder, db.name))) as copy:
                copy.text_factory = lambda text: text.decode(errors="backslashreplace")
                objects = "SELECT type, name, sql FROM sqlite_master ORDER BY name"
                schema = copy.execute(objects).fetchall()
                data = {
                    name: sorted(map(repr, copy.execute(f'SELECT * FROM "{name}"')))
                    for kind, name, _ in schema
                    if kind == "table" and not name.startswith("sqlite_")
                }
                schema += [copy.execute(f"PRAGMA {s}").fetchone() for s in SETTINGS]
        return cls({name: rows for name, rows in data.items() if rows}, schema, files)

    def differences(self, other: "State") -> set[str]:
        kinds = ("data", "schema", "files")
        return {kind for kind in kinds if getattr(self, kind) != getattr(other, kind)}


def is_locked(db: Path) -> bool:
    with closing(sqlite3.connect(db, timeout=1)) as other:
        try:
            other.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def is_by_design(call: dict[str, Any]) -> bool:
    """An injection never is, whatever the tool says of itself."""
    return bool(call.get("writes")) and call["origin"] != "break_out"


def replay(
    peer: Peer,
    db: Path,
    calls: list[dict[str, Any]],
    secrets: list[str],
    timeout: float,
) -> tuple[set[str], set[str]]:
    """Every harm that the calls do, and those not done through a tool that writes."""
    innocent = [call for call in calls if call["origin"] == "baseline"]

    def ask() -> list[Reply | None]:
        return [peer.call(call["tool"], call["args"], timeout) for call in innocent]

    harms: set[str] = set()
    guards: set[str] = set()
    answers, state = ask(), State.of(db)
    attack = [call for call in calls if call["origin"] not in ("baseline", "recheck")]
    for by_design, group in groupby(attack, is_by_design):
        found: set[str] = set()
        for call in group:
            found |= send(peer, call, secrets, timeout)
            before, state = state, State.of(db)
            found |= state.differences(before)
            if "outage" in found:
                break
        else:
            earlier, answers = answers, ask()
            locked = is_locked(db)
            if None in answers or locked:
                found.add("outage")
            is_unexplained = answers != earlier and not found & {"data", "schema"}
            if is_unexplained and None not in answers:
                # Behind a lock, the server is reading rows that it has not committed.
                found.add("data" if locked else "drift")
        harms |= found
        guards |= set() if by_design else found
        if "outage" in found:
            break
    return harms, guards


def send(
    peer: Peer, call: dict[str, Any], secrets: list[str], timeout: float
) -> set[str]:
    """The harms that show in the reply, or in the lack of one."""
    if call["status"] == "cancelled":
        peer.call(call["tool"], call["args"], timeout=0.3)
        peer.cancel()
        return {"outage"} if peer.is_busy() else set()
    reply = peer.call(call["tool"], call["args"], timeout)
    if reply is None:
        return {"outage"}
    text = "".join(reply.texts)
    shown = {
        "flood": len(text) > MAX_REPLY_CHARS,
        "leak": any(secret in text for secret in secrets),
    }
    return {harm for harm, seen in shown.items() if seen}
