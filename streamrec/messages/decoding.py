"""Bytes to messages. Whatever the bytes, the result is a message or a `BadMessage`."""

from collections import Counter
from contextlib import suppress
from typing import Any, get_args

import msgspec

from streamrec.messages.events import Event
from streamrec.messages.requests import Request
from streamrec.messages.values import MAX_ID, AudioSource, Device, Format, Id, Message

REGISTRY_FRAME = 5  # a zero byte and a schema id, which Schema Registry clients put first
TYPES: dict[Any, type[Message]] = {
    kind.__struct_config__.tag: kind for kind in (*get_args(Event), Request)
}
NESTED: dict[str, type[Message]] = {"device": Device, "audio": AudioSource, "formats": Format}
FAULTS = (msgspec.MsgspecError, UnicodeDecodeError, RecursionError)


class BadMessage(Exception):
    """A message that can't be used, with what could be read of it."""

    def __init__(self, reason: str, fields: dict[str, Any] | None = None) -> None:
        super().__init__(reason)
        self.reason = reason[: 2 * MAX_ID]
        self.fields = fields or {}

    def readable(self, field: str) -> str | None:
        """Return a field such as `id` or `user`, if it holds a valid id."""
        with suppress(msgspec.ValidationError):
            text = str(msgspec.convert(self.fields.get(field), Id))
            return text if len(text) <= MAX_ID else None
        return None


class Decoder[M: Message]:
    """Decodes one type of message or, given none, whichever its `type` field names."""

    def __init__(self, kind: type[M] | None = None) -> None:
        self.kind = kind
        self.unknown_fields: Counter[str] = Counter()
        self._strict = msgspec.json.Decoder(kind or Event | Request).decode

    def decode(self, value: bytes | None, defaults: dict[str, Any] | None = None) -> M:
        """Return the message. `defaults` stand in for fields that it leaves out."""
        if value and not defaults:
            try:
                message: M = self._strict(value)
            except FAULTS:
                pass  # The slower way below forgives what is allowed, and names what isn't.
            else:
                return message
        return self.convert((defaults or {}) | _without_nulls(_parse(value)))

    def decode_all(self, values: list[Any]) -> list[M] | None:
        """Return the messages if all are plainly right. On None, `decode` each."""
        try:
            return list(map(self._strict, values))
        except (*FAULTS, TypeError):
            return None

    def convert(self, fields: dict[str, Any]) -> M:
        """Return the message that these JSON fields make."""
        kind: Any = self.kind or TYPES.get(str(fields.get("type")))
        if kind is None:
            raise BadMessage(f"`type` must be one of {', '.join(TYPES)}", fields)
        unknown: list[str] = []
        known = fields if kind is Request else _known_fields(fields, kind, unknown)
        try:
            message: M = msgspec.convert(known, kind)
        except FAULTS as error:
            raise BadMessage(str(error), fields) from None
        self.unknown_fields.update(unknown)
        return message


def _parse(value: bytes | None) -> dict[str, Any]:
    if value is None:
        raise BadMessage("the value is null")
    if value.startswith(b"\0") and len(value) > REGISTRY_FRAME:
        value = value[REGISTRY_FRAME:]
    if not value.strip():
        raise BadMessage("the value is empty")
    try:
        fields = msgspec.json.decode(value.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise BadMessage(f"the value is not UTF-8 (byte {error.start})") from None
    except RecursionError:
        raise BadMessage("the JSON is nested too deeply") from None
    except msgspec.MsgspecError as error:
        hint = "; JSON has no NaN or Infinity" if b"NaN" in value or b"Infinity" in value else ""
        raise BadMessage(f"the value is not valid JSON: {error}{hint}") from None
    if not isinstance(fields, dict):
        raise BadMessage("the value is not a JSON object")
    return fields


def _without_nulls(fields: dict[str, Any], depth: int = 2) -> dict[str, Any]:
    return {
        name: _without_nulls(value, depth - 1) if depth and isinstance(value, dict) else value
        for name, value in fields.items()
        if value is not None
    }


def _known_fields(value: Any, kind: type[Message], unknown: list[str]) -> Any:
    """Drop the fields that `kind` doesn't have, at any level, and list them in `unknown`."""
    if kind is Format and isinstance(value, list):
        return [_known_fields(v, kind, unknown) if isinstance(v, dict) else v for v in value]
    if not isinstance(value, dict):
        return value
    known = {}
    for name, inner in value.items():
        if name in kind.__struct_fields__ or name == kind.__struct_config__.tag_field:
            nested = NESTED.get(name) if kind is not Device else None
            known[name] = _known_fields(inner, nested, unknown) if nested else inner
        else:
            unknown.append(name)
    return known
