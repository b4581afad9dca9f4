"""A low-level server for the Python SDK 2.x, which finds its own modules through HOME."""

import asyncio
import importlib
import sys
from pathlib import Path

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

sys.path.insert(0, str(Path.home() / "lib"))
NAMES = importlib.import_module("governance_tools").NAMES


async def list_tools(ctx, params=None):
    tools = [types.Tool(name=name, input_schema={"type": "object"}) for name in NAMES]
    return types.ListToolsResult(tools=tools)


server = Server("governance", version="1.0", on_list_tools=list_tools)


async def main():
    (Path.home() / "main-ran").touch()
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(main())
