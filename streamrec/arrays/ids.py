"""Names to dense indices, so that models can live in arrays."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.id_table import IdTable, digests
from streamrec.arrays.saving import Saved


class Ids(Saved):
    """Numbers names from 0 in order of first sight. Each worker has its own numbering."""

    saved = ("names",)

    def __init__(self) -> None:
        self.names: list[str] = []
        self._indices: dict[str, int] = {}
        self._cache = IdTable()  # of the names that `add_all` has looked up

    def __len__(self) -> int:
        return len(self.names)

    def find(self, name: str) -> int:
        """Return the index of a name, or -1."""
        return self._indices.get(name, -1)

    def find_known(self, names: Iterable[str]) -> Array:
        """Return the indices of those names that have one, in order."""
        return np.array([i for i in map(self._indices.get, names) if i is not None], np.int32)

    def add(self, name: str) -> int:
        """Return the index of a name, giving it one if it is new."""
        index = self._indices.setdefault(name, len(self.names))
        if index == len(self.names):
            self.names.append(name)
        return index

    def add_all(self, names: Sequence[str]) -> Array:
        """Return the indices of many names, as `add` would."""
        keys = digests(names)
        indices = self._cache.get(keys)
        if len(missed := np.flatnonzero(indices < 0)):
            indices[missed] = [self.add(names[i]) for i in missed.tolist()]
            self._cache.put(keys[missed], indices[missed])
        return indices

    def remove(self, index: int) -> None:
        """Forget a name. Its index is never given out again."""
        self._cache.put(digests([self.names[index]]), np.array([-1], np.int32))
        del self._indices[self.names[index]]
        self.names[index] = ""

    def load(self, state: dict[str, Any]) -> None:
        super().load(state)
        self._indices = dict(zip(self.names, range(len(self.names)), strict=True))
        self._indices.pop("", None)
        self._cache = IdTable()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.load(state)


def folded(text: str) -> str:
    """Return the form in which artists, tags, countries and formats are compared."""
    return unicodedata.normalize("NFC", text).casefold().strip()
