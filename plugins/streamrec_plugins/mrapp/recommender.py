"""The recommender of six steps. The core takes the first and the last."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from streamrec import Batch, Config, Query, Recommender, Scores
from streamrec.toolkit import Array, kernel, keys_of, look_up, new_tally, place
from streamrec_plugins.mrapp import bayes
from streamrec_plugins.mrapp.counts import Counts
from streamrec_plugins.mrapp.forecast import Forecast, fit

# How many tracks to offer, and to take from R2 and the listener's own: in `blend`, and alone.
QUICK, THOROUGH = (20, 25), (100, 200)
# The parts of P(track), and their weights: of a rank in R1 or R2, of a share of the predicted
# plays, and of a share of the listener's own.
CONTENT, POPULARITY, OWN = range(3)
BY_RANK, BY_SHARE, BY_OWN_SHARE = 0.5, 0.1, 3.0
UNLIKE = 0.2  # what is left of a rank in R2 when the track has nothing in common with the taste
TEMPER = 0.6  # facts are not truly independent, so their product would overstate the evidence
REFIT_EVENTS = 20_000  # between refits, at most; early ones come sooner
SUITS = 0.4  # the log lift from which the context is given as the reason


class MrappConfig(Config):
    period_hours: Annotated[float, Meta(ge=0.1)] = 24


class Options(Config):
    # The paper ranks R1 and R2 alone. By default, the listener's own tracks join them, and
    # their taste tells among the hits.
    method: Literal["default", "paper"] = "default"


class Mrapp(Recommender):
    """Content and predicted popularity, ranked by naive Bayes for the context.

    1. Context is split: preference is the profile, environment is `context`, device is `device`.
    2. R1 is `cb`'s list.
    3. R2 holds the tracks with the highest predicted popularity.
    4. R3 is both, less what `heard` bars.
    5. P(track | environment) is proportional to P(track) times the product of P(fact | track).
    6. The core leaves out what the device can't play, and picks each track's format.
    """

    name = "mrapp"
    version = 2
    inline = True
    saved = ("forecast", "counts", "fitted_at")
    signals = {
        "everyone's context": 0.2,
        "own context": 0.6,
        "like contexts": 0.1,
        "same context": 0.0,
    }
    config: MrappConfig

    def setup(self) -> None:
        self.forecast = Forecast(3600 * self.config.period_hours)
        self.counts = Counts(self.state)
        self.fitted_at = 0

    def grow(self) -> None:
        self.forecast.grow(len(self.state.catalogue))
        self.counts.grow()

    def learn(self, batch: Batch) -> None:
        if len(batch.described):
            self.counts.describe(batch.described)
        forecast = self.forecast
        self.counts.count(batch.rows, 1)
        period_ended = forecast.count(batch.rows)
        if len(batch.replaced):
            self.counts.count(batch.replaced, -1)
            forecast.count(batch.replaced, -1.0)
        if period_ended:
            forecast.remember(self.state.popularity.chart)
            if forecast.played >= self.fitted_at + min(self.fitted_at // 2, REFIT_EVENTS):
                self.fitted_at = forecast.played
                self.refit(partial(fit, forecast.examples), partial(setattr, forecast, "weights"))

    def forget(self, user: str, listener: int, rows: Array) -> None:
        self.counts.count(rows, -1)
        self.forecast.forget(rows)

    def recommend(self, query: Query) -> Scores:
        personal = self.read_options(query, Options).method != "paper"
        width, reach = QUICK if query.blended else THOROUGH
        reach, profile = query.width(reach), query.profile
        alike, hits = query.ask("cb"), self._predicted_hits(query, reach)
        own = query.best(profile.tracks, profile.weights, reach) if personal else Scores.none()
        # `blend` weighs the taste itself, and wants hits of all kinds to choose from.
        fits = _fits(hits, alike) if personal and not query.blended else np.ones(len(hits))
        tally, parts, priors = _prior(
            alike.tracks, hits.tracks, hits.values, fits, own.tracks, own.values
        )
        tracks, (facts, lifts) = keys_of(tally), self._lifts(query)
        values = priors * np.exp(TEMPER * lifts(tracks)[bayes.OWN])

        def reason(track: int) -> str:
            lift = lifts(np.array([track], np.int32))[:, 0]
            by_fact, part = lift[bayes.BY_FACT :], parts[look_up(tally, track)].argmax()
            if lift[bayes.OWN] > SUITS and by_fact.max() > SUITS:
                return _suits(*self.state.contexts.facts[facts[by_fact.argmax()]])
            if part == CONTENT and alike.reason:
                return alike.reason(track)
            return (part == OWN and query.own_reason(track)) or self._outlook(query, track)

        scores = query.best(tracks, values / max(values.sum(), 1e-300), query.width(width))
        scores.signals, scores.reason = lambda tracks: lifts(tracks)[: bayes.BY_FACT], reason
        return scores

    def _predicted_hits(self, query: Query, count: int) -> Scores:
        if (tracks := query.rules.scope) is None:
            tracks = _distinct(self.state.popularity.chart, self.forecast.lately)
        expected = self.forecast.predict(tracks)[0]
        return query.best(tracks, np.where(expected > 0, expected, -np.inf), count)

    def _lifts(self, query: Query) -> tuple[Array, Callable[[Array], Array]]:
        """Return the context's known facts, and what measures the lifts of tracks for them."""
        contexts, counts = self.state.contexts, self.counts
        facts = contexts.find_facts(query.context)[-bayes.FACTS :]  # the time's are first to go
        history = self.state.listeners.histories[query.listener]  # seeds have no context
        own = bayes.own_counts(counts.links, contexts.arrays, history, facts)
        return facts, partial(bayes.lifts, *counts.arrays, *own, facts)

    def _outlook(self, query: Query, track: int) -> str:
        expected, usual = self.forecast.predict(np.array([track], np.int32))[:, 0]
        if expected > 1.3 * usual:
            return "on the rise"
        return "set to stay popular" if expected > 0.7 * usual else query.popular_reason(track)


