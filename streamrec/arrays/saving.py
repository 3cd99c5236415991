"""How state names the parts of itself that a snapshot keeps."""

from typing import Any, ClassVar


class Saved:
    """Saves the attributes listed in `saved`: arrays, plain values, or other `Saved` objects."""

    saved: ClassVar[tuple[str, ...]] = ()
    # The key in a snapshot, by attribute, where they differ. It lets an attribute be renamed.
    saved_as: ClassVar[dict[str, str]] = {}

    def save(self) -> dict[str, Any]:
        """Return the state as arrays and plain values. They are not copies."""
        parts = {self.saved_as.get(name, name): getattr(self, name) for name in self.saved}
        return {key: p.save() if isinstance(p, Saved) else p for key, p in parts.items()}

    def load(self, state: dict[str, Any]) -> None:
        """Take back what `save` returned. Tuples come back as lists."""
        for name in self.saved:
            value = state[self.saved_as.get(name, name)]
            if isinstance(part := getattr(self, name), Saved):
                part.load(value)
            else:
                setattr(self, name, value)
