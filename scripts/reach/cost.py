#!/usr/bin/env python3
"""Measures what watching costs, beside the same work on a system that cannot watch.

That system is this one, under a filter that refuses seccomp's user notification. Servers are then
confined as ever. A map that is not watched also sends no probe for paths, programs or code, so its
ratio is that of watching and probing together. Prints Markdown.
"""

import argparse
import ctypes
import errno
import json
import platform
import resource
import statistics
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from check import ROOT, install

SECCOMP_CALL = {"x86_64": 317, "aarch64": 277}
NEW_LISTENER = 8


def refuse_notification() -> None:
    """For this process and all that it starts."""
    load, jump_if_equal, jump_if_set, answer = 0x20, 0x15, 0x45, 0x06
    call, second_argument = 0, 24
    steps = [
        (load, 0, 0, call),
        (jump_if_equal, 0, 3, SECCOMP_CALL[platform.machine()]),
        (load, 0, 0, second_argument),
        (jump_if_set, 0, 1, NEW_LISTENER),
        (answer, 0, 0, 0x0005_0000 | errno.EINVAL),
        (answer, 0, 0, 0x7FFF_0000),
    ]
    code = ctypes.create_string_buffer(
        b"".join(struct.pack("HBBI", *step) for step in steps)
    )
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    no_new_privileges, set_seccomp, as_filter = 38, 22, 2
    if prctl(no_new_privileges, 1, 0, 0, 0) or prctl(
        set_seccomp, as_filter, program, 0, 0
    ):
        raise OSError(ctypes.get_errno(), "cannot install the filter")


def measure(command: list[str], watched: bool) -> tuple[float, float, str]:
    """Gives the seconds of the clock and of the CPU, and what the command printed."""

    def cpu() -> float:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        start, cpu_before = time.perf_counter(), cpu()
        before = None if watched else refuse_notification
        output = subprocess.check_output(
            command, cwd=folder, preexec_fn=before, text=True
        )
        return time.perf_counter() - start, cpu() - cpu_before, output


def row(name: str, command: list[str], rounds: int) -> None:
    runs = [
        [measure(command, watched) for watched in (False, True)] for _ in range(rounds)
    ]
    blind, watched = (
        statistics.median(pair[side][0] for pair in runs) for side in (0, 1)
    )
    cpu = statistics.median(pair[1][1] / pair[0][1] for pair in runs)
    work = ""
    if "map" in command:
        maps = [json.loads(output) for _, _, output in runs[0]]
        if [found["observed"] for found in maps] != [False, True]:
            raise SystemExit(
                "one side was not as it should be: can this system watch a server?"
            )
        work = " and ".join(
            f"{found['calls']} calls in {found['starts']} starts" for found in maps
        )
    print(
        f"| {name} | {blind:.1f} s | {watched:.1f} s | {watched / blind:.2f} | {cpu:.2f} | {work} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--binary", type=Path, default=ROOT / "target/release/blastradius"
    )
    parser.add_argument("--packages", type=Path, default=ROOT / "target/reach")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["map", "reproduce"])
    options = parser.parse_args()
    binary = str(options.binary.resolve())
    print(
        "| Work | Not watched | Watched | Ratio | Ratio of CPU | |\n|---|---|---|---|---|---|"
    )
    if options.only != "reproduce":
        python = install(options.packages.resolve(), "python")[0]
        server = [python, str(ROOT / "scripts/bench/ten_tools.py"), "{db}"]
        row(
            "`map` of ten tools",
            [binary, "map", "--json", "--", *server],
            options.rounds,
        )
    if options.only != "map":
        row("`reproduce`", [binary, "reproduce"], options.rounds)


if __name__ == "__main__":
    main()
