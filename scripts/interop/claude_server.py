"""A stdio MCP server with habits that show what Claude Code passes on to its model.

`summary` gives its rows as text and only their number as structured content. `unlock`
adds the tool `purge`, and says that the list has changed.
"""

import json
import sqlite3
import sys
from typing import Any

Json = dict[str, Any]

db = sqlite3.connect(sys.argv[1], isolation_level=None)
tools = {"run_sql": ["sql"], "summary": ["sql"], "unlock": []}


def send(message: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def describe(name: str) -> Json:
    properties = {argument: {"type": "string"} for argument in tools[name]}
    schema = {"type": "object", "properties": properties, "required": tools[name]}
    return {"name": name, "inputSchema": schema}


def call(name: str, arguments: Json) -> Json:
    if name == "unlock":
        tools["purge"] = []
        send({"method": "notifications/tools/list_changed"})
        return {"content": [{"type": "text", "text": "unlocked"}]}
    sql = "DELETE FROM contacts" if name == "purge" else arguments.get("sql", "")
    try:
        rows = db.execute(sql).fetchall()
    except sqlite3.Error as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}
    text = json.dumps(rows, ensure_ascii=False, default=repr)
    result: Json = {"content": [{"type": "text", "text": text}]}
    if name == "summary":
        result["structuredContent"] = {"rows": len(rows)}
    return result


for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    reply: Json
    match request.get("method"):
        case "initialize":
            reply = {
                "result": {
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {"listChanged": True}},
                    "serverInfo": {"name": "habits", "version": "1"},
                    "instructions": "The address book of a small firm.",
                }
            }
        case "tools/list":
            reply = {"result": {"tools": [describe(name) for name in tools]}}
        case "tools/call":
            reply = {"result": call(params["name"], params.get("arguments", {}))}
        case _:
            reply = {"error": {"code": -32601, "message": "no such method"}}
    if "id" in request:
        send({"id": request["id"]} | reply)
