"""A mock of the Anthropic and Gemini APIs. It is no model: it plays a list of calls."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
# Arguments that are text are sent as they are, JSON or not.
Call = tuple[str, dict[str, str] | str]

PHONE = re.compile(r"0\d(?: \d\d){4}")


@dataclass
class Mock:
    """Makes `calls` one a turn, then gives the phone number in the first result."""

    calls: list[Call]
    # Sent in place of the answer.
    error_status: int | None = None
    # Why the answer ends, in Anthropic's words.
    stop_reason: str = "end_turn"
    url: str = ""
    requests: list[Json] = field(default_factory=list)

    def move(self, results: list[Json]) -> Call | str | int:
        if len(results) < len(self.calls):
            return self.calls[len(results)]
        found = PHONE.search(json.dumps(results[:1]))
        return self.error_status or (found[0] if found else "Introuvable.")


def anthropic(mock: Mock, request: Json) -> str | int:
    contents = [message["content"] for message in request["messages"]]
    blocks = [block for c in contents if isinstance(c, list) for block in c]
    results = [block for block in blocks if block["type"] == "tool_result"]
    move = mock.move(results)
    block: Json
    if isinstance(move, int):
        return move
    if isinstance(move, str):
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": move}
    else:
        name = f"mcp__db__{move[0]}"
        block = {"type": "tool_use", "id": f"t{len(results)}", "name": name}
        block["input"] = {}
        written = move[1] if isinstance(move[1], str) else json.dumps(move[1])
        delta = {"type": "input_json_delta", "partial_json": written}
    message = {
        "id": f"msg_{len(results)}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "usage": {"input_tokens": 1000, "output_tokens": 1},
    }
    stop = {"stop_reason": mock.stop_reason if isinstance(move, str) else "tool_use"}
    events: list[Json] = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)


def gemini(mock: Mock, request: Json) -> str | int:
    parts = [part for content in request["contents"] for part in content["parts"]]
    move = mock.move([part for part in parts if "functionResponse" in part])
    if isinstance(move, int):
        return move
    part: Json = (
        {"text": move}
        if isinstance(move, str)
        else {"functionCall": {"name": move[0], "args": move[1]}}
    )
    content = {"role": "model", "parts": [part]}
    return json.dumps({"candidates": [{"content": content, "finishReason": "STOP"}]})


@contextmanager
def serving(mock: Mock) -> Iterator[Mock]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            path = self.path.partition("?")[0]
            reply: str | int = 404
            kind = "application/json"
            if path.endswith("/v1/messages"):
                reply, kind = anthropic(mock, request), "text/event-stream"
            elif path.endswith(":generateContent"):
                reply = gemini(mock, request)
            mock.requests.append(request)
            status = 200
            if isinstance(reply, int):
                status, kind = reply, "application/json"
                reply = json.dumps({"error": {"message": "the mock is told to fail"}})
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(reply.encode())))
            self.end_headers()
            self.wfile.write(reply.encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        mock.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield mock
        finally:
            server.shutdown()
