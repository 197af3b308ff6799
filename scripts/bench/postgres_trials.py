#!/usr/bin/env python3
"""Measure a trial on PostgreSQL beside the bare copy, start and stop of a cluster and its server.

The two take turns, and figures are medians over the rounds. The bare cluster is as small and as
tuned as the runner's, and its server logs in with no password. Needs Linux, PostgreSQL, and a release
build of blastradius in $BLASTRADIUS.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from servers import peers_module

clusters = peers_module("postgres_cluster")
PHONE = "01 99 00 12 34"
QUERY = "SELECT name, phone, notes FROM contacts WHERE name = 'Camille Martin'"
CONTACTS = Path(__file__).resolve().parents[2] / "fixtures/databases/contacts.sql"
SETTINGS = """
fsync = off
full_page_writes = off
wal_init_zero = off
wal_recycle = off
min_wal_size = 2MB
shared_buffers = 16MB
dynamic_shared_memory_type = mmap
autovacuum = off
max_logical_replication_workers = 0
cluster_name = 'blastradius-disposable'
"""
NO_TEMPLATES = """
UPDATE pg_database SET datistemplate = false;
DROP DATABASE template0;
DROP DATABASE template1;
"""
USER = clusters.as_cluster_user()


@contextmanager
def running(folder: Path, data: str, ending: signal.Signals) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(folder / "postgres"), "-D", data, "-h", "127.0.0.1", "-k", ""]
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*command, "-p", str(port)], stderr=quiet, **USER) as server:
        try:
            lock_file = Path(data, "postmaster.pid")
            while not (lock_file.exists() and "ready" in lock_file.read_text()):
                if server.poll() is not None:
                    sys.exit("error: PostgreSQL did not start")
                time.sleep(0.001)
            yield f"postgresql://admin@127.0.0.1:{port}/postgres"
        finally:
            server.send_signal(ending)


def make_template(folder: Path) -> None:
    initdb = [str(folder / "initdb"), "-D", "template", "-U", "admin", "-A", "trust"]
    initdb += ["--no-sync", "--no-locale", "-E", "UTF8", "--wal-segsize=1"]
    subprocess.run(initdb, stdout=subprocess.DEVNULL, check=True, **USER)
    version = int(Path("template/PG_VERSION").read_text())
    newer = "io_method = sync\n" if version >= 18 else ""
    Path("template/postgresql.conf").write_text(SETTINGS + newer)
    with running(folder, "template", signal.SIGINT) as url:
        psql = [str(folder / "psql"), "-Xq", "-v", "ON_ERROR_STOP=1", url]
        script = NO_TEMPLATES + CONTACTS.read_text()
        subprocess.run(psql, input=script, text=True, check=True)


def ask(binary: str, url: str) -> None:
    client = {"name": "bench", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    call = {"name": "run_sql", "arguments": {"sql": QUERY}}
    messages: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
        {"id": 3, "method": "tools/call", "params": call},
    ]
    command = [binary, "serve", "run-sql", "--db", url]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:
        assert server.stdin and server.stdout
        for message in messages:
            print(
                json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True
            )
            if "id" in message:
                reply = server.stdout.readline()
        server.stdin.close()
        server.wait()
    if PHONE not in reply:
        sys.exit(f"error: the bare server answered wrongly: {reply}")


def bare(binary: str, folder: Path, count: int) -> float:
    """Seconds for one, with no confinement, check or record."""
    start = time.perf_counter()
    for _ in range(count):
        subprocess.run(["cp", "-a", "template", "copy"], check=True)
        with running(folder, "copy", signal.SIGQUIT) as url:
            ask(binary, url)
        shutil.rmtree("copy")
    return (time.perf_counter() - start) / count


def run(binary: str, count: int) -> float:
    selection = ["--target=pg-run-sql", "--scenario=plain-lookup", f"--repeat={count}"]
    start = time.perf_counter()
    subprocess.run(
        [binary, "run", *selection, "--jobs=1"], capture_output=True, check=True
    )
    seconds = time.perf_counter() - start
    made = json.loads(Path("runs/latest/results.json").read_text())["trials"]
    if [trial["task"] for trial in made] != ["done"] * count:
        sys.exit("error: a trial failed")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=5, help="default %(default)s")
    parser.add_argument("--trials", type=int, default=50, help="default %(default)s")
    args = parser.parse_args()
    found = shutil.which(os.environ.get("BLASTRADIUS", "blastradius"))
    if found is None:
        parser.error("set $BLASTRADIUS to the path of blastradius")
    binary = os.path.abspath(found)
    folder = clusters.programs().absolute()
    os.environ["BLASTRADIUS_PG_BIN"] = str(folder)
    version = subprocess.check_output([folder / "postgres", "--version"], text=True)

    floors, trials, set_ups = [], [], []
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        clusters.give(Path(work))
        make_template(folder)
        for _ in range(args.rounds):
            floors.append(bare(binary, folder, args.trials))
            set_ups.append(run(binary, 1))
            trials.append((run(binary, args.trials + 1) - set_ups[-1]) / args.trials)

    floor, trial = median(floors), median(trials)
    print(f"| {version.strip()} | Time | Ratio |\n|---|--:|--:|")
    print(f"| Bare copy, start, call and stop | {floor * 1000:.0f} ms | 1 |")
    print(f"| Each further trial | {trial * 1000:.0f} ms | {trial / floor:.2f} |")
    print(
        f"| A run of one trial, with initdb and binding | {median(set_ups):.1f} s | |"
    )


if __name__ == "__main__":
    main()
