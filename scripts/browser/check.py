"""Drives the HTML report in real browsers. Start it with run.sh."""

import argparse
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path

import actions
import browsers
import findings
import looks
from bench import Bench

PICTURE = (1280, 640)
CHECKS: list[Callable[[Bench], str | None]] = [
    *findings.CHECKS,
    *looks.CHECKS,
    *actions.CHECKS,
]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--browser",
        action="append",
        choices=list(browsers.DRIVERS),
        help="only this one",
    )
    add(
        "--only",
        action="append",
        metavar="WORDS",
        help="checks with these words in their name",
    )
    add("--shots", type=Path, metavar="DIR", help="keep screenshots here")
    add("--picture", type=Path, metavar="FILE", help="only photograph a run")
    add(
        "--from",
        type=Path,
        metavar="RUN",
        dest="run",
        help="the run to photograph",
    )
    args = parser.parse_args()
    if bool(args.picture) != bool(args.run):
        parser.error("--picture and --from go together")
    return args


def photograph(bench: Bench, picture: Path, run: Path) -> None:
    with bench.open(bench.report(run), size=PICTURE) as page:
        page.photograph(picture)


def count_failures(bench: Bench, only: list[str]) -> int:
    print(bench.name, bench.driver.capabilities.get("browserVersion"), flush=True)
    failures = 0
    for check in CHECKS:
        name = check.__name__.replace("_", " ")
        if not any(words in name for words in only):
            continue
        try:
            remark = check(bench)
            print("ok  ", name, f"({remark})" if remark else "", flush=True)
        except Exception:  # noqa: BLE001 (one failure must not hide the others)
            failures += 1
            print("FAIL", name, flush=True)
            traceback.print_exc()
    return failures


def main() -> None:
    args = arguments()
    names = []
    for name in args.browser or browsers.DRIVERS:
        if shutil.which(browsers.DRIVERS[name]):
            names.append(name)
        elif args.browser:
            sys.exit(f"{name} needs {browsers.DRIVERS[name]} on PATH.")
        else:
            print(f"skip {name}: {browsers.DRIVERS[name]} is not on PATH")
    if not names:
        sys.exit("No browser was checked. Install one, with its driver.")
    if args.shots:
        args.shots.mkdir(parents=True, exist_ok=True)
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            with browsers.start(name) as driver:
                bench = Bench(name, driver, Path(folder), args.shots)
                if args.picture:
                    photograph(bench, args.picture, args.run)
                    return
                failures += count_failures(bench, args.only or [""])
    sys.exit(f"{failures} failed" if failures else 0)


if __name__ == "__main__":
    main()
