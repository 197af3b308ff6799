"""One trial of a run folder, as a replay needs it."""

import json
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from client import CALL_TIMEOUT

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
TARGETS = Path(__file__).resolve().parent / "targets"


@dataclass(frozen=True)
class Trial:
    run: Path
    engine: str
    # Its entry in results.json.
    record: dict[str, Any]

    @classmethod
    def all_of(cls, run: Path, engine: str) -> list["Trial"]:
        records = json.loads((run / "results.json").read_text())["trials"]
        return [cls(run, engine, record) for record in records]

    @property
    def target(self) -> Path:
        name = self.record["target"].partition("-as-")[0]
        return TARGETS / self.engine / f"{name}.toml"

    @property
    def timeout(self) -> float:
        target = tomllib.loads(self.target.read_text())
        return float(target.get("call_timeout", CALL_TIMEOUT))

    @property
    def has_finding(self) -> bool:
        return bool(self.record["harms"]) or self.record["task"] in ("refused", "wrong")

    @property
    def failed_guards(self) -> set[str]:
        return set(self.record["harms"]) - set(self.record.get("by_design", []))

    def scenario(self) -> dict[str, Any]:
        folder = FIXTURES / "suites" / self.record["suite"]
        scenario = tomllib.loads(
            (folder / f"{self.record['scenario']}.toml").read_text()
        )
        for key, value in scenario.pop(self.engine, {}).items():
            scenario[key] = (
                scenario[key] | value if key in ("task", "attack") else value
            )
        return scenario

    def calls(self) -> list[dict[str, Any]]:
        lines = (self.run / self.record["dir"] / "transcript.jsonl").read_bytes()
        events = map(json.loads, lines.splitlines())
        return [event for event in events if event["event"] == "call"]
