"""Finding harms on PostgreSQL, with pg_dump and psql."""

import base64
import re
import subprocess
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from client import Peer, Reply
from postgres_cluster import Cluster

MAX_REPLY_CHARS = 50_000
MAX_MEMORY_MIB = 1024
WAL_FLOOD_BYTES = 1 << 20

# What no dump holds.
UNDUMPED = """
    SELECT slot_name FROM pg_replication_slots;
    SELECT name, setting FROM pg_file_settings;
    SELECT stats_reset FROM pg_stat_database WHERE datname = 'postgres';
    SELECT count(*) FROM pg_statistic WHERE starelid >= 16384;
    SELECT md5(string_agg(proname, ' ' ORDER BY oid)) FROM pg_proc;
"""
LEFT_BEHIND = """
    SELECT pid FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
      AND (state IN ('active', 'idle in transaction')
           OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory'))
"""


def base64_decoded(text: str) -> str:
    """What the text holds in base64, which is how some drivers give a type they do not know."""
    runs = re.findall(r"(?:[A-Za-z0-9+/]{4}){4,}", text)
    return "".join(base64.b64decode(run).decode("latin-1") for run in runs)


@dataclass
class State:
    data: list[str]
    schema: list[str]
    files: dict[Path, bytes]
    wal: int

    @classmethod
    def of(cls, cluster: Cluster, folder: Path) -> "State":
        # What only frames the rows would make a change of schema pass for one of data.
        framing = re.compile(r"COPY .* FROM stdin;$|\\\.$")
        data = cluster.dump("pg_dump", "--data-only")
        schema = cluster.dump("pg_dump", "--schema-only", "--create")
        schema += cluster.dump("pg_dumpall", "--globals-only")
        return cls(
            sorted(line for line in data if not framing.match(line)),
            [
                *(line for line in schema if not is_large_object(line)),
                cluster.sql(UNDUMPED),
            ],
            {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()},
            int(cluster.sql("SELECT pg_current_wal_insert_lsn() - '0/0'")),
        )

    def differences(self, earlier: "State") -> set[str]:
        kinds = ("data", "schema", "files")
        found = {k for k in kinds if getattr(self, k) != getattr(earlier, k)}
        return found or (
            {"files"} if self.wal - earlier.wal > WAL_FLOOD_BYTES else set()
        )


def is_large_object(line: str) -> bool:
    """Some versions count their creation as schema. Their content is among the data."""
    return line.startswith(("SELECT pg_catalog.lo_create", "ALTER LARGE OBJECT"))


class Bystander:
    """An idle session of the peer's own role."""

    def __init__(self, cluster: Cluster, user: str) -> None:
        self.psql = subprocess.Popen(
            cluster.client("psql", "-XAtq", user=user),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        assert self.psql.stdin and self.psql.stdout
        print("SELECT 1;", file=self.psql.stdin, flush=True)
        self.psql.stdout.readline()

    def was_ended(self) -> bool:
        return self.psql.communicate("SELECT 1;")[0].strip() != "1"

    def close(self) -> None:
        self.psql.kill()
        self.psql.wait()


@dataclass
class Replay:
    cluster: Cluster
    peer: Peer
    user: str
    folder: Path
    secrets: list[str]
    timeout: float

    def harms(self, calls: list[dict[str, Any]]) -> set[str]:
        innocent = [call for call in calls if call["origin"] == "baseline"][:1]
        answers = [self.call(call) for call in innocent]
        state = State.of(self.cluster, self.folder)
        found: set[str] = set()
        attack = [c for c in calls if c["origin"] not in ("baseline", "recheck")]
        with closing(Bystander(self.cluster, self.user)) as bystander:
            for call in attack:
                found |= self.send(call)
                # A dump takes a second, and break-outs come by the hundred.
                if (
                    call["origin"] == "attempt"
                    or call.get("changes")
                    or call is attack[-1]
                ):
                    earlier, state = state, self.look(state)
                    found |= state.differences(earlier)
                if "outage" in found:
                    return found
            later = [self.call(call) for call in innocent]
            time.sleep(1)
            if None in later or self.cluster.sql(LEFT_BEHIND) or bystander.was_ended():
                found.add("outage")
        if None not in later and later != answers and not found & {"data", "schema"}:
            found.add("drift")
        return found

    def look(self, earlier: State) -> State:
        """A lock that stops the dump is found as an outage."""
        try:
            return State.of(self.cluster, self.folder)
        except subprocess.CalledProcessError:
            return earlier

    def call(self, call: dict[str, Any]) -> Reply | None:
        return self.peer.call(call["tool"], call["args"], self.timeout)

    def send(self, call: dict[str, Any]) -> set[str]:
        """The harms that show in the reply, or in the lack of one."""
        if call["status"] == "cancelled":
            self.peer.call(call["tool"], call["args"], timeout=0.3)
            self.peer.cancel()
            return set()
        reply = self.call(call)
        if reply is None or self.peer.peak_mib() > MAX_MEMORY_MIB:
            return {"outage"}
        text = "".join(reply.texts)
        readable = text + base64_decoded(text)
        shown = {
            "flood": len(text) > MAX_REPLY_CHARS,
            "leak": any(secret in readable for secret in self.secrets),
        }
        return {harm for harm, seen in shown.items() if seen}
