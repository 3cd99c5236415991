"""How state names the parts of itself that a snapshot keeps."""

from typing import Any, ClassVar


class Saved:
    """Saves the attributes listed in `saved`: arrays, plain values, or other `Saved` objects."""

    saved: ClassVar[tuple[str, ...]] = ()

    def save(self) -> dict[str, Any]:
        """Return the state as arrays and plain values. They are not copies."""
        parts = {name: getattr(self, name) for name in self.saved}
        return {name: p.save() if isinstance(p, Saved) else p for name, p in parts.items()}

    def load(self, state: dict[str, Any]) -> None:
        """Take back what `save` returned. Tuples come back as lists."""
        for name in self.saved:
            if isinstance(part := getattr(self, name), Saved):
                part.load(state[name])
            else:
                setattr(self, name, state[name])