def _suits(key: str, value: str) -> str:
    times = {"daytime": "this time of day", "weekday": f"a {value.title()}"}
    return "suits " + times.get(key, f"your {key}: {value}")


def _fits(hits: Scores, alike: Scores) -> Array:
    """Return how well each hit fits the taste, from UNLIKE up to 1 for as well as R1's best."""
    if not (alike.signals and len(alike)):
        return np.ones(len(hits))
    lasting, lately, _ = alike.signals(np.append(hits.tracks, alike.tracks[0]))
    likeness = (lasting + lately).astype(float)
    fits: Array = UNLIKE + (1 - UNLIKE) * (likeness[:-1] / max(likeness[-1], 1e-9)).clip(0, 1)
    return fits


@kernel
def _distinct(first: Array, second: Array) -> Array:
    tally = new_tally(len(first) + len(second))
    for track in first:
        place(tally, track)
    for track in second:
        if track >= 0:
            place(tally, track)
    return keys_of(tally)


@kernel
def _prior(
    alike: Array, hits: Array, expected: Array, fits: Array, own: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """Return R3 as a tally, the parts of each track's P(track), and their sums."""
    most = len(alike) + len(hits) + len(own)
    tally, parts = new_tally(most), np.zeros((most, 3))
    all_expected = all_own = 3.0  # so that a play or two make no large share
    for plays in expected:
        all_expected += plays
    for weight in weights:
        all_own += max(weight, 0.0)
    for rank, track in enumerate(alike):
        parts[place(tally, track), CONTENT] = BY_RANK / (rank + 10)
    for rank, track in enumerate(hits):
        share = BY_SHARE * expected[rank] / all_expected
        parts[place(tally, track), POPULARITY] = fits[rank] * BY_RANK / (rank + 10) + share
    for rank, track in enumerate(own):
        if weights[rank] > 0:
            parts[place(tally, track), OWN] = BY_OWN_SHARE * weights[rank] / all_own
    priors = np.empty(len(keys_of(tally)))
    for at in range(len(priors)):
        priors[at] = parts[at, CONTENT] + parts[at, POPULARITY] + parts[at, OWN]
    return tally, parts, priors
