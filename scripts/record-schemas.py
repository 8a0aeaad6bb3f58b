#!/usr/bin/env python3
"""Records the schemas that `check` ships, from the API server that KUBECONFIG names.

    scripts/record-schemas.py kubernetes src/schema/recorded/kubernetes-1.34.json.gz
    scripts/record-schemas.py .fluxcd.io src/schema/recorded/flux.json.gz

The first form takes the built-in kinds of a server with its default flags. The second takes the
installed CRDs whose group ends in the given text. It needs kubectl.
"""

import gzip
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = Any
PREFIX = "#/components/schemas/"
DROPPED = {"description", "x-kubernetes-patch-merge-key", "x-kubernetes-patch-strategy",
           "x-kubernetes-group-version-kind", "x-kubernetes-unions", "x-kubernetes-map-type"}


def get(path: str) -> Json:
    output = subprocess.run(["kubectl", "get", "--raw", path], check=True, capture_output=True)
    return json.loads(output.stdout)


def short(schema: Json) -> Json:
    """Drops what no check reads, and spells a reference as a plain `$ref`."""
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if key not in DROPPED}
    if "$ref" in kept.get("allOf", [{}])[0]:
        kept.update(kept.pop("allOf")[0])
    if "$ref" in kept:
        kept["$ref"] = kept["$ref"].removeprefix(PREFIX)
    for key in {"items", "additionalProperties"} & kept.keys():
        kept[key] = short(kept[key])
    if "properties" in kept:
        kept["properties"] = {name: short(field) for name, field in kept["properties"].items()}
    return kept


def built_in() -> tuple[Json, Json]:
    kinds, definitions = {}, {}
    for path, entry in get("/openapi/v3")["paths"].items():
        api_version = path.partition("/")[2]
        if not path.startswith("api") or not api_version.rpartition("/")[2].startswith("v"):
            continue
        served = {it["kind"] for it in get(f"/{path}")["resources"] if "/" not in it["name"]}
        for name, schema in get(entry["serverRelativeURL"])["components"]["schemas"].items():
            definitions[name] = short(schema)
            for named in schema.get("x-kubernetes-group-version-kind", []):
                own = f"{named['group']}/{named['version']}".removeprefix("/")
                if own == api_version and named["kind"] in served:
                    kinds[f"{own} {named['kind']}"] = name
    return kinds, definitions


def custom(ending: str) -> tuple[Json, Json]:
    definitions = {}
    for crd in get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")["items"]:
        spec = crd["spec"]
        for version in spec["versions"]:
            if spec["group"].endswith(ending) and version["served"]:
                schema = short(version["schema"]["openAPIV3Schema"])
                schema["properties"]["status"] = {"x-kubernetes-preserve-unknown-fields": True}
                definitions[f"{spec['group']}/{version['name']} {spec['names']['kind']}"] = schema
    return {name: name for name in definitions}, definitions


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    kinds, definitions = built_in() if sys.argv[1] == "kubernetes" else custom(sys.argv[1])
    recorded = {"kinds": kinds, "definitions": definitions}
    text = json.dumps(recorded, sort_keys=True, separators=(",", ":"))
    Path(sys.argv[2]).write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
