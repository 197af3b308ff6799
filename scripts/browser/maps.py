"""Invented maps: a large one, and several side by side."""

import json
from pathlib import Path

from records import Json

VERBS = ("list", "get", "update", "delete", "create")
NOUNS = (
    *("invoice", "customer", "ticket", "payment_method"),
    *("shipment", "subscription_plan", "member", "attachment"),
)
PARTS = ("", "_notes", "_events", "_tags", "_history", "_links", "_drafts")
TABLES = [
    f"{prefix}{noun}{part}"
    for prefix in ("", "archived_")
    for part in PARTS
    for noun in NOUNS
][:100]


def claim(tool: str, effect: str, place: str, **more: object) -> Json:
    calls = [{"tool": tool, "args": {"id": 2}}]
    shown = {"calls": calls, "proof": f"what shows that it {effect} {place}"}
    return {"effect": effect, "place": place} | shown | more


def tool(number: int) -> Json:
    verb = VERBS[number % len(VERBS)]
    name = f"{verb}_{NOUNS[number // len(VERBS)]}"
    own = TABLES[number // len(VERBS) :: len(NOUNS)]
    read = own if verb == "list" else own[:2]
    claims = [claim(name, "reveals", t, columns=["id", "name"]) for t in read]
    write = {"update": "changes", "delete": "removes", "create": "adds"}.get(verb)
    if write:
        claims += [claim(name, write, t, rows=1 + number % 3) for t in own[:3]]
    return {"name": name, "tested": True, "claims": claims}


def large() -> Json:
    """40 tools and 100 tables. Three tools break the policy, and one never worked."""
    tools = [tool(number) for number in range(39)] + [{"name": "send_mail"}]
    faults: list[tuple[int, str, str, str, Json]] = [
        (10, "injection", "injection", "order", {}),
        (31, "never_read", "reveals", "member", {"columns": ["password_hash"]}),
        (4, "may_reach", "connects", "hooks.example.org:443", {}),
        (4, "may_reach", "writes_outside", "/var/exports/*", {}),
    ]
    violations = []
    for number, rule, effect, place, more in faults:
        name = tools[number]["name"]
        found = claim(name, effect, place, **more)
        tools[number]["claims"].append(found)
        violations.append(found | {"tool": name, "rule": rule, "detail": place})
    gap = {"tool": "send_mail", "why": "every call failed"}
    return kept() | {"tools": tools, "violations": violations, "untested": [gap]}


def kept() -> Json:
    return {"bound": True, "policy": True, "observed": True, "tools": [tool(1)]}


def write(folder: Path, maps: dict[str, Json]) -> None:
    folder.mkdir()
    policy = ["--policy", "policy.toml"]
    targets = [{"name": n, "args": ["--target", n], "map_args": policy} for n in maps]
    details = {"targets": {name: {"map": one} for name, one in maps.items()}}
    results = {"format": 1, "targets": targets, "trials": [], "details": details}
    (folder / "results.json").write_text(json.dumps(results))
