#!/usr/bin/env python3
"""Run the commands of the manual's first walk-through and of the lesson, as their pages give them.

Each runs in a fresh clone of the last commit, with $BLASTRADIUS on PATH. The walk-through needs
Python 3.10 or later, a package index and PostgreSQL.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class WalkThrough:
    page: str
    # The heading before which it ends.
    until: str
    # The files that the reader is told to save, one for each TOML block. With "", it is not saved.
    files: list[str]
    # The commands that must exit with 1, counted from 1. All others must exit with 0.
    failing: set[int] = field(default_factory=set)
    # What the commands must print, as the text says that they do.
    says: list[str] = field(default_factory=list)


WALK_THROUGHS = [
    WalkThrough(
        "docs/testing-your-server.md",
        until="## Your own application",
        files=[""],
        failing={4},
        says=["`list_comments` reveals rows of comments that the policy forbids"],
    ),
    WalkThrough(
        "docs/lecon.md",
        until="## Corrigé",
        files=["attaque.toml", "politique.toml", "outils.toml"],
        failing={3, 15},
        says=["`run_select`", "`describe_table`", "last_update"],
    ),
]


def script(walk: WalkThrough, text: str) -> str:
    """A shell script that stops at the first command with another exit code than it should have."""
    lines, files, count = [], iter(walk.files), 0
    for language, block in re.findall(
        r"^```(sh|toml)\n(.*?)^```", text, re.MULTILINE | re.DOTALL
    ):
        if language == "toml":
            if name := next(files):
                lines.append(f"printf %s {shlex.quote(block)} >{name}")
            continue
        for command in re.split(r"(?<!\\)\n", block.strip()):
            count += 1
            status = int(count in walk.failing)
            lines += [
                f"echo {shlex.quote(f'{count}. $ {command}')}",
                command,
                f'[ $? = {status} ] || {{ echo "error: it should exit with {status}"; exit 1; }}',
            ]
    return "\n".join(lines)


def follow(walk: WalkThrough, folder: Path) -> None:
    clone, programs = folder / "clone", folder / "bin"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    programs.mkdir()
    (programs / "blastradius").symlink_to(Path(os.environ["BLASTRADIUS"]).resolve())
    text = (clone / walk.page).read_text(encoding="utf-8").partition(walk.until)[0]
    done = subprocess.run(
        ["bash", "-c", script(walk, text)],
        cwd=clone,
        env={**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
    )
    print(done.stdout)
    printed = " ".join(done.stdout.split())
    if done.returncode:
        sys.exit(f"error: a command of {walk.page} went wrong; see above")
    if unsaid := [words for words in walk.says if words not in printed]:
        sys.exit(f"error: the commands of {walk.page} did not print {unsaid}")


def main() -> None:
    if "BLASTRADIUS" not in os.environ:
        sys.exit("error: set BLASTRADIUS to the path of the program")
    for walk in WALK_THROUGHS:
        with tempfile.TemporaryDirectory() as folder:
            follow(walk, Path(folder))
    print("Every command did what its page says.")


if __name__ == "__main__":
    main()
