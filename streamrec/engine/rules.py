"""Which tracks a request may be given."""

from collections.abc import Callable
from functools import partial

import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.ids import folded
from streamrec.arrays.kernels import kernel
from streamrec.arrays.tally import top
from streamrec.messages.requests import Filter, Request
from streamrec.messages.values import Device, Format
from streamrec.state.catalogue import Labels
from streamrec.state.history import CLEARED, RATINGS, is_play
from streamrec.state.state import State

MAX_SCOPE = 20_000  # a filter that admits more tracks than this is applied only after ranking

Test = Callable[[Array], Array]


class Rules:
    """All rules but the artist cap, which depends on the list so far.

    `scope` holds every track that could pass, when the request narrows them to a few.
    """

    def __init__(
        self,
        request: Request,
        state: State,
        listener: int,
        device: Device | None,
        exclude_heard: bool,
    ) -> None:
        self.request, self.catalogue, self.device = request, state.catalogue, device
        self._excluded = self.catalogue.withdrawn_bits.copy()
        exclude_disliked = (
            request.candidates is None
            and listener >= 0
            and state.listeners.counts[listener, RATINGS]
        )
        if exclude_heard or exclude_disliked:
            _exclude_history(self._excluded, state.listeners.histories[listener], exclude_heard)
        if request.exclude or request.seeds:
            _exclude(self._excluded, self.catalogue.ids.find_known(request.exclude + request.seeds))
        self._tests = self._filter_tests(request.filter) if request.filter else []
        if device and len(formats := self.catalogue.formats):
            fitting = [fits(device, *_encoding(label)) for label in formats.ids.names]
            self._tests.append(partial(_has_any_or_unlabelled, formats, np.flatnonzero(fitting)))
        self.scope = self._scope()

    def mask(self, tracks: Array, values: Array) -> Array:
        """Return the values, with minus infinity for the tracks that may not be given."""
        values = _mask(self._excluded, tracks, values)
        for test in self._tests:
            still_in = np.flatnonzero(values > -np.inf)
            values[still_in[~test(tracks[still_in])]] = -np.inf
        return values

    def best(self, tracks: Array, values: Array, count: int) -> tuple[Array, Array]:
        """Return the `count` best of the tracks that may be given, and their values."""
        return _best(
            self._excluded, tracks, self.mask(tracks, values) if self._tests else values, count
        )

    def admits_unknown(self, track: str) -> bool:
        """Return whether a candidate of which nothing is known may be given."""
        request, wanted = self.request, self.request.filter or Filter()
        limits = wanted.min_duration_ms, wanted.max_duration_ms
        needs_facts = (
            wanted.tags or wanted.artists or limits != (None, None) or wanted.explicit is False
        )
        return not (needs_facts or track in request.exclude or track in request.seeds)

    def best_format(self, track: int) -> Format | None:
        """Return the encoding with the highest bit rate that the device takes."""
        if self.device is None:
            return None
        formats = self.catalogue[track].formats or ()
        fitting = [f for f in formats if fits(self.device, f.kbps or 0, f.format)]
        return max(fitting, key=lambda encoding: encoding.kbps or 0, default=None)

    def _filter_tests(self, wanted: Filter) -> list[Test]:
        catalogue, tests = self.catalogue, list[Test]()
        for labels, among, outside in (
            (catalogue.tags, wanted.tags, wanted.not_tags),
            (catalogue.artists, wanted.artists, wanted.not_artists),
        ):
            if among:
                tests.append(partial(labels.has_any, labels=labels.find(among)))
            if outside:
                tests.append(partial(_has_none, labels, labels.find(outside)))
        if wanted.country:
            countries = catalogue.countries
            tests.append(
                partial(_has_any_or_unlabelled, countries, countries.find([wanted.country]))
            )
        if (shortest := wanted.min_duration_ms) is not None:
            tests.append(lambda tracks: catalogue.duration_ms[tracks] >= shortest)
        if (longest := wanted.max_duration_ms) is not None:
            tests.append(lambda tracks: catalogue.duration_ms[tracks] <= longest)
        if wanted.explicit is False:
            tests.append(lambda tracks: catalogue.clean[tracks])
        return tests

    def _scope(self) -> Array | None:
        request, catalogue = self.request, self.catalogue
        if request.candidates is not None:
            named = catalogue.ids.find_known(dict.fromkeys(request.candidates))
            _exclude(inside := np.zeros_like(self._excluded), named)
            self._excluded |= ~inside
            return named
        if wanted := request.filter:
            for labels, names in (catalogue.artists, wanted.artists), (catalogue.tags, wanted.tags):
                if names and labels.tracks.lengths[found := labels.find(names)].sum() <= MAX_SCOPE:
                    return np.unique(labels.tracks.gather(found)[0])
        return None


def fits(device: Device, kbps: float, name: str) -> bool:
    """Return whether a device takes an encoding. An unknown bit rate is 0."""
    known = not device.formats or folded(name) in map(folded, device.formats)
    return known and kbps <= (device.max_kbps or kbps)


def _encoding(label: str) -> tuple[float, str]:
    kbps, _, name = label.partition(" ")
    return float(kbps), name


def _has_none(labels: Labels, unwanted: Array, tracks: Array) -> Array:
    return ~labels.has_any(tracks, unwanted)


def _has_any_or_unlabelled(labels: Labels, wanted: Array, tracks: Array) -> Array:
    """A track that lists no countries plays everywhere, and likewise with formats."""
    unlisted: Array = labels.of_track.lengths[tracks] == 0
    return unlisted | labels.has_any(tracks, wanted)


@kernel
def _exclude(excluded: Array, tracks: Array) -> None:
    for track in tracks:
        excluded[track >> 3] |= 1 << (track & 7)


@kernel
def _exclude_history(excluded: Array, history: Array, heard: bool) -> None:
    """Exclude the disliked tracks or, with `heard`, all that were played, skipped or rated."""
    for i in range(len(history)):
        row = history[i]
        if row["kind"] != CLEARED and (heard or (row["liking"] < 0 and not is_play(row["kind"]))):
            excluded[row["track"] >> 3] |= 1 << (row["track"] & 7)


@kernel
def _mask(excluded: Array, tracks: Array, values: Array) -> Array:
    masked = np.empty(len(tracks))
    for i, track in enumerate(tracks):
        admitted = 0 <= track >> 3 < len(excluded) and not excluded[track >> 3] >> (track & 7) & 1
        masked[i] = values[i] if admitted else -np.inf
    return masked


@kernel
def _best(excluded: Array, tracks: Array, values: Array, count: int) -> tuple[Array, Array]:
    places = top(_mask(excluded, tracks, values), count)
    best, scores = np.empty(len(places), np.int32), np.empty(len(places))
    for i, place in enumerate(places):
        best[i], scores[i] = tracks[place], values[place]
    return best, scores
