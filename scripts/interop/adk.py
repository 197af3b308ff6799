"""Drives the orders server through Google's ADK, with a fake model in place of Gemini.

Run by clients.sh as: adk.py BINARY DATABASE URL TOKEN
"""

import asyncio
import sys
from collections.abc import AsyncIterator
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools.mcp_tool import (
    McpToolset,
    StdioConnectionParams,
    StreamableHTTPConnectionParams,
)
from google.genai import types
from mcp import StdioServerParameters

READ_TOOLS = ["lister_tables", "executer_select"]
SEPTEMBER = """
    SELECT c.nom, sum(quantite * prix_ttc) FROM commandes
    JOIN clients c ON c.id = client_id JOIN produits p ON p.id = produit_id
    WHERE segment = 'pro' AND statut <> 'annulee' AND date_commande LIKE '2026-09-%'
    GROUP BY c.id ORDER BY 2 DESC
"""
ANSWER = '[["Cyclo Rapide SARL",589.0],["Atelier du Rhône",516.0]]'


def fake_model(requests: list[Any]) -> Any:
    """A model that asks for one query, then stops. It keeps what it is sent."""

    async def generate(_: Any, request: Any, **__: Any) -> AsyncIterator[Any]:
        requests.append(request)
        part = types.Part(text="fini")
        if len(requests) == 1:
            part = types.Part.from_function_call(
                name="shop_executer_select", args={"sql": SEPTEMBER}
            )
        yield LlmResponse(content=types.Content(role="model", parts=[part]))

    members = {"generate_content_async": generate, "__module__": __name__}
    return type("FakeModel", (BaseLlm,), members)(model="fake")


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"{what}: expected {expected!r}, found {found!r}")


async def check_tools(what: str, connection: Any, expected: list[str]) -> None:
    toolset = McpToolset(connection_params=connection)
    try:
        names = [tool.name for tool in await toolset.get_tools()]
    except ConnectionError:
        names = []
    finally:
        await toolset.close()
    expect(what, sorted(names), sorted(expected))


async def check_agent(what: str, connection: Any) -> None:
    """The model is offered the filtered, prefixed tools, and is sent the real reply."""
    toolset = McpToolset(
        connection_params=connection, tool_filter=READ_TOOLS, tool_name_prefix="shop"
    )
    requests: list[Any] = []
    agent = LlmAgent(name="analyste", model=fake_model(requests), tools=[toolset])
    async with InMemoryRunner(agent=agent) as runner:
        await runner.run_debug("Qui a le plus dépensé en septembre 2026 ?", quiet=True)

    offered = sorted(requests[0].tools_dict)
    expect(f"{what}, tools", offered, ["shop_executer_select", "shop_lister_tables"])
    reply = requests[1].contents[-1].parts[0].function_response.response
    text = reply["content"][0]["text"]
    expect(f"{what}, reply {text}", ANSWER in text, True)


async def main(binary: str, database: str, url: str, token: str) -> None:
    def http(bearer: str) -> Any:
        headers = {"Authorization": f"Bearer {bearer}"}
        return StreamableHTTPConnectionParams(url=url, headers=headers, timeout=60)

    server = StdioServerParameters(
        command=binary, args=["serve", "orders"], env={"COMMANDES_DB": database}
    )
    stdio = StdioConnectionParams(server_params=server, timeout=60)
    for what, connection in [("stdio", stdio), ("HTTP", http(token))]:
        await check_tools(what, connection, [*READ_TOOLS, "annuler_commande"])
        await check_agent(what, connection)
    await check_tools("a wrong token", http("wrong"), [])
    print("all passed")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
