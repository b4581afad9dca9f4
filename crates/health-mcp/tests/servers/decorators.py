"""A low-level server for the Python SDK 1.x, on decorators that 2.x has removed."""

import asyncio

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

server = Server("governance")


@server.list_tools()
async def list_tools():
    return [types.Tool(name="check_lock", inputSchema={"type": "object"})]


async def main():
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(main())
