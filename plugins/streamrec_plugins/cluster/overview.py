"""The cluster tree as plain values: coarse clusters, clusters, and their largest prototypes."""

from typing import Any

import numpy as np

from streamrec.toolkit import Array, State
from streamrec_plugins.cluster.labels import FIRST_TAG
from streamrec_plugins.cluster.prototypes import PrototypeIndex

MAX_NODES, MAX_CLUSTERS = 100, 48
EXAMPLES = TAGS_IN_NAME = 3
MIN_NAME_SHARE = 0.5  # relative to a node's strongest label, for a tag to be in its name

type Node = dict[str, Any]


def tree(index: PrototypeIndex, state: State) -> Node:
    root: Node = _node(index, state, np.flatnonzero(index.sizes), []) | {"label": "all music"}
    sizes = np.bincount(index.clusters, index.sizes)
    largest = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MAX_CLUSTERS)]
    branches: dict[int, list[Array]] = {}  # the prototypes of each cluster, by coarse cluster
    for cluster in largest.tolist():
        prototypes = np.flatnonzero((index.clusters == cluster) & (index.sizes > 0))
        prototypes = prototypes[np.argsort(-index.sizes[prototypes], kind="stable")]
        branches.setdefault(index.coarse_clusters[prototypes[0]], []).append(prototypes)
    max_leaves = (MAX_NODES - 1 - len(branches) - len(largest)) // max(len(largest), 1)

    def cluster_node(prototypes: Array) -> Node:
        leaves = prototypes[:max_leaves, None] if min(len(prototypes), max_leaves) > 1 else ()
        return _node(index, state, prototypes, [_node(index, state, leaf, []) for leaf in leaves])

    for branch in branches.values():
        children = list(map(cluster_node, branch))
        if len(branch) > 1 and len(branches) > 1:
            children = [_node(index, state, np.concatenate(branch), children)]
        root["children"] += children
    root["children"].sort(key=lambda child: -child["size"])
    return root


def _node(index: PrototypeIndex, state: State, prototypes: Array, children: list[Node]) -> Node:
    """Describe some prototypes by their strongest tags or, without any, by one of their tracks."""
    catalogue, sizes = state.catalogue, index.sizes[prototypes]
    firsts = index.starts[prototypes, None] + np.arange(EXAMPLES)
    popular = index.members[firsts[firsts < index.starts[prototypes + 1, None]]]
    tracks = np.unique(np.concatenate([popular, index.newest[prototypes, :EXAMPLES].ravel()]))
    tracks = tracks[tracks >= 0]
    tracks = tracks[np.isin(index.assigned[tracks] - 1, prototypes) & ~catalogue.withdrawn[tracks]]
    best = tracks[np.argsort(-state.popularity.scores(tracks), kind="stable")[:EXAMPLES]]
    examples = [catalogue.title(track) for track in best.tolist()]
    mass = index.centres[:, prototypes] @ sizes.astype(np.float32)
    strong = np.flatnonzero(mass > MIN_NAME_SHARE * mass.max())
    labels = index.labels[strong[np.argsort(-mass[strong], kind="stable")]].tolist()
    tags = [catalogue.tags.names[label - FIRST_TAG] for label in labels if label >= FIRST_TAG]
    label = ", ".join(tags[:TAGS_IN_NAME]) or (f"around {examples[0]}" if examples else "withdrawn")
    return {"label": label, "size": int(sizes.sum()), "examples": examples, "children": children}
