"""Multi-label propagation over a graph in which hubs join tracks.

A hub is a stretch of one listener's history, an artist or a timbre. In each round a hub takes
the mean of its tracks' labels, and an untagged track the sum of its hubs' and its own sound's.
Tagged tracks never change.
"""

from typing import NamedTuple

import numpy as np

from streamrec.toolkit import LENGTH, START, Array, Catalogue, State, kernel
from streamrec_plugins.cluster.labels import (
    CIRCLES,
    FIRST_CIRCLE,
    FIRST_TAG,
    WIDTH,
    Links,
    empty,
    normalise,
    pool,
    whole,
)

MOST_LINKS = 100_000  # of each kind, in one refit
STRETCH = 64  # events in a listener's hub
HUB_WIDTH = 2 * WIDTH
ROUNDS = 3
BY_LISTENERS, BY_ARTIST, BY_TIMBRE, BY_OWN_SOUND = 1.0, 2.0, 1.0, 1.5
HEARSAY = 0.1  # the weight of an untagged track's labels in a hub
# A label is divided by this power of its mass, or the commonest would take all. Circles need more
# of that, and in the hubs too, since no tagged track holds them in place.
BALANCE, CIRCLE_BALANCE = 0.2, 0.45
CIRCLE_LABELS = slice(FIRST_CIRCLE, FIRST_TAG)
SIBLINGS = 16  # of its artist's tracks, that a new track takes labels from


class Hubs(NamedTuple):
    """Track `tracks[i]` is in hub `hubs[i]`."""

    hubs: Array
    tracks: Array

    @classmethod
    def none(cls) -> Hubs:
        return cls(np.zeros(0, np.int32), np.zeros(0, np.int32))


