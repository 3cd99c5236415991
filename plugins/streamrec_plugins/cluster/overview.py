"""The cluster tree as plain values: families, their clusters, and those clusters' main shelves."""

from typing import Any

import numpy as np

from streamrec.toolkit import Array, State
from streamrec_plugins.cluster.labels import FIRST_TAG
from streamrec_plugins.cluster.shelves import Shelves

MOST_NODES, MOST_CLUSTERS = 100, 48
EXAMPLES = NAMING_TAGS = 3
NAMING_SHARE = 0.5  # of a node's strongest label, for a tag to be in its name

Node = dict[str, Any]


def tree(shelves: Shelves, state: State) -> Node:
    root: Node = node(shelves, state, np.flatnonzero(shelves.sizes)) | {"label": "all music"}
    sizes = np.bincount(shelves.clusters, shelves.sizes)
    largest = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MOST_CLUSTERS)]
    families: dict[int, list[Array]] = {}
    for cluster in largest.tolist():
        members = np.flatnonzero((shelves.clusters == cluster) & (shelves.sizes > 0))
        members = members[np.argsort(-shelves.sizes[members], kind="stable")]
        families.setdefault(shelves.families[members[0]], []).append(members)
    room = (MOST_NODES - 1 - len(families) - len(largest)) // max(len(largest), 1)

    def cluster_node(members: Array) -> Node:
        parts = members[:room, None] if min(len(members), room) > 1 else ()
        return node(shelves, state, members) | {
            "children": [node(shelves, state, p) for p in parts]
        }

    for family in families.values():
        children, members = list(map(cluster_node, family)), np.concatenate(family)
        if len(family) > 1 and len(families) > 1:
            children = [node(shelves, state, members) | {"children": children}]
        root["children"] += children
    root["children"].sort(key=lambda child: -child["size"])
    return root


def node(shelves: Shelves, state: State, members: Array) -> Node:
    """Describe some shelves by their strongest tags or, without any, by a track on them."""
    catalogue, sizes = state.catalogue, shelves.sizes[members]
    fronts = shelves.starts[members, None] + np.arange(EXAMPLES)
    stocked = shelves.stock[fronts[fronts < shelves.starts[members + 1, None]]]
    tracks = np.unique(np.concatenate([stocked, shelves.arrivals[members, :EXAMPLES].ravel()]))
    tracks = tracks[tracks >= 0]
    tracks = tracks[np.isin(shelves.homes[tracks] - 1, members) & ~catalogue.withdrawn[tracks]]
    best = tracks[np.argsort(-state.popularity.scores(tracks), kind="stable")[:EXAMPLES]]
    examples = [catalogue.title(track) for track in best.tolist()]
    mass = shelves.centres[:, members] @ sizes.astype(np.float32)
    strong = np.flatnonzero(mass > NAMING_SHARE * mass.max())
    labels = shelves.labels[strong[np.argsort(-mass[strong], kind="stable")]].tolist()
    tags = [catalogue.tags.names[label - FIRST_TAG] for label in labels if label >= FIRST_TAG]
    label = ", ".join(tags[:NAMING_TAGS]) or (f"around {examples[0]}" if examples else "withdrawn")
    return {"label": label, "size": int(sizes.sum()), "examples": examples, "children": []}
