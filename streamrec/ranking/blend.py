"""`blend`: pool every recommender's tracks, and rank them with what listeners went on to play."""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from streamrec.arrays import Array
from streamrec.arrays.kernels import kernel
from streamrec.arrays.saving import Saved
from streamrec.arrays.tally import keys_of, new_tally, place
from streamrec.host.discovery import BLEND, POPULAR
from streamrec.host.host import Host
from streamrec.messages.replies import RequestError
from streamrec.plugin.query import Query
from streamrec.plugin.recommender import Config
from streamrec.plugin.scores import Explain, Scores
from streamrec.ranking import familiarity
from streamrec.ranking.ranker import Ranker

RANK_PRIOR = 1.0  # the weight of a track's rank in a recommender's list, before any learning
HALF_RANK = 8  # the rank that counts half as much as the first

type Weights = tuple[Array, Array, Array]  # a plain tuple, which a kernel takes faster


class BlendOptions(Config):
    boost: dict[str, Annotated[float, msgspec.Meta(ge=0, le=1e6)]] = {}


class Candidates(NamedTuple):
    """The pooled tracks, and a column of signals for each. The first rows are reciprocal ranks."""

    tracks: Array
    signals: Array


class Blend(Saved):
    saved = ("ranker",)

    def __init__(self, host: Host) -> None:
        self.host, self.names = host, list(host.runners)
        priors = {f"{name}: rank": RANK_PRIOR for name in self.names}
        for name, runner in host.runners.items():
            priors |= {f"{name}: {signal}": w for signal, w in runner.kind.signals.items()}
        priors |= {f"{BLEND}: {signal}": w for signal, w in familiarity.SIGNALS.items()}
        self.ranker = Ranker(priors)
        # The recommender behind each signal; the core's own count as one more.
        owners = [*self.names, BLEND]
        self._owners = np.array([owners.index(name.partition(":")[0]) for name in priors])

    def pool(self, query: Query, muted: frozenset[str] = frozenset()) -> Candidates:
        lists = [(Scores.none() if n in muted else query.ask(n)).tracks for n in self.names]
        named = Scores.none().tracks if query.candidates is None else query.candidates
        lengths = np.array([len(tracks) for tracks in lists], np.int64)
        tracks, ranks = _pool(np.concatenate([*lists, named]), lengths)
        blocks = [ranks]
        for name, runner in self.host.runners.items():
            if rows := len(runner.kind.signals):
                zeros = np.zeros((rows, len(tracks)), np.float32) if name in muted else None
                blocks.append(self.host.signals(name, query, tracks) if zeros is None else zeros)
        return Candidates(tracks, np.concatenate([*blocks, familiarity.familiarity(query, tracks)]))

    def rank(self, query: Query) -> tuple[Scores, Explain]:
        """Return the pool, best first, with each track's chance of being played next."""
        boost = self._boost(query)
        tracks, signals = self.pool(query, frozenset(n for n, f in boost.items() if not f))
        layers = self.ranker.serving
        scores, active = layers.forward(signals)
        for name, factor in boost.items():
            if factor:
                scores += np.log(factor) * np.sqrt(signals[self.names.index(name)])
        probabilities = _softmax(query.rules.mask(tracks, scores))
        order = np.argsort(-probabilities, kind="stable")
        means = signals @ np.full(len(tracks), 1 / max(len(tracks), 1), np.float32)
        weights = layers.hidden, layers.direct, layers.out

        def explain(track: int) -> tuple[str, str]:
            best = _main_source(tracks, track, signals, means, active, weights, self._owners)
            if best < 0:
                return POPULAR, "one of the candidates"
            return self.names[best], self.host.reason(self.names[best], query, track)

        return Scores(tracks[order], probabilities[order]), explain

    def influence(self, groups: Array, present: Array) -> dict[str, float]:
        """Return each recommender's share in ranking the played track of each group first.

        `groups` is (group, slot, signal), and `present` marks the slots that hold a track.
        """
        layers, contributions = self.ranker.serving, np.zeros(len(self.names) + 1)
        weights = layers.hidden, layers.direct, layers.out
        for group, kept in zip(groups, present, strict=True):
            signals = group[kept].T
            active = layers.forward(signals)[1][:, 0]
            contributions += _contributions(
                signals[:, 0] - signals.mean(axis=1), active, weights, self._owners
            )
        contributions = contributions[:-1].clip(min=1e-9)
        return dict(zip(self.names, (contributions / contributions.sum()).tolist(), strict=True))

    def _boost(self, query: Query) -> dict[str, float]:
        if not query.request.options:
            return {}
        try:
            boost = msgspec.convert(query.request.options, BlendOptions).boost
        except msgspec.ValidationError as error:
            raise RequestError("invalid", f"`options` of blend: {error}") from None
        if unknown := boost.keys() - set(self.names):
            known = ", ".join(self.names)
            raise RequestError(
                "invalid", f"`options.boost` names {min(unknown)!r}, not one of {known}"
            )
        return boost


@kernel
def _pool(offered: Array, lengths: Array) -> tuple[Array, Array]:
    """Return the distinct tracks, and how high each stands in each list: 1 first, 0 absent."""
    tally = new_tally(len(offered))
    places = np.empty(len(offered), np.int64)
    for i, track in enumerate(offered):
        places[i] = place(tally, track)
    tracks = keys_of(tally)
    ranks, start = np.zeros((len(lengths), len(tracks)), np.float32), 0
    for source, length in enumerate(lengths):
        for rank in range(length - 1, -1, -1):
            ranks[source, places[start + rank]] = HALF_RANK / (HALF_RANK + rank)
        start += length
    return tracks, ranks


@kernel
def _softmax(scores: Array) -> Array:
    """Return the softmax of the scores. Minus infinity stays as it is."""
    best, total = -np.inf, 0.0
    for score in scores:
        best = max(best, score)
    for i in range(len(scores)):
        if scores[i] > -np.inf:
            scores[i] = np.exp(scores[i] - best)
            total += scores[i]
    for i in range(len(scores)):
        scores[i] /= max(total, 1.0)
    return scores


@kernel
def _contributions(deviations: Array, active: Array, weights: Weights, owners: Array) -> Array:
    """Return what each recommender adds to a track's score, against a track of mean signals."""
    hidden, direct, out = weights
    gradient = direct.copy()
    for unit in range(len(active)):
        if active[unit] > 0:
            for signal in range(len(gradient)):
                gradient[signal] += out[unit] * hidden[unit, signal]
    contributions = np.zeros(owners[len(owners) - 1] + 1)
    for signal, owner in enumerate(owners):
        contributions[owner] += gradient[signal] * deviations[signal]
    return contributions


@kernel
def _main_source(
    tracks: Array,
    track: int,
    signals: Array,
    means: Array,
    active: Array,
    weights: Weights,
    owners: Array,
) -> int:
    """Return the recommender, of those that offered the track, that added most to its score."""
    at = 0
    while tracks[at] != track:
        at += 1
    contributions = _contributions(signals[:, at] - means, active[:, at], weights, owners)
    best = -1
    for source in range(len(contributions) - 1):
        if signals[source, at] > 0 and (best < 0 or contributions[source] > contributions[best]):
            best = source
    return best
