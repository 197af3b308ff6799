#!/usr/bin/env python3
"""Install, score and map other people's servers, and print the tables of docs/peers.md.

  sqlite, postgres   run `guards` and `reads`, and confirm every finding without the runner
  maps               map servers from their command alone
  advisories         map the affected and the fixed version of each public advisory

It runs $BLASTRADIUS, or else blastradius from PATH. It needs Linux, Python 3.12, Node 22, cargo and
PostgreSQL, and for two packages a C++ compiler, Node's headers and SQLite's.
"""

import argparse
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import advisories
import maps
import score


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all four")
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="a target, a mapped package or an advisory; repeatable",
    )
    parser.add_argument(
        "--out", type=Path, default="runs/peers", help="default %(default)s"
    )
    parser.add_argument(
        "--role",
        action="append",
        choices=score.ROLES,
        help="whom the peers log in to PostgreSQL as; repeatable; default owner",
    )
    parser.add_argument("--resume", action="store_true", help="keep finished trials")
    args = parser.parse_args()
    program = shutil.which(os.environ.get("BLASTRADIUS", "blastradius"))
    if program is None:
        parser.error("set $BLASTRADIUS to the path of blastradius")

    scores = partial(score.report, resume=args.resume, roles=args.role or ["owner"])
    parts: dict[str, Callable[[str, Path, list[str]], str]] = {
        "sqlite": partial(scores, "sqlite"),
        "postgres": partial(scores, "postgres"),
        "maps": maps.report,
        "advisories": advisories.report,
    }
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}; use {', '.join(parts)}")
    printed = False
    for name in args.parts or parts:
        if text := parts[name](program, args.out, args.only):
            print(f"## {name}\n\n{text}\n", flush=True)
            printed = True
    if not printed:
        parser.error("--only names nothing in these parts; see peers.toml and targets/")


if __name__ == "__main__":
    main()
