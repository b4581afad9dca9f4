"""Calls every operation in a daemon's OpenAPI schema, and holds each reply to it."""

import json
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

base = sys.argv[1]
spec = json.load(urlopen(f"{base}/openapi.json"))
validate(spec)

# A field that the schema does not name is a mismatch too.
for schema in spec["components"]["schemas"].values():
    if "properties" in schema:
        schema["additionalProperties"] = False

BODIES = {
    "recordError": {"message": "Boom"},
    "heartbeat": {"busy_for": 1.5},
    "mute": {"pattern": "switch", "for": "1h"},
    # The span has no ids, so the reply has a rejection to validate.
    "exportTraces": {"resourceSpans": [{"scopeSpans": [{"spans": [{}]}]}]},
}
first_mute = json.dumps({"pattern": "mcp:*", "for": 600}).encode()
IDS = {
    "acknowledge": "switch",
    "previewEdit": "switch",
    "unmute": json.load(urlopen(f"{base}/api/mutes", first_mute))["id"],
}
urlopen(f"{base}/ping/digest/1", b"Error: invalid x-api-key (401)")
REFUSED = {"getFleet": 404, "openSocket": 400}
EMPTY = {"exportLogs", "exportMetrics"}
HEADERS = {"Content-Type": "application/json"}

operations = [
    (method, path, operation)
    for path, item in spec["paths"].items()
    for method, operation in item.items()
]
for method in ["get", "post", "delete"]:
    for _, path, operation in (each for each in operations if each[0] == method):
        name = operation["operationId"]
        url = base + path.format(
            team="crew", id=IDS.get(name, "coder"), file="page.js", name="digest", signal="0"
        )
        body = json.dumps(BODIES[name]).encode() if name in BODIES else None
        try:
            reply = urlopen(Request(url, body, HEADERS, method=method.upper()))
        except HTTPError as refusal:
            reply = refusal
        promised = operation["responses"].get(str(reply.status))
        if name in REFUSED:
            assert reply.status == REFUSED[name], (name, reply.status)
            promised = spec["components"]["responses"]["Refusal"]
        assert promised, (name, reply.status)
        if "$ref" in promised:
            promised = spec["components"]["responses"][promised["$ref"].split("/")[-1]]

        kind, content = next(iter(promised["content"].items()))
        assert reply.headers["content-type"].startswith(kind.rstrip("*")), name
        if kind == "application/json":
            value = json.load(reply)
            assert value or name in EMPTY, f"{name} has nothing to validate"
            schema = {**content["schema"], "components": spec["components"]}
            Draft202012Validator(schema).validate(value)
