"""What `user` and `context` events have said about one listener."""

import math
from bisect import bisect_left, bisect_right
from operator import itemgetter
from typing import Any

import msgspec

from streamrec.messages.events import ContextUpdate, User
from streamrec.messages.values import Device

CONTEXT_SECONDS = 4 * 3600
KEPT_VALUES = 8  # per key, since a play arrives after the changes made while it lasted
MAX_VALUES = 1000  # per key, counting changes since the last play, whose plays may yet arrive
KEPT_KEYS = 64

_time = itemgetter(0)


class Details(msgspec.Struct, gc=False, omit_defaults=True):
    """Each value is kept with the time at which it was set."""

    attributes: tuple[float, dict[str, Any]] | None = None
    timezone: tuple[float, str] | None = None
    context: dict[str, list[tuple[float, str]]] = {}
    devices: list[tuple[float, Device]] = []

    def describe(self, event: User, time: float) -> None:
        for field in ("attributes", "timezone"):
            value, held = getattr(event, field), getattr(self, field)
            if value is not None and (held is None or time >= held[0]):
                setattr(self, field, (time, value))

    def set_context(self, event: ContextUpdate, time: float, last_played: float) -> None:
        for key, value in (event.context or {}).items():
            _add_change(self.context.setdefault(key, []), time, value, last_played)
        while len(self.context) > KEPT_KEYS:
            del self.context[min(self.context, key=lambda key: self.context[key][-1][0])]
        if event.device is not None:
            _add_change(self.devices, time, event.device, math.inf)

    def context_at(self, time: float) -> dict[str, str]:
        """Return the context in force at a time. An empty value has ended its key."""
        values = ((key, _in_force(changes, time)) for key, changes in self.context.items())
        return {key: value for key, value in values if value}

    def device_at(self, time: float) -> Device | None:
        device: Device | None = _in_force(self.devices, time)
        return device

    def last_change(self) -> float:
        changes: list[list[tuple[float, Any]]] = [*self.context.values(), self.devices]
        return max((values[-1][0] for values in changes if values), default=0.0)

    def since(self, time: float) -> Details:
        """Return only what was set after a time."""
        context = {k: [v for v in values if v[0] > time] for k, values in self.context.items()}
        return Details(
            self.attributes if self.attributes and self.attributes[0] > time else None,
            self.timezone if self.timezone and self.timezone[0] > time else None,
            {key: values for key, values in context.items() if values},
            [device for device in self.devices if device[0] > time],
        )


def _add_change(
    changes: list[tuple[float, Any]], time: float, value: Any, last_played: float
) -> None:
    at = bisect_left(changes, time, key=_time)
    changes[at : bisect_right(changes, time, key=_time)] = [(time, value)]
    expired = bisect_right(changes, last_played, key=_time) - KEPT_VALUES
    del changes[: max(expired, len(changes) - MAX_VALUES, 0)]


def _in_force(changes: list[tuple[float, Any]], time: float) -> Any:
    at = bisect_right(changes, time, key=_time) - 1
    return changes[at][1] if at >= 0 and time - changes[at][0] < CONTEXT_SECONDS else None
