"""The snapshot file, whole and damaged."""

import io
import math

import numpy as np
import pytest

from streamrec.errors import StreamrecError
from streamrec.snapshots import format as snapshot_format
from streamrec.snapshots.format import DamagedSnapshot, read_snapshot, write_snapshot
from streamrec.state.history import ROW


def written(state):
    write_snapshot(file := io.BytesIO(), state)
    return file.getvalue()


def test_a_snapshot_gives_back_arrays_and_plain_values():
    nested = np.zeros(2, [("a", "i4"), ("b", "f4", (3,))])
    state = {"rows": np.ones(1, ROW), "nested": nested, "none": np.zeros((0, 4)), 7: [-math.inf]}
    loaded = read_snapshot(io.BytesIO(written(state)))
    assert loaded.pop(7) == [-math.inf]
    for name, array in loaded.items():
        assert (array.dtype, array.shape) == (state[name].dtype, state[name].shape)
        assert array.tobytes() == state[name].tobytes()


def test_no_damage_to_a_snapshot_changes_what_is_read():
    data = written({"numbers": np.arange(40), "name": "a name"})
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]):
            try:
                state = read_snapshot(io.BytesIO(damaged))
            except DamagedSnapshot:
                continue
            assert (state["numbers"].tolist(), state["name"]) == (list(range(40)), "a name")


def test_a_newer_snapshot_is_refused_and_not_taken_for_damaged(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(snapshot_format, "VERSION", snapshot_format.VERSION + 1)
        data = written({})
    with pytest.raises(StreamrecError, match="Upgrade") as caught:
        read_snapshot(io.BytesIO(data))
    assert not isinstance(caught.value, DamagedSnapshot)
