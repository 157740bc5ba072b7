"""Lists the tools at URL with the official MCP client, and makes one call that their schema allows."""

import asyncio
import json
import sys

import jsonschema
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

ARGUMENTS = {
    "signal": "logs",
    "filter": [{"field": "error", "op": "is", "value": True}],
    "fields": ["body"],
    "limit": 5,
    "start": "2020-01-01T00:00:00Z",
    "end": "2040-01-01T00:00:00Z",
}


async def main(url: str) -> None:
    async with streamable_http_client(url) as streams, ClientSession(streams[0], streams[1]) as session:
        await session.initialize()
        tools = {tool.name: tool.model_dump(by_alias=True) for tool in (await session.list_tools()).tools}
        jsonschema.validate(ARGUMENTS, tools["search"]["inputSchema"])
        reply = (await session.call_tool("search", ARGUMENTS)).content[0]
    assert isinstance(reply, TextContent)
    read_only = [name for name, tool in tools.items() if tool["annotations"]["readOnlyHint"]]
    print(json.dumps({"read_only": read_only, "rows": json.loads(reply.text)["result"]["table"]["rows"]}))


asyncio.run(main(sys.argv[1]))
