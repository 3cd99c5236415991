"""Multi-label propagation over a hypergraph whose nodes are tracks.

An edge joins the tracks of a window of one listener's history, of an artist or of a timbre. In
each round an edge takes the mean of its tracks' labels, and an untagged track takes the sum of its
edges' labels and those of its own audio. Tagged tracks never change.
"""

from typing import NamedTuple

import numpy as np

from streamrec.toolkit import LENGTH, START, Array, State, kernel
from streamrec_plugins.cluster import labels
from streamrec_plugins.cluster.labels import FIRST_CIRCLE, FIRST_TAG, WIDTH, WeightedGroups

MAX_LINKS = 100_000  # between a track and an edge, for each kind of edge in one refit
HISTORY_WINDOW = 64  # events in a listener's edge
EDGE_WIDTH = 2 * WIDTH  # labels that an edge keeps
ROUNDS = 3
LISTENER_WEIGHT, ARTIST_WEIGHT, TIMBRE_WEIGHT, AUDIO_WEIGHT = 1.0, 2.0, 1.0, 1.5
UNTAGGED_WEIGHT = 0.1  # of an untagged track's labels in a mean, where a tagged one's have 1
# A label is divided by this power of its total share, or the commonest would spread everywhere.
# Circles need a higher power, in the edges too, since no tagged track keeps them fixed.
BALANCE, CIRCLE_BALANCE = 0.2, 0.45
CIRCLES = slice(FIRST_CIRCLE, FIRST_TAG)
SAME_ARTIST_TRACKS = 16  # that a new track takes labels from


class Hyperedges(NamedTuple):
    """Track `tracks[i]` is in edge `edges[i]`."""

    edges: Array
    tracks: Array


