"""The AsyncAPI description of the topics, as a worker sees them."""

from importlib.metadata import version

from streamrec.kafka.topics import RECOMMENDATIONS, REJECTED, REQUESTS, TOPICS
from streamrec.messages import events
from streamrec.messages.schemas import OUTGOING, STRUCTS, Schema, components, reference
from streamrec.settings import Settings
from streamrec.worker.reply_routes import ECHOED, FIELD_HEADERS

MESSAGE_OF = {topic: str(kind.__struct_config__.tag) for kind, topic in events.TOPICS.items()}
MESSAGE_OF |= {REQUESTS: "request", RECOMMENDATIONS: "reply", REJECTED: "rejection"}


def asyncapi(settings: Settings) -> Schema:
    operations = {
        topic: {"action": "send" if name in OUTGOING else "receive", "channel": _channel_of(topic)}
        for topic, name in MESSAGE_OF.items()
    }
    operations[REQUESTS]["reply"] = {"channel": _channel_of(RECOMMENDATIONS)}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "streamrec",
            "version": version("streamrec"),
            "description": "What a worker receives and sends. Key events by user, else by track.",
        },
        "defaultContentType": "application/json",
        "servers": {"kafka": {"host": settings.broker.split(",")[0], "protocol": "kafka"}},
        "channels": {topic: _channel(topic, settings.prefix) for topic in MESSAGE_OF},
        "operations": operations,
        "components": {"schemas": components()},
    }


def _channel_of(topic: str) -> Schema:
    return {"$ref": f"#/channels/{topic}"}


def _channel(topic: str, prefix: str) -> Schema:
    name = MESSAGE_OF[topic]
    message: Schema = {"summary": STRUCTS[name].__doc__, "payload": reference(name)}
    if topic in (REQUESTS, RECOMMENDATIONS):
        headers = dict.fromkeys(ECHOED, "A reply copies it from its request.")
        if topic == REQUESTS:
            headers |= {h: f"Stands in for a missing `{f}`." for h, f in FIELD_HEADERS.items()}
        properties = {header: {"description": text} for header, text in headers.items()}
        message["headers"] = {"type": "object", "properties": properties}
        message["correlationId"] = {"location": "$message.payload#/id"}
    kept = {"cleanup.policy": ["delete"], "retention.ms": TOPICS[topic].retention_ms}
    return {
        "address": prefix + topic,
        "messages": {name: message},
        "bindings": {"kafka": {"topicConfiguration": kept, "bindingVersion": "0.5.0"}},
    }
