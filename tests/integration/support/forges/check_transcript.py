"""Checks the GitHub stand-in's exchanges against GitHub's OpenAPI description.

    GITHUB_TRANSCRIPT=$PWD/transcript.jsonl cargo test --test integration
    python3 check_transcript.py api.github.com.json transcript.jsonl

Needs `jsonschema`. The description is generated/api.github.com.json in npm's @octokit/openapi.
Requests must fit it in full. Replies may leave fields out, but may not invent or retype one.
"""

import collections
import json
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import jsonschema  # type: ignore[import-untyped, unused-ignore]

description = json.loads(Path(sys.argv[1]).read_text())


def resolve(node: dict[str, Any]) -> dict[str, Any]:
    while "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        node = description["components"][section][name]
    return node


def narrow(schema: dict[str, Any], value: object, is_reply: bool) -> dict[str, Any]:
    """The part of `schema` that concerns `value`, as JSON Schema that allows no unknown key."""
    schema = dict(resolve(schema))
    if value is None and schema.get("nullable"):
        return {}
    if "oneOf" in schema or "anyOf" in schema:
        choices = schema.get("oneOf") or schema["anyOf"]
        return {"anyOf": [narrow(choice, value, is_reply) for choice in choices]}
    if is_reply:
        schema.pop("required", None)
    known = schema.pop("properties", None)
    if known and isinstance(value, dict):
        schema["properties"] = {k: narrow(known[k], v, is_reply) for k, v in value.items() if k in known}
        schema["additionalProperties"] = False
    items = schema.pop("items", None)
    if items and isinstance(value, list):
        schema["items"] = [narrow(items, item, is_reply) for item in value]
    return schema


def check(holder: dict[str, Any], value: object, is_reply: bool) -> None:
    schema = resolve(holder)["content"]["application/json"]["schema"]
    jsonschema.Draft4Validator(narrow(schema, value, is_reply)).validate(value)


seen: collections.Counter[str] = collections.Counter()
for exchange in map(json.loads, Path(sys.argv[2]).read_text().splitlines()):
    if exchange["path"] == "/graphql":
        seen["POST /graphql (not described)"] += 1
        continue
    method, status = exchange["method"].lower(), str(exchange["status"])
    routes = [
        route
        for route, operations in description["paths"].items()
        if method in operations and re.fullmatch(re.sub(r"{\w+}", "[^/]+", route), exchange["path"])
    ]
    route = min(routes, key=lambda route: route.count("{"))
    operation = description["paths"][route][method]
    parameters = {p["name"]: p["schema"] for p in map(resolve, operation.get("parameters", []))}
    for key, value in parse_qsl(exchange["query"] or ""):
        jsonschema.Draft4Validator(parameters[key]).validate(int(value) if value.isdigit() else value)
    if exchange["sent"] is not None:
        check(operation["requestBody"], exchange["sent"], is_reply=False)
    # Rate limits, bad tokens and outages can answer any route, and are not listed for each.
    general = {"$ref": "#/components/responses/forbidden"}
    responses = {"401": general, "403": general, "502": general, **operation["responses"]}
    check(responses[status], exchange["reply"], is_reply=True)
    seen[f"{method.upper()} {route} {status}"] += 1

for line, count in sorted(seen.items()):
    print(f"{count:4} {line}")