def listener_edges(state: State, random: np.random.Generator) -> Hyperedges:
    """Copy what a sample of listeners liked lately."""
    histories = state.listeners.histories
    sample = random.choice(len(histories), min(len(histories), MAX_LINKS // 10), replace=False)
    depth = max(MAX_LINKS // max(len(sample), 1), HISTORY_WINDOW)
    return Hyperedges(*_history_windows(histories.spans, histories.data, sample, depth))


def edges_by(keys: Array, tagged: Array, random: np.random.Generator) -> Hyperedges:
    """Join the tracks that have the same key, if one of them is untagged. -1 is no key."""
    wanted = np.zeros(keys.max(initial=0) + 2, np.bool_)
    wanted[keys[~tagged]] = True
    wanted[-1] = False
    tracks = np.flatnonzero(wanted[keys])
    if len(tracks) > MAX_LINKS:  # sample whole edges
        priorities = random.permutation(len(wanted))[keys[tracks]]
        tracks = tracks[np.argpartition(priorities, MAX_LINKS)[:MAX_LINKS]]
    return Hyperedges(keys[tracks], tracks)


def propagate(vectors: Array, tagged: Array, audio: Array, graph: list[Hyperedges]) -> None:
    """Relabel the untagged tracks in the `graph`: the edges of listeners, artists and timbres."""
    by_listener, by_artist, by_timbre = graph = [_without_singletons(kind) for kind in graph]
    tracks, nodes = np.unique(np.concatenate([kind.tracks for kind in graph]), return_inverse=True)
    fixed = tagged[tracks]
    if fixed.all():
        return
    starts = np.cumsum([0, *(kind.edges.max(initial=-1) + 1 for kind in graph)])
    edges = np.concatenate([kind.edges + at for kind, at in zip(graph, starts, strict=False)])
    trust = np.where(fixed[nodes], 1, UNTAGGED_WEIGHT)
    trust /= (1 + np.bincount(edges, trust))[edges]
    to_edges = WeightedGroups.of(edges, nodes, trust, starts[-1])
    # Each track's audio labels are one more edge, which never changes.
    with_audio = np.flatnonzero(tracks < len(audio))
    with_audio = with_audio[audio["share"][tracks[with_audio], 0] > 0]
    audio_edges = labels.empty(len(with_audio), EDGE_WIDTH)
    audio_edges[:, :WIDTH] = audio[tracks[with_audio]]
    targets = np.concatenate([nodes, with_audio])
    sources = np.concatenate([edges, starts[-1] + np.arange(len(with_audio))])
    # However many listeners a track has, together they weigh the same.
    audience = np.bincount(by_listener.tracks)[by_listener.tracks]
    counts = len(by_artist.edges), len(by_timbre.edges), len(with_audio)
    others = np.repeat([ARTIST_WEIGHT, TIMBRE_WEIGHT, AUDIO_WEIGHT], counts)
    weights, free = np.concatenate([LISTENER_WEIGHT / audience, others]), ~fixed[targets]
    to_nodes = WeightedGroups.of(targets[free], sources[free], weights[free], len(tracks))

    of_nodes = vectors.take(tracks, axis=0)
    count = max(of_nodes["label"].max(), audio_edges["label"].max(initial=FIRST_TAG)) + 1
    tagless_edges = np.flatnonzero(np.bincount(edges, fixed[nodes])[: starts[1]] == 0)
    balance, edge_scale = np.full(count, BALANCE), np.ones(count, np.float32)
    balance[CIRCLES] = CIRCLE_BALANCE
    for step in range(ROUNDS):
        mass = 1 + np.bincount(of_nodes["label"].ravel(), of_nodes["share"].ravel(), count)
        scale, circles = (mass**-balance).astype(np.float32), mass[CIRCLES]
        edge_scale[CIRCLES] = (circles / np.average(circles, weights=circles)) ** -CIRCLE_BALANCE
        of_edges = labels.sum_groups(of_nodes, to_edges, edge_scale, EDGE_WIDTH)
        if step == 0:
            _seed_circles(of_edges, tagless_edges, vectors)
        updated = labels.sum_groups(np.concatenate([of_edges, audio_edges]), to_nodes, scale)
        labels.normalise(updated)
        reached = np.flatnonzero(updated["share"][:, 0])
        labels.as_bytes(of_nodes)[reached] = labels.as_bytes(updated)[reached]
    labels.as_bytes(vectors)[tracks] = labels.as_bytes(of_nodes)


def _without_singletons(graph: Hyperedges) -> Hyperedges:
    """Return the edges of two tracks or more, numbered from 0."""
    shared = np.bincount(graph.edges) > 1
    kept = shared[graph.edges]
    return Hyperedges(np.cumsum(shared)[graph.edges[kept]] - 1, graph.tracks[kept])


def _seed_circles(of_edges: Array, tagless_edges: Array, vectors: Array) -> None:
    """Give an unused circle label each to some listeners' edges that have no tagged track."""
    in_use = np.bincount(vectors["label"][:, 0], minlength=FIRST_TAG)[CIRCLES]
    unused = FIRST_CIRCLE + np.flatnonzero(in_use == 0)
    weakest_first = tagless_edges[np.argsort(of_edges["share"][tagless_edges, 0], kind="stable")]
    seeded = weakest_first[: min(len(unused) // 2, labels.MAX_CIRCLES // 8)]
    of_edges["label"][seeded, -1] = unused[: len(seeded)]
    of_edges["share"][seeded, -1] = UNTAGGED_WEIGHT


def mean_of_neighbours(vectors: Array, tagged: Array, neighbours: Array, label_count: int) -> Array:
    """Return the mean labels of each row of tracks, which is padded with -1."""
    weights = np.where(tagged[neighbours], np.float32(1), UNTAGGED_WEIGHT) * (neighbours >= 0)
    weights /= 1 + weights.sum(axis=1, dtype=float, keepdims=True)
    return _sum_rows(vectors, neighbours, weights, label_count)


def normalised_sum(first: Array, second: Array, label_count: int) -> Array:
    """Add two vectors for each track."""
    pairs = np.arange(2 * len(first), dtype=np.int32).reshape(2, -1).T
    sums = _sum_rows(np.concatenate([first, second]), pairs, np.ones_like(pairs, "f4"), label_count)
    labels.normalise(sums)
    return sums


def _sum_rows(vectors: Array, members: Array, weights: Array, label_count: int) -> Array:
    starts = members.shape[1] * np.arange(len(members) + 1)
    groups = WeightedGroups(starts, members.ravel(), weights.ravel())
    return labels.sum_groups(vectors, groups, np.ones(label_count, np.float32))


@kernel
def unlabelled_after_labelled(vectors: Array, events: Array, before: Array) -> Array:
    """Return the indices of the liked events whose track has no labels, after one that has."""
    found, count = np.empty(len(events), np.int64), 0
    for i in range(len(events)):
        if vectors[events[i]["track"], 0]["share"] == 0 and events[i]["liking"] > 0:
            for j in range(before.shape[1]):
                if before[i, j] >= 0 and vectors[before[i, j], 0]["share"] > 0:
                    found[count] = i
                    count += 1
                    break
    return found[:count]


@kernel
def same_artist(spans: Array, by_artist: Array, lead_artist: Array, tracks: Array) -> Array:
    """Return a row for each track of the latest others by its artist, padded with -1."""
    others = np.full((len(tracks), SAME_ARTIST_TRACKS), -1, np.int32)
    for i, track in enumerate(tracks):
        artist = lead_artist[track]
        for j in range(min(spans[artist, LENGTH], SAME_ARTIST_TRACKS) if artist >= 0 else 0):
            other = by_artist[spans[artist, START] + spans[artist, LENGTH] - 1 - j]
            others[i, j] = other if other != track else -1
    return others


@kernel
def _history_windows(spans: Array, rows: Array, sample: Array, depth: int) -> tuple[Array, Array]:
    edges, tracks = np.empty(MAX_LINKS, np.int32), np.empty(MAX_LINKS, np.int32)
    edge, count = -1, 0
    for listener in sample:
        end = spans[listener, START] + spans[listener, LENGTH]
        for ago in range(min(spans[listener, LENGTH], depth, MAX_LINKS - count)):
            edge += ago % HISTORY_WINDOW == 0
            if rows[end - 1 - ago]["liking"] > 0:
                edges[count], tracks[count] = edge, rows[end - 1 - ago]["track"]
                count += 1
    return edges[:count], tracks[:count]
