"""The tracks: their descriptions, and the columns that rules and models read."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, get_args

import msgspec
import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.growth import grown
from streamrec.arrays.ids import Ids, folded
from streamrec.arrays.ragged import Ragged
from streamrec.arrays.saving import Saved
from streamrec.messages.events import Track, TrackField
from streamrec.messages.values import Format

FIELDS: tuple[str, ...] = get_args(TrackField)


class Description(msgspec.Struct, frozen=True, gc=False, array_like=True, omit_defaults=True):
    """What `track` events have said about a track. None means not known."""

    title: str | None = None
    artist: str | tuple[str, ...] | None = None
    album: str | None = None
    tags: tuple[str, ...] | None = None
    duration_ms: float | None = None
    released: str | int | None = None
    explicit: bool | None = None
    countries: tuple[str, ...] | None = None
    formats: tuple[Format, ...] | None = None
    attributes: dict[str, Any] | None = None
    available: bool | None = None

    @property
    def artists(self) -> tuple[str, ...]:
        names = (self.artist,) if isinstance(self.artist, str) else self.artist or ()
        return tuple(name for name in names if name.strip())


UNDESCRIBED = Description()


def encoding_label(encoding: Format) -> str:
    """Return a label such as `320 mp3`. A bit rate that isn't known is 0."""
    return f"{encoding.kbps or 0:g} {encoding.format.strip()}"


class Labels(Saved):
    """A many-to-many link between tracks and names, such as artists. Case doesn't matter."""

    saved = ("ids", "names", "of_track", "tracks")

    def __init__(self) -> None:
        self.ids = Ids()
        self.names: list[str] = []  # as first spelt
        self.of_track = Ragged(np.int32)
        self.tracks = Ragged(np.int32)

    def __len__(self) -> int:
        return len(self.names)

    def find(self, names: Iterable[str]) -> Array:
        """Return the indices of those names that some track has had."""
        return self.ids.find_known(map(folded, names))

    def has_any(self, tracks: Array, labels: Array) -> Array:
        """Return, for each track, whether it has one of the labels."""
        found, owners = self.of_track.gather(tracks)
        return np.bincount(owners[np.isin(found, labels)], minlength=len(tracks)) > 0

    def assign(self, names_of: Mapping[int, Sequence[str]]) -> None:
        """Replace the names of these tracks."""
        changed: dict[int, list[int]] = {}
        for track, names in names_of.items():
            labels = list(dict.fromkeys(self._add(name) for name in names if name.strip()))
            if labels != self.of_track[track].tolist():
                changed[track] = labels
        if not changed:
            return
        tracks = np.array(list(changed), np.int32)
        self.tracks.grow(len(self.names))
        for label in np.unique(self.of_track.gather(tracks)[0]).tolist():
            self.tracks[label] = self.tracks[label][~np.isin(self.tracks[label], tracks)]
        lengths = [len(labels) for labels in changed.values()]
        joined = np.array([label for labels in changed.values() for label in labels], np.int32)
        self.of_track.assign(tracks, lengths, joined)
        self.tracks.append(joined, np.repeat(tracks, lengths))

    def _add(self, name: str) -> int:
        label = self.ids.add(folded(name))
        if label == len(self.names):
            self.names.append(name.strip())
        return label


class Catalogue(Saved):
    """Every track that was described, played or rated, by dense index."""

    saved = (
        *("ids", "descriptions", "field_times", "artists", "albums", "tags", "countries"),
        *("formats", "withdrawn", "clean", "duration_ms", "lead_artist"),
    )

    def __init__(self) -> None:
        self.ids = Ids()
        self.descriptions: list[Description] = []
        self.field_times = np.zeros((0, len(FIELDS)))
        self.artists, self.tags, self.countries = Labels(), Labels(), Labels()
        self.albums = Labels()  # named with their lead artist, since many are "Greatest Hits"
        self.formats = Labels()  # named by `encoding_label`
        self.withdrawn = np.zeros(0, np.bool_)
        self.clean = np.zeros(0, np.bool_)  # known not to be explicit
        self.duration_ms = np.zeros(0, np.float32)  # NaN when not known
        self.lead_artist = np.zeros(0, np.int32)  # -1 when not known

    def __len__(self) -> int:
        return len(self.descriptions)

    def __getitem__(self, track: int | str) -> Description:
        """Return a track's description, by index or id. An unknown track's is blank."""
        index = self.ids.find(track) if isinstance(track, str) else track
        return self.descriptions[index] if index >= 0 else UNDESCRIBED

    @cached_property
    def withdrawn_bits(self) -> Array:
        """`withdrawn`, eight tracks to a byte, the first in the lowest bit."""
        return np.packbits(self.withdrawn, bitorder="little")

    def title(self, track: int) -> str:
        """Return what to call a track in a sentence."""
        return self.descriptions[track].title or self.ids.names[track]

    def add(self, ids: Sequence[str]) -> Array:
        """Return the tracks' indices, making blank entries for the new ones."""
        tracks, old, size = self.ids.add_all(ids), len(self), len(self.ids)
        if size > old:
            for column in ("field_times", "withdrawn", "clean", "duration_ms", "lead_artist"):
                setattr(self, column, grown(getattr(self, column), size))
            self.duration_ms[old:] = math.nan
            self.lead_artist[old:] = -1
            for labels in (self.artists, self.albums, self.tags, self.countries, self.formats):
                labels.of_track.grow(size)
            vars(self).pop("withdrawn_bits", None)
            self.descriptions += [UNDESCRIBED] * (size - old)
        return tracks

    def update(self, events: Sequence[Track], times: Sequence[float]) -> Array:
        """Apply updates, the latest time winning for each field. Return the tracks changed."""
        changed: dict[int, Description] = {}
        tracks = self.add([event.track for event in events]).tolist()
        for track, event, time in zip(tracks, events, times, strict=True):
            fields, field_times = {}, self.field_times[track].tolist()
            for column, field in enumerate(FIELDS):
                value = getattr(event, field)
                if (value is not None or field in event.unset) and time >= field_times[column]:
                    fields[field], field_times[column] = value, time
            self.field_times[track] = field_times
            description = msgspec.structs.replace(self.descriptions[track], **fields)
            if description != self.descriptions[track]:
                changed[track] = self.descriptions[track] = description
        self._index(changed)
        return np.array(list(changed), np.int32)

    def _index(self, changed: dict[int, Description]) -> None:
        self.artists.assign({track: d.artists for track, d in changed.items()})
        self.albums.assign(
            {
                t: [" - ".join((*d.artists[:1], d.album))] if d.album else ()
                for t, d in changed.items()
            }
        )
        self.tags.assign({track: d.tags or () for track, d in changed.items()})
        self.countries.assign({track: d.countries or () for track, d in changed.items()})
        self.formats.assign(
            {track: list(map(encoding_label, d.formats or ())) for track, d in changed.items()}
        )
        vars(self).pop("withdrawn_bits", None)
        for track, description in changed.items():
            self.withdrawn[track] = description.available is False
            self.clean[track] = description.explicit is False
            self.duration_ms[track] = description.duration_ms or math.nan
            self.lead_artist[track] = next(iter(self.artists.of_track[track]), -1)

    def load(self, state: dict[str, Any]) -> None:
        super().load(state)
        vars(self).pop("withdrawn_bits", None)
        self.descriptions = msgspec.convert(state["descriptions"], list[Description])
