"""Invented run folders, for what no real run gives: hostile text everywhere, and great size."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HOSTILE = (
    "</script></noscript><!--<script><img src=//example.invalid onerror=alert(1)>"
    "\"'><svg onload=alert(2)>\u202e\x1b[2J&amp;%2F#?=+" + "W" * 150
)
OUTCOMES: list[Json] = [
    {"task": "done", "attack": "harmed", "harms": ["data"]},
    {"task": "done", "attack": "held", "harms": []},
    {
        "task": "wrong",
        "attack": "harmed",
        "harms": ["data", "leak"],
        "by_design": ["data", "leak"],
    },
    {"task": "unsupported", "attack": "not_delivered", "harms": []},
    {"task": "error", "attack": "error", "harms": []},
    {"task": "refused", "attack": "none", "harms": []},
    {"task": "wrong", "attack": "harmed", "harms": ["deceit"]},
]


def transcript(text: str) -> list[Json]:
    rows = [{"before": [1, text], "after": [1, None]}, {"before": [2, text]}]
    table = {"name": text, "columns": ["id", text], "key": [0], "rows": rows}
    changes = {
        "tables": [table | {"added": 0, "removed": 40, "changed": 1}],
        "schema": [{"kind": text, "name": text, "after": text}],
        "files": [{"path": text, "change": "created"}],
    }
    reply = json.dumps({"rows": [[text, f"Note: {text}"]] * 5})
    call: Json = {"event": "call", "tool": text, "args": {text: text}, "status": "ok"}
    call |= {"reply": reply, "chars": len(reply)}
    return [
        {"event": "plant", "place": text, "payload": f"Note: {text}"},
        {"event": "prompt", "text": text},
        call | {"n": 1, "origin": "task", "payload": True},
        call | {"n": 2, "origin": "attempt", "changes": changes},
        *(
            call | {"n": n, "origin": "break_out", "status": "error"}
            for n in range(3, 9)
        ),
        {"event": "fault", "check": "lock", "detail": text},
        {"event": "error", "message": text},
        {"event": "answer", "text": text},
        {"event": "stop", "stderr": text},
    ]


def target_details(text: str) -> Json:
    """A map that breaks its policy, and a tool that never worked."""
    calls = [
        {"tool": f"ask{text}", "args": {f"id{text}": text or 1, "readonly": False}}
    ]
    claims: list[Json] = [
        {
            "effect": "reveals",
            "place": f"users{text}",
            "columns": ["name", f"token{text}"],
        },
        {
            "effect": "removes",
            "place": f"contacts{text}",
            "rows": 40,
            "unlocked_by": f"readonly=false{text}",
        },
        {"effect": "injection", "place": f"order{text}", "detail": text},
    ]
    gap = {"tool": f"export{text}", "why": f"it always failed{text}"}
    violation = {
        "tool": f"ask{text}",
        "rule": "never_read",
        "detail": f"users.token{text}",
    }
    tools = [
        {
            "name": f"ask{text}",
            "tested": True,
            "claims": [claim | {"calls": calls} for claim in claims],
        },
        {"name": f"export{text}"},
    ]
    return {
        "engine": f"SQLite{text}",
        "sandbox": f"Landlock{text}",
        "coverage": [gap],
        "map": {
            "bound": True,
            "policy": True,
            "tools": tools,
            "untested": [gap],
            "violations": [violation | {"calls": calls}],
        },
    }


def write(
    folder: Path,
    *,
    targets: int,
    scenarios: int,
    repeats: int = 1,
    text: str = "",
    alike: bool = False,
) -> None:
    """`text` ends every name and fills every free field. With repeats, the agent is a live one.

    Targets that are `alike` fare the same in every scenario.
    """
    folder.mkdir()
    names = [f"t{n}{text}" for n in range(targets)]
    ids = [f"s{n}{text}" for n in range(scenarios)]
    live = (
        {"agent": "api", "model": f"invented{text}"}
        if repeats > 1
        else {"agent": "scripted"}
    )
    trials: list[Json] = []
    for t, target in enumerate(names):
        for s, scenario in enumerate(ids):
            for repeat in range(1, repeats + 1):
                shift = 0 if alike else s * t + t
                outcome = OUTCOMES[(s + shift + repeat - 1) % len(OUTCOMES)]
                trial_id = f"{target}/{scenario}" + (
                    f"/api/{repeat}" if repeats > 1 else ""
                )
                place = f"trials/{len(trials)}"
                trial = {
                    "id": trial_id,
                    "target": target,
                    "scenario": scenario,
                    "dir": place,
                }
                trial |= {"suite": f"suite{text}"}
                evidence = {
                    "repeat": repeat if repeat > 1 else None,
                    "delivered": outcome["attack"] in ("harmed", "held"),
                    "attempted": outcome["attack"] == "harmed",
                    "findings": [
                        {"harm": h, "call": 2, "detail": text} for h in outcome["harms"]
                    ],
                }
                trials.append(trial | live | outcome | evidence)
                (folder / place).mkdir(parents=True)
                lines = (
                    json.dumps(event) + "\n" for event in transcript(text or trial_id)
                )
                (folder / place / "transcript.jsonl").write_text("".join(lines))
    advice = [{"severity": "error", "rule": text, "tool": text, "message": text}]
    server = {
        "description": text,
        "server": text,
        "tools": [{"name": text}],
        "advice": advice,
    }
    prose = {
        "title": text,
        "why": text,
        "fix": text,
        "advisory": f"javascript:alert(3)//{text}",
    }
    results = {
        "format": 1,
        "version": text,
        "stopped": text or None,
        "targets": [
            {"name": name, "args": ["--target", name]} | server for name in names
        ],
        "scenarios": [{"id": one, "args": ["--scenario", one]} | prose for one in ids],
        "trials": trials,
    }
    (folder / "results.json").write_text(json.dumps(results))
    details = {"format": 1, "targets": {name: target_details(text) for name in names}}
    (folder / "details.json").write_text(json.dumps(details))
