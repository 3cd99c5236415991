"""Public building blocks for plugins that keep their models in arrays."""

from streamrec.arrays import Array
from streamrec.arrays.growth import grown
from streamrec.arrays.ids import Ids, folded
from streamrec.arrays.kernels import free_kernel, kernel, prefetch, prefetch_rows, rough_log
from streamrec.arrays.ragged import LENGTH, START, Ragged, prefetch_lists
from streamrec.arrays.saving import Saved
from streamrec.arrays.tally import keys_of, look_up, new_tally, place, top, write_logs
from streamrec.messages.replies import Match, RequestError
from streamrec.plugin.scores import signal_rows
from streamrec.state.catalogue import Catalogue, Description, Labels
from streamrec.state.contexts import DAYTIMES, MAX_FACTS, WEEKDAYS, facts_of
from streamrec.state.history import (
    CLEARED,
    FIRST_RATING,
    FULL_LIKING,
    LAST_STEP,
    PLAY,
    RATING,
    SESSION_GAP,
    SKIP,
    is_play,
    place_after,
    place_of,
    popularity_of,
    steps_before,
)
from streamrec.state.popularity import HORIZONS
from streamrec.state.profile import SPAN, Profile
from streamrec.state.sounds import Findings
from streamrec.state.state import DAY, State

__all__ = [
    "CLEARED",
    "DAY",
    "DAYTIMES",
    "FIRST_RATING",
    "FULL_LIKING",
    "HORIZONS",
    "LAST_STEP",
    "LENGTH",
    "MAX_FACTS",
    "PLAY",
    "RATING",
    "SESSION_GAP",
    "SKIP",
    "SPAN",
    "START",
    "WEEKDAYS",
    "Array",
    "Catalogue",
    "Description",
    "Findings",
    "Ids",
    "Labels",
    "Match",
    "Profile",
    "Ragged",
    "RequestError",
    "Saved",
    "State",
    "facts_of",
    "folded",
    "free_kernel",
    "grown",
    "is_play",
    "kernel",
    "keys_of",
    "look_up",
    "new_tally",
    "place",
    "place_after",
    "place_of",
    "popularity_of",
    "prefetch",
    "prefetch_lists",
    "prefetch_rows",
    "rough_log",
    "signal_rows",
    "steps_before",
    "top",
    "write_logs",
]
