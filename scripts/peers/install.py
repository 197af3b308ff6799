"""Installing the packages of peers.toml, outside the source tree."""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

HERE = Path(__file__).resolve().parent
TABLE = tomllib.loads((HERE / "peers.toml").read_text())


@dataclass(frozen=True)
class Package:
    command: str
    registry: Literal["crates.io", "PyPI", "npm"]
    package: str
    version: str
    program: str = ""
    # From PyPI: what is installed with it, or in place of its own dependencies.
    beside: Sequence[str] = ()
    own_dependencies: bool = True
    # From npm: it needs `sqlite3`, which is built here against the system's SQLite.
    builds_sqlite3: bool = False

    def __str__(self) -> str:
        return f"{self.package} {self.version}"


PACKAGES = {name: Package(name, **keys) for name, keys in TABLE["packages"].items()}


def peers_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    ours = Path(os.environ.get("BLASTRADIUS_CACHE") or cache / "blastradius")
    return ours.absolute() / "peers"


def require_node() -> None:
    """DBHub needs it to run as well as to install, and fails obscurely on an older one."""
    found = "none"
    if shutil.which("node"):
        found = subprocess.check_output(["node", "--version"], text=True).strip()
        if int(found.removeprefix("v").split(".")[0]) >= 22:
            return
    sys.exit(f"error: the peers need Node 22 or later first on PATH; found {found}")


def steps(package: Package, folder: Path) -> list[list[str]]:
    where = str(folder)
    match package.registry:
        case "crates.io":
            crate = f"{package.package}@{package.version}"
            return [["cargo", "install", "--locked", "--root", where, crate]]
        case "PyPI":
            if sys.version_info[:2] < (3, 12):
                sys.exit(
                    "error: the peers need Python 3.12 or later; run this with one"
                )
            venv = [sys.executable, "-m", "venv", where]
            pip = [f"{where}/bin/pip", "install", "-q", "--disable-pip-version-check"]
            itself = f"{package.package}=={package.version}"
            if package.own_dependencies:
                return [venv, [*pip, itself, *package.beside]]
            return [venv, [*pip, *package.beside], [*pip, "--no-deps", itself]]
        case "npm":
            npm = ["npm", "install", "--no-audit", "--no-fund", "--save-exact"]
            npm += ["--prefix", where, f"{package.package}@{package.version}"]
            if not package.builds_sqlite3:
                return [npm]
            node = Path(shutil.which("node") or "node").resolve().parent.parent
            build = [f"{where}/node_modules/.bin/node-gyp", "rebuild", "--sqlite=/usr"]
            build += [f"--nodedir={node}", f"--directory={where}/node_modules/sqlite3"]
            return [[*npm, "--ignore-scripts"], build]


def install(command: str) -> Path:
    """Install the package unless that is done, put it on PATH, and give its program."""
    package = PACKAGES[command]
    if package.registry == "npm":
        require_node()
    folder = peers_folder() / f"{command}-{package.version}"
    # Written last, so that an interrupted installation is carried out again.
    done = folder / ".installed"
    if not done.exists():
        print(f"Installing {package}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        for step in steps(package, folder):
            if not shutil.which(step[0]):
                sys.exit(f"error: {package} needs {step[0]} on PATH")
            if subprocess.run(step, stdout=sys.stderr, check=False).returncode:
                sys.exit(f"error: could not install {package}; see above")
    usual = "node_modules/.bin" if package.registry == "npm" else "bin"
    wanted = package.program or f"{usual}/{command}"
    program = next(folder.glob(wanted), None)
    if program is None:
        sys.exit(f"error: {folder} has no {wanted}; remove it and try again")
    if not os.access(program, os.X_OK):
        program.chmod(0o755)
    done.touch()
    put_on_path(command, program)
    return program


def put_on_path(command: str, program: Path) -> None:
    """Target files name a server by its command."""
    link = peers_folder() / "bin" / command
    if link.resolve() != program.resolve():
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(program)
    if str(link.parent) not in os.get_exec_path():
        os.environ["PATH"] = f"{link.parent}{os.pathsep}{os.environ['PATH']}"
