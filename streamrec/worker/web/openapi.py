"""The OpenAPI description of a worker's HTTP side."""

from importlib.metadata import version

from streamrec.messages.decoding import TYPES
from streamrec.messages.schemas import COMPONENT, Schema, components, reference

MAX_EVENTS = 10_000  # in one post
MAX_NAMED = 20  # of a post's bad events
LINES_TYPES = ("application/x-ndjson", "application/jsonl")

TEXT, COUNT = {"type": "string"}, {"type": "integer", "minimum": 0}


def openapi() -> Schema:
    schemas = components()
    schemas["Request"]["required"].remove("id")
    kinds = [reference(name) for name in TYPES if name != "request"]
    schemas["Event"] = {"type": "object", "required": ["type"], "oneOf": kinds}
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamrec", "version": version("streamrec")},
        "security": [{}, {"token": []}],  # none on 127.0.0.1, and the token anywhere else
        "paths": {
            "/events": {"post": _events()},
            "/recommend": {"post": _recommend()},
            "/health": _probe("health", "Whether it is alive and consuming."),
            "/ready": _probe("ready", "Whether it is restored, caught up and taking requests."),
            "/stats": _get("stats", "Totals of all applied so far.", _json(_stats())),
            "/metrics": _get("metrics", "Prometheus metrics.", {"text/plain": {"schema": TEXT}}),
            "/export": _get(
                "export",
                "All that is held about a listener, as JSON Lines of events.",
                {"application/x-ndjson": {"schema": TEXT}},
                parameters=[{"name": "user", "in": "query", "required": True, "schema": TEXT}],
            ),
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _events() -> Schema:
    event = {"$ref": COMPONENT.format(name="Event")}
    body = {"oneOf": [event, {"type": "array", "items": event, "maxItems": MAX_EVENTS}]}
    rejected = {"type": "array", "items": _object(index=COUNT, reason=TEXT), "maxItems": MAX_NAMED}
    responses = {
        200: ("Kafka has them all.", _object(accepted=COUNT)),
        400: ("Some are bad, and none was sent.", _object(error=TEXT, rejected=rejected)),
        413: ("The post or an event is too large, and none was sent.", _object(error=TEXT)),
        503: ("Kafka did not confirm them all. Send them again.", _object(error=TEXT)),
    }
    post = _post("publish", "Publish one event, an array of them, or JSON Lines.", body, responses)
    post["requestBody"]["content"][LINES_TYPES[0]] = {"schema": TEXT}
    return post


def _recommend() -> Schema:
    meanings = {
        200: "The list; `status` is `ok` or `degraded`.",
        400: "The request is bad; `error` says why.",
        413: "The request or its clip is too large.",
        500: "The worker failed; its log says why.",
        503: "The worker is not ready.",
    }
    responses = {status: (text, reference("reply")) for status, text in meanings.items()}
    return _post("recommend", "Ask for a list of tracks.", reference("request"), responses)


def _stats() -> Schema:
    totals = dict.fromkeys(("duplicates", "rejected", "listeners", "tracks", "lag"), COUNT)
    return _object(events={"type": "object", "additionalProperties": COUNT}, **totals)


def _post(
    name: str, summary: str, body: Schema, responses: dict[int, tuple[str, Schema]]
) -> Schema:
    return {
        "operationId": name,
        "summary": summary,
        "requestBody": {"required": True, "content": _json(body)},
        "responses": {
            str(status): {"description": text, "content": _json(schema)}
            for status, (text, schema) in responses.items()
        },
    }


def _get(name: str, summary: str, content: Schema, **more: object) -> Schema:
    responses = {"200": {"description": "OK.", "content": content}}
    responses["503"] = {"description": "Not now."}
    return {"get": {"operationId": name, "summary": summary, "responses": responses, **more}}


def _probe(name: str, summary: str) -> Schema:
    return _get(name, summary, _json({"type": "object"}), security=[])


def _object(**properties: object) -> Schema:
    return {"type": "object", "required": list(properties), "properties": properties}


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}
