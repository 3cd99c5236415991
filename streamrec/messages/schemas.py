"""JSON Schemas, generated from the structs. Run it with a folder to write them there."""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from streamrec.messages.decoding import TYPES
from streamrec.messages.replies import Rejection, Reply

STRUCTS: dict[str, Any] = TYPES | {"reply": Reply, "rejection": Rejection}


def schema(name: str) -> dict[str, Any]:
    """Return the schema of one message, as it is accepted on its topic."""
    generated = msgspec.json.schema(STRUCTS[name])
    for struct in generated["$defs"].values():
        struct["required"] = [field for field in struct["required"] if field != "type"]
        if name != "request":
            struct.pop("additionalProperties", None)
        for field, rule in struct["properties"].items():
            if field not in struct["required"] and name in TYPES:
                choices = rule.setdefault("anyOf", [_take_constraints(rule)])
                choices += [] if {"type": "null"} in choices else [{"type": "null"}]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | generated


def _take_constraints(rule: dict[str, Any]) -> dict[str, Any]:
    return {key: rule.pop(key) for key in list(rule) if key not in ("default", "anyOf")}


def write_schemas(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in STRUCTS:
        (folder / f"{name}.json").write_text(json.dumps(schema(name), indent=2) + "\n")


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1]))
