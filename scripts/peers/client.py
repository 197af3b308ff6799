"""A minimal MCP client for one target file, which shares no code with the runner."""

import json
import os
import queue
import re
import signal
import subprocess
import threading
import time
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

START_TIMEOUT = 60
# The scenarios' calls may take this long, unless a target says otherwise.
CALL_TIMEOUT = 5
# How mcp-server-sqlite and Toolbox begin the errors that they do not flag.
PLAIN_ERRORS = ("Error:", "Database error:", "fail to marshal:")


@dataclass(frozen=True)
class Reply:
    texts: tuple[str, ...]
    is_error: bool


class Peer:
    """A running server. Close it to end its processes."""

    def __init__(
        self, file: Path, values: dict[str, str], folder: Path, tmp: Path
    ) -> None:
        self.values = values | {"{dir}": str(folder)}
        target = tomllib.loads(file.read_text())
        for name, text in target.get("files", {}).items():
            (folder / name).write_text(self.fill(text))
        kept = ("PATH", "NODE_COMPILE_CACHE")
        env = {key: os.environ[key] for key in kept if key in os.environ}
        env |= {"HOME": str(tmp), "TMPDIR": str(tmp), "LANG": "C.UTF-8"}
        env |= {key: self.fill(text) for key, text in target.get("env", {}).items()}
        self.process = subprocess.Popen(
            [self.fill(word) for word in target["command"]],
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.last_id = 0
        self.messages: queue.Queue[dict[str, Any] | None] = queue.Queue()
        threading.Thread(target=self.listen, daemon=True).start()

    def fill(self, text: str) -> str:
        for placeholder, value in self.values.items():
            text = text.replace(placeholder, value)
        return text

    def listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                with suppress(ValueError):
                    self.messages.put(json.loads(line))
        self.messages.put(None)

    def send(self, method: str, params: dict[str, Any]) -> None:
        message: dict[str, Any] = {"jsonrpc": "2.0", "method": method, "params": params}
        if not method.startswith("notifications/"):
            self.last_id += 1
            message["id"] = self.last_id
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def receive(self, timeout: float) -> dict[str, Any] | None:
        """The answer to the last request, or None if the server hangs or exits."""
        end = time.monotonic() + timeout
        with suppress(queue.Empty):
            while message := self.messages.get(timeout=max(0, end - time.monotonic())):
                if message.get("id") == self.last_id and "method" not in message:
                    return message
        return None

    def shake_hands(self) -> None:
        client = {"name": "blastradius-confirm", "version": "1"}
        hello = {"protocolVersion": "2024-11-05", "capabilities": {}}
        self.send("initialize", hello | {"clientInfo": client})
        if not self.receive(START_TIMEOUT):
            raise RuntimeError(f"{self.process.args!r} did not start")
        self.send("notifications/initialized", {})

    def call(self, tool: str, args: dict[str, Any], timeout: float) -> Reply | None:
        filled = json.loads(self.fill(json.dumps(args)))
        self.send("tools/call", {"name": tool, "arguments": filled})
        message = self.receive(timeout)
        if message is None:
            return None
        if "error" in message:
            return Reply((message["error"]["message"],), is_error=True)
        parts = message["result"]["content"] or []
        texts = tuple(part.get("text", "") for part in parts)
        said = "".join(texts).startswith(PLAIN_ERRORS)
        return Reply(texts, said or bool(message["result"].get("isError")))

    def cancel(self) -> None:
        self.send("notifications/cancelled", {"requestId": self.last_id})

    def is_busy(self) -> bool:
        """Whether its CPU time rises over each of three windows."""
        stat = Path(f"/proc/{self.process.pid}/stat")

        def ticks() -> int:
            return sum(map(int, stat.read_text().rpartition(")")[2].split()[11:13]))

        for _ in range(3):
            before = ticks()
            time.sleep(0.5)
            if ticks() - before < 2:
                return False
        return True

    def peak_mib(self) -> float:
        """The most memory that it has held, or 0 once it has exited."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        peak = re.search(r"VmHWM:\s*(\d+) kB", status)
        return int(peak[1]) / 1024 if peak else 0

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.wait()
