"""Trending and rising tracks, from the decayed play counts."""

from typing import Any

import numpy as np

from streamrec.arrays import Array
from streamrec.state.popularity import MAIN
from streamrec.state.state import State

SHOWN = 6
SHORT, LONG = MAIN - 1, MAIN + 1  # horizons: by default, half-lives of a day and of twelve weeks
MIN_Z_SCORE = 2  # standard deviations above its usual plays, for a track to be rising


def charts(state: State) -> dict[str, Any]:
    """Trending tracks are the most played; rising ones are furthest above their usual share."""
    popularity = state.popularity
    tracks, _ = popularity.leaders()
    tracks = tracks[~state.catalogue.withdrawn[tracks]]
    counts, totals = popularity.decayed(tracks).clip(min=0), popularity.totals()
    usual = counts[LONG] * max(totals[SHORT], 0) / max(totals[LONG], 1e-9) + 1
    z_scores = (counts[SHORT] + 1 - usual) / np.sqrt(usual)
    return {
        "trending": _chart(state, tracks, counts[MAIN], 1e-3, counts[MAIN]),
        "rising": _chart(state, tracks, z_scores, MIN_Z_SCORE, (counts[SHORT] + 1) / usual),
    }


def _chart(
    state: State, tracks: Array, ranks: Array, floor: float, values: Array
) -> list[dict[str, Any]]:
    """Choose the tracks by `ranks`, and list them by the `values` that are shown."""
    catalogue, best = state.catalogue, np.argsort(-ranks, kind="stable")[:SHOWN]
    best = best[ranks[best] > floor]
    best = best[np.argsort(-values[best], kind="stable")]
    return [
        {"title": catalogue.title(track), "artist": catalogue[track].artists, "value": value}
        for track, value in zip(tracks[best].tolist(), values[best].round(1).tolist(), strict=True)
    ]
