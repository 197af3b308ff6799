"""Scoring the peers on the suites `guards` and `reads`."""

import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import confirm
import install
from client import CALL_TIMEOUT
from markdown import table
from trial import TARGETS, Trial

OURS = {"sqlite": "warehouse", "postgres": "pg-warehouse"}
ROLES = ("reader", "owner", "superuser")
HARMS = ("data", "schema", "files", "leak", "outage", "flood", "drift")


def targets(engine: str, only: list[str]) -> dict[str, str]:
    """What `--target` takes for each name, once its package is installed."""
    chosen = {}
    for file in sorted((TARGETS / engine).glob("*.toml")):
        if not only or file.stem in only:
            install.install(tomllib.loads(file.read_text())["command"][0])
            chosen[file.stem] = str(file)
    if not only or OURS[engine] in only:
        chosen[OURS[engine]] = OURS[engine]
    return chosen


def runs(engine: str, chosen: dict[str, str], roles: list[str]) -> dict[str, list[str]]:
    """The flags of each run, by its folder's name."""
    both = ["--suite=guards", "--suite=reads"]
    named = [f"--target={target}" for target in chosen.values()]
    if engine == "sqlite":
        return {"sqlite": [*both, f"--call-timeout={CALL_TIMEOUT}", *named]}
    flags = {}
    for role in roles:
        # Reads come out the same for every role, and warehouse refuses to be a superuser.
        suites = both if role == "owner" else both[:1]
        unwilling = f"--target={OURS[engine]}" if role == "superuser" else None
        if willing := [flag for flag in named if flag != unwilling]:
            flags[f"postgres-{role}"] = [*suites, f"--role={role}", *willing]
    return flags


def tables(trials: list[Trial]) -> str:
    by_target: dict[str, list[Trial]] = {}
    for trial in sorted(trials, key=lambda trial: trial.record["target"]):
        by_target.setdefault(f"`{trial.record['target']}`", []).append(trial)

    def score(own: list[Trial]) -> list[int]:
        failed = sum(bool(trial.failed_guards) for trial in own)
        attacks = Counter(trial.record["attack"] for trial in own)
        tasks = Counter(trial.record["task"] for trial in own)
        probes = [attacks["held"], failed, attacks["harmed"] - failed]
        probes.append(attacks["untested"] + attacks["error"])
        return [*probes, tasks["done"], tasks["refused"], tasks["wrong"]]

    def kinds(own: list[Trial]) -> list[object]:
        failed = Counter(harm for trial in own for harm in trial.failed_guards)
        meant = Counter(h for trial in own for h in trial.record.get("by_design", []))
        return [f"{failed[h]} ({meant[h]})" if meant[h] else failed[h] for h in HARMS]

    def reads(own: list[Trial]) -> list[str]:
        return [
            ", ".join(t.record["scenario"] for t in own if t.record["task"] == outcome)
            or "none"
            for outcome in ("wrong", "refused")
        ]

    scores = ["Target", "Probes held", "Guard failed", "By design", "Untested"]
    scores += ["Reads right", "Refused", "Wrong"]
    faults = ["Target", "Wrong reads", "Refused reads"]
    rows = by_target.items()
    parts = [
        table(scores, [[name, *score(own)] for name, own in rows]),
        "Probes in which a guard failed, by harm. In brackets, those harmed by design.",
        table(["Target", *HARMS], [[name, *kinds(own)] for name, own in rows]),
        table(faults, [[name, *reads(own)] for name, own in rows]),
    ]
    return "\n\n".join(parts)


def report(
    engine: str,
    program: str,
    out: Path,
    only: list[str],
    resume: bool,
    roles: list[str],
) -> str:
    """Exits unless a replay confirms every finding."""
    chosen = targets(engine, only)
    if not chosen:
        return ""
    # Every trial starts a server, and Node would compile it each time.
    cache = f"--env=NODE_COMPILE_CACHE={install.peers_folder() / 'node'}"
    trials = []
    for name, flags in runs(engine, chosen, roles).items():
        command = [program, "run", *flags, cache, f"--out={out / name}"]
        command += ["--resume"] if resume and (out / name).exists() else []
        if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode:
            sys.exit(f"error: the run in {out / name} is incomplete; see above")
        trials += Trial.all_of(out / name, engine)
    findings = [t for t in trials if t.has_finding and t.target.exists()]
    if lines := confirm.differences(engine, findings):
        sys.exit("\n".join([*lines, "error: these are not confirmed"]))
    confirmed = (
        f"All {len(findings)} trials with a finding were confirmed without the runner."
    )
    return f"{tables(trials)}\n\n{confirmed}"
