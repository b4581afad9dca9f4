"""A stdio server without an SDK, whose first argument says how it misbehaves.

It appends its process id to ~/pids and each method that it is sent to ~/methods.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

MODE = sys.argv[1]
MODERN = "2026-07-28"


def note(name, value):
    with (Path.home() / name).open("a") as file:
        print(value, file=file)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def tool(name):
    return {"name": name, "inputSchema": {"type": "object"}}


def forever(stream, text, pause=0):
    while True:
        stream.write(text)
        stream.flush()
        time.sleep(pause)


def list_tools(params):
    cursor = params.get("cursor")
    if MODE == "paged":
        name, following = {None: ("a", ""), "": ("b", "2"), "2": ("c", None)}[cursor]
        return {"tools": [tool(name)], "nextCursor": following}
    if MODE == "endless-pages":
        return {"tools": [], "nextCursor": str(int(cursor or 0) + 1)}
    if MODE == "looping-pages":
        return {"tools": [], "nextCursor": "again"}
    if MODE == "bad-tools":
        flawed = [tool("a"), tool("x y"), tool("n" * 65), {"name": "bare"}, 7]
        return {"tools": [tool("a"), *flawed]}
    if MODE == "curious":
        send(method="notifications/message", params={})
        send(id="p", method="ping")
        send(id=3, method="roots/list")
        assert json.loads(input())["result"] == {}
        assert json.loads(input())["error"]["code"] == -32601
    if MODE == "dies-listing":
        os.kill(os.getpid(), signal.SIGKILL)
    if MODE == "empty":
        return {"tools": []}
    return {"tools": [tool(name) for name in os.environ.get("TOOLS", "a").split()]}


def answer(method, params):
    offers = {"resources" if MODE == "resources" else "tools": {}}
    if method == "server/discover" and MODE == "modern":
        return {"supportedVersions": [MODERN], "capabilities": offers}
    if method == "server/discover" and MODE == "answers-empty":
        return {}
    if method == "initialize" and MODE != "modern":
        version = "1999-01-01" if MODE == "old" else "2025-06-18"
        info = {"name": "scripted", "version": os.environ.get("VERSION", "1")}
        return {"protocolVersion": version, "capabilities": offers, "serverInfo": info}
    if method == "tools/list" and MODE != "resources":
        assert (MODE == "modern") == (MODERN in params.get("_meta", {}).values())
        return list_tools(params)
    return None


def misbehave_at_start():
    if MODE in ("stubborn", "hangs"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if MODE in ("stubborn", "hangs", "orphans"):
        note("pids", subprocess.Popen(["sleep", "300"]).pid)
    if MODE == "orphans":
        sys.exit("RuntimeError: no database")
    if MODE == "hangs":
        time.sleep(300)
    if MODE == "noisy":
        print("Server ready!")
    if MODE == "slow":
        time.sleep(1.2)
    if MODE == "alone":
        (Path.home() / "lock").mkdir()
        time.sleep(0.3)
        (Path.home() / "lock").rmdir()
    if MODE == "chatty":
        sys.stderr.write("chatter\n" * 2_000_000)
    if MODE == "floods-stdout":
        forever(sys.stdout, "x" * 9999 + "\n")
    if MODE == "floods-stderr":
        forever(sys.stderr, "x" * 9999)
    if MODE == "endless-line":
        forever(sys.stdout, "{" * 65536)
    if MODE == "drips":
        forever(sys.stdout, "{", 0.05)


note("pids", os.getpid())
misbehave_at_start()
if MODE == "counts-lines":
    send(id=json.loads(input())["id"], result=answer("initialize", {}))
    input()
    send(id=json.loads(input())["id"], result=list_tools({}))
for line in sys.stdin:
    request = json.loads(line)
    note("methods", request["method"])
    if request["method"] == "server/discover" and MODE == "exits-on-discover":
        sys.exit(1)
    if request["method"] == "server/discover" and MODE == "ignores-discover":
        continue
    if "id" in request:
        result = answer(request["method"], request["params"])
        if result is None:
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})
        else:
            send(id=request["id"], result=result)
if MODE == "stubborn":
    time.sleep(300)
