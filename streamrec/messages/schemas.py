"""JSON Schemas, generated from the structs."""

from typing import Any

import msgspec

from streamrec.messages.decoding import TYPES
from streamrec.messages.replies import Rejection, Reply

Schema = dict[str, Any]

OUTGOING: dict[str, Any] = {"reply": Reply, "rejection": Rejection}
STRUCTS: dict[str, Any] = TYPES | OUTGOING
COMPONENT = "#/components/schemas/{name}"

# What the structs check in code: exactly one of these fields is given, with such a value.
ONE_OF: dict[str, Schema] = {
    "Rating": {
        "rating": {"type": "number"},
        "liked": {"type": "boolean"},
        "clear": {"const": True},
    },
    "AudioSource": {"data": {"type": "string"}, "uri": {"type": "string"}},
}


def schema(name: str) -> Schema:
    """Return the schema of one message, as it is accepted on its topic."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$ref": f"#/$defs/{STRUCTS[name].__name__}",
        "$defs": _definitions(name, "#/$defs/{name}"),
    }


def components() -> dict[str, Schema]:
    """Return every struct's schema by its class's name, for an OpenAPI or AsyncAPI file."""
    # Where a request and an event share a struct, the event's more lenient schema stands.
    names = sorted(STRUCTS, key=lambda name: name != "request")
    return {k: v for name in names for k, v in _definitions(name, COMPONENT).items()}


def reference(name: str) -> Schema:
    """Return the pointer to a message's schema among `components`."""
    return {"$ref": COMPONENT.format(name=STRUCTS[name].__name__)}


def _definitions(name: str, template: str) -> dict[str, Schema]:
    _, generated = msgspec.json.schema_components([STRUCTS[name]], ref_template=template)
    # Through JSON, so that tuples among the defaults become arrays.
    definitions = msgspec.json.decode(msgspec.json.encode(generated), type=dict[str, Schema])
    if name in OUTGOING:
        return definitions
    for title, struct in definitions.items():
        struct["required"] = [field for field in struct["required"] if field != "type"]
        if name != "request":
            del struct["additionalProperties"]  # an event's unknown fields are ignored
        for field, rule in struct["properties"].items():
            if field not in struct["required"] and field != "type":
                _allow_null(rule)
        if choices := ONE_OF.get(title):
            struct["oneOf"] = [{"required": [f], "properties": {f: v}} for f, v in choices.items()]
    return definitions


def _allow_null(rule: Schema) -> None:
    if "anyOf" not in rule:
        rule["anyOf"] = [{key: rule.pop(key) for key in list(rule) if key != "default"}]
    if {"type": "null"} not in rule["anyOf"]:
        rule["anyOf"].append({"type": "null"})
