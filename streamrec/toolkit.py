"""Public building blocks for plugins that keep their models in arrays."""

from streamrec.messages.replies import Match, RequestError
from streamrec.state.arrays import Array, grown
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
from streamrec.state.ids import Ids, folded
from streamrec.state.kernels import free_kernel, kernel, prefetch, prefetch_rows, rough_log
from streamrec.state.popularity import HORIZONS
from streamrec.state.profile import SPAN, Profile
from streamrec.state.ragged import LENGTH, START, Ragged, prefetch_lists
from streamrec.state.saving import Saved
from streamrec.state.sounds import Findings
from streamrec.state.state import DAY, State
from streamrec.state.tally import keys_of, look_up, new_tally, place, top, write_logs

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
    "steps_before",
    "top",
    "write_logs",
]
