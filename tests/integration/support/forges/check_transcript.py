"""Checks a stand-in's exchanges against GitHub's or GitLab's OpenAPI description.

    GITHUB_TRANSCRIPT=$PWD/github.jsonl GITLAB_TRANSCRIPT=$PWD/gitlab.jsonl cargo test --test integration
    python3 check_transcript.py api.github.com.json github.jsonl
    python3 check_transcript.py openapi_v2.yaml gitlab.jsonl

Needs `jsonschema` and `pyyaml`. GitHub's description is generated/api.github.com.json in npm's
@octokit/openapi, and GitLab's is doc/api/openapi/openapi_v2.yaml in its repository.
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

import yaml  # type: ignore[import-untyped, unused-ignore]

# The routes that the descriptions leave out. Any other must be found.
UNDESCRIBED = re.compile(r"/graphql|/api/v4/user|/api/v4/projects/[^/]+/merge_requests/\d+/notes(/\d+)?")

source = Path(sys.argv[1])
text = source.read_text()
description = json.loads(text) if source.suffix == ".json" else yaml.safe_load(text)
if "swagger" in description:
    # GitLab's description calls a merge request's labels a string. Its replies hold a list of names.
    for entity in ("API_Entities_MergeRequest", "API_Entities_MergeRequestBasic"):
        description["definitions"][entity]["properties"]["labels"] = {"type": "array", "items": {"type": "string"}}


def resolve(node: dict[str, Any]) -> dict[str, Any]:
    while "$ref" in node:
        keys = node["$ref"].split("/")[1:]
        node = description
        for key in keys:
            node = node[key]
    return node


def narrow(schema: dict[str, Any], value: object, is_reply: bool) -> dict[str, Any]:
    """The part of `schema` that concerns `value`, as JSON Schema that allows no unknown key."""
    schema = dict(resolve(schema))
    if value is None and schema.get("nullable"):
        return {}
    if "oneOf" in schema or "anyOf" in schema:
        choices = schema.get("oneOf") or schema["anyOf"]
        return {"anyOf": [narrow(choice, value, is_reply) for choice in choices]}
    if "allOf" in schema:
        for part in map(resolve, schema.pop("allOf")):
            schema["properties"] = {**schema.get("properties", {}), **part.get("properties", {})}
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
    """Checks a body. OpenAPI 3 keeps its schema by media type, and version 2 does not."""
    holder = resolve(holder)
    schema = holder.get("schema") or holder["content"]["application/json"]["schema"]
    jsonschema.Draft4Validator(narrow(schema, value, is_reply)).validate(value)


def fits(route: str, path: str) -> bool:
    expected, actual = route.split("/"), path.split("/")
    return len(expected) == len(actual) and all(e == a or re.fullmatch(r"{\w+}", e) for e, a in zip(expected, actual))


seen: collections.Counter[str] = collections.Counter()
for exchange in map(json.loads, Path(sys.argv[2]).read_text().splitlines()):
    if UNDESCRIBED.fullmatch(exchange["path"]):
        seen[f"{exchange['method']} {exchange['path']} (not described)"] += 1
        continue
    method, status = exchange["method"].lower(), str(exchange["status"])
    routes = [
        route for route, operations in description["paths"].items() if method in operations and fits(route, exchange["path"])
    ]
    route = min(routes, key=lambda route: route.count("{"))
    operation = description["paths"][route][method]
    declared = [resolve(parameter) for parameter in operation.get("parameters", [])]
    parameters = {p["name"]: p.get("schema") or {k: p[k] for k in ("type", "enum") if k in p} for p in declared}
    for key, value in parse_qsl(exchange["query"] or ""):
        jsonschema.Draft4Validator(parameters[key]).validate(int(value) if value.isdigit() else value)
    if exchange["sent"] is not None:
        body = operation.get("requestBody") or next(p for p in declared if p["in"] == "body")
        check(body, exchange["sent"], is_reply=False)
    # Rate limits, bad tokens and outages can answer any route, and are not listed for each.
    general = {"$ref": "#/components/responses/forbidden"}
    responses = {"401": general, "403": general, "502": general, **operation["responses"]}
    # GitLab's description gives the statuses of failures, but not their bodies.
    if "swagger" in description and exchange["status"] >= 400:
        assert status in responses, f"{route} does not answer {status}"
    else:
        check(responses[status], exchange["reply"], is_reply=True)
    seen[f"{method.upper()} {route} {status}"] += 1

for line, count in sorted(seen.items()):
    print(f"{count:4} {line}")
