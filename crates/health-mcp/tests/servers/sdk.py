"""A server on whichever Python SDK is installed: `sdk.py TRANSPORT [PORT]`."""

import os
import sys
import time

import mcp.server

transport = sys.argv[1]
options = {}
if transport != "stdio":
    options = {"host": "127.0.0.1", "port": int(sys.argv[2])}
if transport == "json":
    transport, options["json_response"] = "streamable-http", True

if hasattr(mcp.server, "MCPServer"):
    server = mcp.server.MCPServer("notes")
else:
    server, options = mcp.server.FastMCP("notes", **options), {}


def add_note(text: str) -> str:
    sys.exit("a probe must call no tool")


def count_notes(database: str) -> int:
    if database != "up":
        raise ConnectionRefusedError(111, "Connection refused")
    return 3


if "COUNTS" in os.environ:
    server.tool()(count_notes)
if "ONLY_PROMPTS" in os.environ:
    server.prompt()(add_note)
else:
    server.tool()(add_note)
time.sleep(float(os.environ.get("DELAY", "0")))
server.run(transport, **options)
