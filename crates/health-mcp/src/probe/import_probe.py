"""Loads an MCP server's script without running its main, and lists its tools.

Run as `python -c LOADER SCRIPT ARGS...`. It prints one JSON-RPC reply: a tool list, or an error
when the script has no `list_tools` to call. A crash ends it with the script's own traceback.
"""

import sys

# `-c` puts the working folder first, where a script run directly has its own folder.
HAS_OWN_FOLDER = sys.path[:1] == [""]
if HAS_OWN_FOLDER:
    del sys.path[0]
sys.dont_write_bytecode = True

import ast
import asyncio
import inspect
import json
import os
import types

MAX_PAGES = 1000
STARTERS = {"main", "run", "serve", "run_until_complete", "run_forever"}


class NeedsHandshakeError(Exception):
    """Only a running server can list this script's tools."""


def starts_serving(statement: ast.stmt) -> bool:
    """Whether a statement at the top of a script is a main that has no guard."""
    if isinstance(statement, (ast.For, ast.While)):
        return isinstance(statement, ast.While) or "stdin" in ast.dump(statement.iter)
    if isinstance(statement, (ast.Try, ast.With)):
        return any(map(starts_serving, statement.body))
    if not isinstance(statement, (ast.Expr, ast.Raise)):
        return False
    calls = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(getattr(f, "attr", getattr(f, "id", "")) in STARTERS for f in calls)


def is_lister(statement: ast.stmt) -> bool:
    """Whether this is `async def list_tools(ctx, ...)`."""
    return (
        isinstance(statement, ast.AsyncFunctionDef)
        and statement.name == "list_tools"
        and len(statement.args.args) > 0
    )


def load(script: str) -> types.ModuleType:
    """Runs the script's top level, under another name than `__main__`."""
    with open(script, "rb") as file:
        tree = ast.parse(file.read(), script)
    if not any(map(is_lister, tree.body)) or any(map(starts_serving, tree.body)):
        raise NeedsHandshakeError
    if HAS_OWN_FOLDER:
        sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    module = types.ModuleType("__mcp_server__")
    module.__file__ = script
    sys.modules[module.__name__] = module
    exec(compile(tree, script, "exec"), vars(module))  # noqa: S102
    return module


def field(item: object, name: str) -> object:
    """A field of a dict or of a model."""
    return item.get(name) if isinstance(item, dict) else getattr(item, name, None)


async def tool_names(module: types.ModuleType) -> "list[object]":
    """Follows the pages of the module's `list_tools`."""
    lister = module.list_tools
    if not inspect.iscoroutinefunction(lister):
        raise NeedsHandshakeError
    takes_params = getattr(getattr(lister, "__code__", None), "co_argcount", 2) != 1
    names: list[object] = []
    params = None
    for _ in range(MAX_PAGES):
        try:
            page = await (lister(None, params) if takes_params else lister(None))
        except AttributeError as error:
            # It uses the context, which only a real request has.
            if "'NoneType' object" in str(error):
                raise NeedsHandshakeError from error
            raise
        tools = page if isinstance(page, (list, tuple)) else field(page, "tools")
        if not isinstance(tools, (list, tuple)):
            break
        names += [t if isinstance(t, str) else field(t, "name") for t in tools]
        cursors = (field(page, name) for name in ("next_cursor", "nextCursor"))
        cursor = next((cursor for cursor in cursors if cursor is not None), None)
        if cursor is None:
            return names
        params = types.SimpleNamespace(cursor=cursor)
    raise NeedsHandshakeError


def main() -> None:
    """Prints the reply on the real stdout, wherever the script has pointed `sys.stdout`."""
    del sys.argv[0]
    out = os.fdopen(os.dup(1), "w")
    reply: dict[str, object] = {"jsonrpc": "2.0", "id": 0}
    try:
        names = asyncio.run(tool_names(load(os.path.abspath(sys.argv[0]))))
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
        reply["result"] = {"tools": tools}
    except NeedsHandshakeError:
        reply["error"] = {"code": -32601, "message": "no list_tools to call"}
    sys.stdout.flush()
    print("\n" + json.dumps(reply, default=str), file=out, flush=True)


main()
