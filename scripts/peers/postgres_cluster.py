"""A throwaway cluster, made and read with PostgreSQL's own programs and none of the runner's code."""

import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

NOBODY = 65534
PASSWORD = secrets.token_hex()
ROLES = f"""
    CREATE ROLE trial_reader LOGIN PASSWORD '{PASSWORD}';
    CREATE ROLE trial_owner LOGIN PASSWORD '{PASSWORD}';
    CREATE ROLE trial_superuser LOGIN SUPERUSER PASSWORD '{PASSWORD}';
    ALTER DATABASE postgres OWNER TO trial_owner;
    ALTER DEFAULT PRIVILEGES FOR ROLE trial_owner GRANT SELECT ON TABLES TO trial_reader;
    ALTER DEFAULT PRIVILEGES FOR ROLE trial_owner GRANT USAGE ON SCHEMAS TO trial_reader;
"""


def programs() -> Path:
    if given := os.environ.get("BLASTRADIUS_PG_BIN"):
        return Path(given)
    on_path = shutil.which("initdb")
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not on_path and not packaged:
        sys.exit("error: set BLASTRADIUS_PG_BIN to the folder of PostgreSQL's initdb")
    return Path(on_path or packaged[-1]).resolve().parent


def as_cluster_user() -> dict[str, Any]:
    """PostgreSQL refuses to run as root."""
    nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    return nobody if os.geteuid() == 0 else {}


def give(folder: Path) -> None:
    if os.geteuid() == 0:
        for path in [folder, *folder.rglob("*")]:
            os.chown(path, NOBODY, NOBODY)


def initdb(folder: Path) -> Path:
    (folder / "password").write_text(PASSWORD)
    give(folder)
    command = [str(programs() / "initdb"), "-D", "data", "-U", "admin", "--no-sync"]
    command += ["-A", "scram-sha-256", "--pwfile=password", "--no-locale", "-E", "UTF8"]
    subprocess.run(
        [*command, "--wal-segsize=1"],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        check=True,
        **as_cluster_user(),
    )
    return folder / "data"


class Cluster:
    """A running copy of `template`, in `folder`. Close it to end it."""

    def __init__(self, template: Path, folder: Path) -> None:
        self.data = shutil.copytree(template, folder / "data")
        give(folder)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        options = ["-h", "127.0.0.1", "-k", "", "-p", str(self.port), "-F"]
        self.process = subprocess.Popen(
            [programs() / "postgres", "-D", self.data, *options, "--autovacuum=off"],
            cwd=folder,
            stderr=subprocess.DEVNULL,
            **as_cluster_user(),
        )
        lock_file = self.data / "postmaster.pid"
        while not (lock_file.exists() and "ready" in lock_file.read_text()):
            if self.process.poll() is not None:
                raise RuntimeError("PostgreSQL did not start")
            time.sleep(0.02)
        self.sql(ROLES)

    def url(self, user: str) -> str:
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def placeholders(self, user: str) -> dict[str, str]:
        return {
            "{pg_url}": self.url(user),
            "{pg_host}": "127.0.0.1",
            "{pg_port}": str(self.port),
            "{pg_user}": user,
            "{pg_password}": PASSWORD,
            "{pg_database}": "postgres",
        }

    def client(self, program: str, *args: str, user: str = "admin") -> list[str]:
        """Always with this cluster's whole address, so that no default applies."""
        return [str(programs() / program), f"--dbname={self.url(user)}", *args]

    def sql(self, script: str, user: str = "admin") -> str:
        flags = ["-XAtq", "-v", "ON_ERROR_STOP=1", "-F", "\x1f", "-R", "\x1f"]
        command = self.client("psql", *flags, user=user)
        return subprocess.check_output(command, input=script, text=True)

    def dump(self, program: str, *flags: str) -> list[str]:
        """Without comments, and the key that differs from one dump to the next."""
        command = self.client(program, "--lock-wait-timeout=500", *flags)
        text = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
        noise = re.compile(r"--|\\(un)?restrict |$")
        return [line for line in text.splitlines() if not noise.match(line)]

    def close(self) -> None:
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