def listener_hubs(state: State, random: np.random.Generator) -> Hubs:
    """Copy what a sample of listeners liked lately."""
    histories = state.listeners.histories
    sample = random.choice(len(histories), min(len(histories), MOST_LINKS // 10), replace=False)
    each = max(MOST_LINKS // max(len(sample), 1), STRETCH)
    return Hubs(*_stretches(histories.spans, histories.data, sample, each))


def hubs_by(keys: Array, tagged: Array, random: np.random.Generator) -> Hubs:
    """Join the tracks that have the same key, if one of them is untagged. -1 is no key."""
    wanted = np.zeros(keys.max(initial=0) + 2, np.bool_)
    wanted[keys[~tagged]] = True
    wanted[-1] = False
    tracks = np.flatnonzero(wanted[keys])
    if len(tracks) > MOST_LINKS:
        turns = random.permutation(len(wanted))[keys[tracks]]
        tracks = tracks[np.argpartition(turns, MOST_LINKS)[:MOST_LINKS]]
    return Hubs(keys[tracks], tracks)


def propagate(
    rows: Array, tagged: Array, heard: Array, listeners: Hubs, artists: Hubs, timbres: Hubs
) -> None:
    """Relabel the untagged tracks in these hubs. `heard` has the labels of their own sound."""
    kinds = [_shared(hubs) for hubs in (listeners, artists, timbres)]
    tracks, nodes = np.unique(np.concatenate([k.tracks for k in kinds]), return_inverse=True)
    fixed = tagged[tracks]
    if fixed.all():
        return
    firsts = np.cumsum([0, *(kind.hubs.max(initial=-1) + 1 for kind in kinds)])
    hubs = np.concatenate([kind.hubs + first for kind, first in zip(kinds, firsts, strict=False)])
    trust = np.where(fixed[nodes], 1, HEARSAY)
    inward = Links.of(hubs, nodes, trust / (1 + np.bincount(hubs, trust))[hubs], firsts[-1])
    # However many listeners a track has, together they weigh the same.
    audience = np.bincount(kinds[0].tracks)[kinds[0].tracks]
    others = np.repeat([BY_ARTIST, BY_TIMBRE], [len(kind.hubs) for kind in kinds[1:]])
    pulls = np.concatenate([BY_LISTENERS / audience, others])
    # Each upload's own sound is one more hub, which never changes.
    sounded = np.flatnonzero(tracks < len(heard))
    sounded = sounded[heard["share"][tracks[sounded], 0] > 0]
    own = empty(len(sounded), HUB_WIDTH)
    own[:, :WIDTH] = heard[tracks[sounded]]
    takers = np.concatenate([nodes, sounded])
    givers = np.concatenate([hubs, firsts[-1] + np.arange(len(sounded))])
    pulls = np.concatenate([pulls, np.full(len(sounded), BY_OWN_SOUND)])
    free = ~fixed[takers]
    outward = Links.of(takers[free], givers[free], pulls[free], len(tracks))

    labels = rows.take(tracks, axis=0)
    count = max(labels["label"].max(), own["label"].max(initial=FIRST_TAG)) + 1
    untaught = np.flatnonzero(np.bincount(hubs, fixed[nodes])[: firsts[1]] == 0)
    balance, in_hubs = np.full(count, BALANCE), np.ones(count, np.float32)
    balance[CIRCLE_LABELS] = CIRCLE_BALANCE
    for turn in range(ROUNDS):
        mass = 1 + np.bincount(labels["label"].ravel(), labels["share"].ravel(), count)
        scale, circles = (mass**-balance).astype(np.float32), mass[CIRCLE_LABELS]
        in_hubs[CIRCLE_LABELS] = (circles / np.average(circles, weights=circles)) ** -CIRCLE_BALANCE
        of_hubs = pool(labels, inward, in_hubs, HUB_WIDTH)
        if turn == 0:
            _found_circles(of_hubs, untaught, rows)
        spread = pool(np.concatenate([of_hubs, own]), outward, scale)
        normalise(spread)
        reached = np.flatnonzero(spread["share"][:, 0])
        whole(labels)[reached] = whole(spread)[reached]
    whole(rows)[tracks] = whole(labels)


def _shared(hubs: Hubs) -> Hubs:
    """Return the hubs of two tracks or more, numbered from 0."""
    shared = np.bincount(hubs.hubs) > 1
    kept = shared[hubs.hubs]
    return Hubs(np.cumsum(shared)[hubs.hubs[kept]] - 1, hubs.tracks[kept])


def _found_circles(of_hubs: Array, untaught: Array, rows: Array) -> None:
    """Let some hubs that no tag reaches each put forward a label of their own."""
    in_use = np.bincount(rows["label"][:, 0], minlength=FIRST_TAG)[CIRCLE_LABELS]
    spare = FIRST_CIRCLE + np.flatnonzero(in_use == 0)
    # Those that their tracks' labels describe worst go first.
    founders = untaught[np.argsort(of_hubs["share"][untaught, 0], kind="stable")]
    founders = founders[: min(len(spare) // 2, CIRCLES // 8)]
    of_hubs["label"][founders, -1] = spare[: len(founders)]
    of_hubs["share"][founders, -1] = HEARSAY


def from_artists(rows: Array, tagged: Array, catalogue: Catalogue, tracks: Array) -> Array:
    """Return the mean labels of the latest tracks by each track's artist."""
    by_artist = catalogue.artists.tracks
    siblings = _siblings(by_artist.spans, by_artist.data, catalogue.lead_artist, tracks)
    return from_neighbours(rows, tagged, siblings, FIRST_TAG + len(catalogue.tags))


def from_neighbours(rows: Array, tagged: Array, neighbours: Array, labels: int) -> Array:
    """Return the mean labels of each row of tracks, which is padded with -1."""
    return pool(rows, Links(*_links_to(neighbours, tagged)), np.ones(labels, np.float32))


def mixed(own: Array, others: Array, labels: int) -> Array:
    """Return the vectors that join two rows of labels for each track."""
    count = len(own)
    pairs = np.arange(2 * count, dtype=np.int32).reshape(2, count).T.ravel()
    links = Links(2 * np.arange(count + 1), pairs, np.ones(2 * count, np.float32))
    rows = pool(np.concatenate([own, others]), links, np.ones(labels, np.float32))
    normalise(rows)
    return rows


@kernel
def first_meetings(rows: Array, events: Array, before: Array) -> Array:
    """Return the places of the events in which a track with no labels follows one with some."""
    places, count = np.empty(len(events), np.int64), 0
    for i in range(len(events)):
        if rows[events[i]["track"], 0]["share"] == 0 and events[i]["liking"] > 0:
            for j in range(before.shape[1]):
                if before[i, j] >= 0 and rows[before[i, j], 0]["share"] > 0:
                    places[count] = i
                    count += 1
                    break
    return places[:count]


@kernel
def _links_to(neighbours: Array, tagged: Array) -> tuple[Array, Array, Array]:
    starts = np.zeros(len(neighbours) + 1, np.int64)
    members, weights = np.empty(neighbours.size, np.int32), np.empty(neighbours.size, np.float32)
    end = 0
    for i in range(len(neighbours)):
        total = 1.0
        for track in neighbours[i]:
            if track >= 0:
                members[end], weights[end] = track, 1.0 if tagged[track] else HEARSAY
                total += weights[end]
                end += 1
        for link in range(starts[i], end):
            weights[link] /= total
        starts[i + 1] = end
    return starts, members, weights


@kernel
def _siblings(spans: Array, by_artist: Array, lead_artist: Array, tracks: Array) -> Array:
    siblings = np.full((len(tracks), SIBLINGS), -1, np.int32)
    for i, track in enumerate(tracks):
        artist = lead_artist[track]
        for j in range(min(spans[artist, LENGTH], SIBLINGS) if artist >= 0 else 0):
            sibling = by_artist[spans[artist, START] + spans[artist, LENGTH] - 1 - j]
            siblings[i, j] = sibling if sibling != track else -1
    return siblings


@kernel
def _stretches(spans: Array, events: Array, listeners: Array, each: int) -> tuple[Array, Array]:
    hubs, tracks = np.empty(MOST_LINKS, np.int32), np.empty(MOST_LINKS, np.int32)
    hub, count = -1, 0
    for listener in listeners:
        end = spans[listener, START] + spans[listener, LENGTH]
        for ago in range(min(spans[listener, LENGTH], each, MOST_LINKS - count)):
            hub += ago % STRETCH == 0
            if events[end - 1 - ago]["liking"] > 0:
                hubs[count], tracks[count] = hub, events[end - 1 - ago]["track"]
                count += 1
    return hubs[:count], tracks[:count]
