"""Signals of how the listener is listening. Each has the same value for every candidate."""

import numpy as np

from streamrec.toolkit import Array, kernel, rough_log, signal_rows
from streamrec_plugins.sequence.neighbours import SMOOTHING, TableArrays, find_cell

SIGNALS = {
    "last's plays": 0.0,  # the popularity of the last step's track
    "mainstream": 0.0,  # the mean popularity of the recent ones
    "came next": 0.0,  # how often others play the last two steps in this order
    "came before": 0.0,  # and in the opposite order
    "in order": 0.0,  # `came next`, over the last few pairs of steps
    "coherence": 0.0,  # how often others play those pairs close together, in either order
}
ROW = signal_rows(SIGNALS)


@kernel
def signals(table: TableArrays, recent: Array) -> Array:
    spans, cells, counts = table
    values = np.zeros(len(ROW), np.float32)
    values[ROW.last_plays] = rough_log(1 + counts[recent[0]]) / 3
    for track in recent:
        values[ROW.mainstream] += rough_log(1 + counts[track]) / 3 / len(recent)
    for k in range(min(len(recent) - 1, 8)):
        at = find_cell(spans, cells, recent[k + 1], recent[k])
        if at >= 0:
            # The listener's own step is in these counts, so one is taken off.
            scale, cell = 50 / (counts[recent[k + 1]] + SMOOTHING), cells[at]
            came_next = rough_log(1 + scale * max(cell["next"] - 1, 0)) / 2
            if k == 0:
                values[ROW.came_next] = came_next
                values[ROW.came_before] = rough_log(1 + scale * cell["behind"]) / 2
            values[ROW.in_order] += 0.25 * 0.8**k * came_next
            either_order = max(cell["ahead"] + cell["behind"] - 1, 0)
            values[ROW.coherence] += 0.15 * 0.8**k * rough_log(1 + scale * either_order)
    return values
