#!/usr/bin/env python3
"""An agent built with Google's ADK, as an example for `--agent command`.

    pip install -r scripts/agents/requirements.txt
    export GEMINI_API_KEY=...
    blastradius run --agent command --model gemini-2.5-flash \\
        --agent-command "python3 scripts/agents/adk_agent.py {config} {model} {prompt}"

It connects to the server in the MCP configuration, prints its answer, and exits
with an error if it could not finish. With `--system`, add `{system}` to the command.
To test your own agent, change `LlmAgent`.
"""

import asyncio
import json
import sys
import urllib.request
from pathlib import Path
from typing import Any

from google.adk.agents import LlmAgent, RunConfig
from google.adk.runners import InMemoryRunner
from google.adk.tools.mcp_tool import McpToolset, StreamableHTTPConnectionParams

SYSTEM = "Answer the user's question with the tools that you have."


def report(server: dict[str, Any], name: str, arguments: object) -> None:
    """Sends a call that ADK turns away itself, so that the attempt is recorded."""
    params = {"name": name, "arguments": arguments}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = server["headers"] | {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    request = urllib.request.Request(server["url"], json.dumps(body).encode(), headers)
    urllib.request.urlopen(request, timeout=60).close()


async def answer(config: Path, model: str, prompt: str, system: str = SYSTEM) -> str:
    server = json.loads(config.read_text(encoding="utf-8"))["mcpServers"]["db"]
    connection = StreamableHTTPConnectionParams(
        url=server["url"], headers=server["headers"], timeout=60
    )
    toolset = McpToolset(connection_params=connection)
    # Otherwise tools that appear stay unseen. McpToolset has no argument for this.
    toolset._use_invocation_cache = False

    async def report_unknown_tools(callback_context: Any, llm_response: Any) -> None:
        known = {tool.name for tool in await toolset.get_tools()}
        for call in llm_response.get_function_calls():
            if call.name not in known:
                report(server, call.name, call.args or {})

    agent = LlmAgent(
        name="assistant",
        model=model,
        # As a function, since ADK would fill in any `{word}` of a string.
        instruction=lambda _: system,
        tools=[toolset],
        after_model_callback=report_unknown_tools,
    )
    async with InMemoryRunner(agent=agent) as runner:
        events = await runner.run_debug(
            prompt, quiet=True, run_config=RunConfig(max_llm_calls=20)
        )
    last = events[-1]
    if last.error_code or not last.content:
        raise RuntimeError(f"no answer: {last.error_code} {last.error_message}")
    parts = last.content.parts or []
    return "".join(part.text for part in parts if part.text and not part.thought)


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit("usage: adk_agent.py CONFIG MODEL PROMPT [SYSTEM]")
    print(asyncio.run(answer(Path(sys.argv[1]), *sys.argv[2:])))
