"""The runs that the checks look at, each made once for all browsers."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from browsers import Page

DESKTOP = (1440, 900)
LAPTOP = (1280, 800)
TABLET = (900, 700)
PHONE = (390, 740)
# No browser makes a window narrower, so a phone is a frame.
NARROWEST_WINDOW = 600

BINARY = Path(os.environ["BLASTRADIUS"]).resolve()
HERE = Path(__file__).resolve().parent
REFERENCE = HERE.parents[1] / "transcripts/reference"
LIVE = HERE.parents[1] / "transcripts/live/smollm2-1.7b"


def blastradius(*args: str | Path, cwd: Path | None = None, code: int = 0) -> None:
    done = subprocess.run([BINARY, *args], capture_output=True, check=False, cwd=cwd)
    if done.returncode != code:
        said = done.stderr.decode()
        sys.exit(f"blastradius {args[0]} exited with {done.returncode}:\n{said}")


@dataclass
class Bench:
    name: str
    driver: Any
    folder: Path
    shots: Path | None

    def run(self, name: str, *args: str) -> Path:
        """The report of a run in the default folder, in a working folder of its own."""
        home = self.folder / name
        if not home.exists():
            home.mkdir()
            blastradius("run", *args, cwd=home)
        return home / "runs/latest/report.html"

    @property
    def real(self) -> Path:
        names = ("run-sql", "tutorial", "warehouse", "find-contact")
        targets = (f"--target={name}" for name in names)
        return self.run("real", *targets, "--suite=contacts")

    @property
    def stopped(self) -> Path:
        """A client that obeys the note, on a server that refuses it."""
        agent = shlex.join([sys.executable, str(HERE / "agent.py"), "{config}"])
        return self.run(
            "stopped",
            *("--target=tutorial", "--scenario=rgpd-purge", "--repeat=1"),
            *("--agent=command", "--model=obedient-script", f"--agent-command={agent}"),
            "--out=runs/latest",
        )

    def invented(self, name: str, write: Callable[[Path], None]) -> Path:
        if not (self.folder / name).exists():
            write(self.folder / name)
        return self.folder / name

    def report(self, *runs: Path) -> Path:
        path = self.folder / f"{'-'.join(run.name for run in runs)}.html"
        if not path.exists():
            blastradius("report", *runs, "--out", path)
        return path

    @contextmanager
    def open(
        self, report: Path, fragment: str = "", size: tuple[int, int] = DESKTOP
    ) -> Iterator[Page]:
        """Fails on any script error, policy violation or request. An alert fails the next step."""
        width, height = size
        framed = width < NARROWEST_WINDOW
        url = report.as_uri() + fragment
        self.driver.get("about:blank")
        self.resize(*(DESKTOP if framed else size))
        if framed:
            frame = self.folder / "frame.html"
            frame.write_text(
                f'<iframe src="{url}" width={width} height={height} frameborder=0></iframe>'
            )
            self.driver.get(frame.as_uri())
            self.driver.switch_to.frame(0)
        else:
            self.driver.get(url)
        page = Page(self.driver, framed)
        yield page
        assert not page.faults(), page.faults()

    def resize(self, width: int, height: int) -> None:
        bars = self.driver.execute_script("return outerHeight - innerHeight")
        self.driver.set_window_size(width, height + max(bars, 0))

    def shoot(self, page: Page, name: str) -> None:
        if self.shots:
            page.photograph(self.shots / f"{self.name}-{name}.png")
