"""The paper's six steps. The core does the first and the last."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from streamrec import Batch, Config, Query, Recommender, Scores
from streamrec.toolkit import Array, kernel, keys_of, look_up, new_tally, place
from streamrec_plugins.common.schedule import RefitSchedule
from streamrec_plugins.mrapp import bayes
from streamrec_plugins.mrapp.counts import ContextCounts
from streamrec_plugins.mrapp.forecast import PopularityForecast, fit

# How many tracks to offer, and to take from each of R2 and the listener's own.
IN_BLEND, ALONE = (20, 25), (100, 200)
# The parts of P(track), and their weights: of a rank in R1 or R2, of a share of the predicted
# plays, and of a share of the listener's own.
CONTENT, POPULARITY, OWN = range(3)
BY_RANK, BY_SHARE, BY_OWN_SHARE = 0.5, 0.1, 3.0
MIN_AFFINITY = 0.2  # the weight of a rank in R2, for a track that is unlike the taste
TEMPERING = 0.6  # facts are not truly independent, so their product would overstate the evidence
SCHEDULE = RefitSchedule(growth=0.5, max_gap=20_000)
REASON_LIFT = 0.4  # the log lift from which the context is given as the reason


class MrappConfig(Config):
    period_hours: Annotated[float, Meta(ge=0.1)] = 24


class MrappOptions(Config):
    # The paper ranks R1 and R2 alone. By default, the listener's own tracks join them, and
    # R2 is weighted by their taste.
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
    signals = bayes.SIGNALS
    config: MrappConfig

    def setup(self) -> None:
        self.forecast = PopularityForecast(3600 * self.config.period_hours)
        self.counts = ContextCounts(self.state)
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
            forecast.add_examples(self.state.popularity.chart)
            if forecast.played >= SCHEDULE.next_refit(self.fitted_at):
                self.fitted_at = forecast.played
                self.refit(partial(fit, forecast.examples), partial(setattr, forecast, "weights"))

    def forget(self, user: str, listener: int, rows: Array) -> None:
        self.counts.count(rows, -1)
        self.forecast.forget(rows)

    def recommend(self, query: Query) -> Scores:
        personal = self.read_options(query, MrappOptions).method != "paper"
        width, depth = IN_BLEND if query.blended else ALONE
        depth, profile = query.width(depth), query.profile
        content, hits = query.ask("cb"), self._predicted_hits(query, depth)
        own = query.best(profile.tracks, profile.weights, depth) if personal else Scores.none()
        # `blend` weighs the taste itself, and needs popular tracks of all kinds.
        by_taste = personal and len(content) and not query.blended
        affinity = _affinities(query, hits, content) if by_taste else np.ones(len(hits))
        tally, parts, priors = _prior(
            content.tracks, hits.tracks, hits.values, affinity, own.tracks, own.values
        )
        tracks, (facts, lifts) = keys_of(tally), self._lifts(query)
        values = priors * np.exp(TEMPERING * lifts(tracks)[0][bayes.ROW.own_context])

        def reason(track: int) -> str:
            signals, by_fact = lifts(np.array([track], np.int32))
            part = parts[look_up(tally, track)].argmax()
            own_lift = signals[bayes.ROW.own_context, 0]
            if own_lift > REASON_LIFT and by_fact.max(initial=0) > REASON_LIFT:
                return _context_reason(*self.state.contexts.facts[facts[by_fact.argmax()]])
            if part == CONTENT and content.reason:
                return content.reason(track)
            return (part == OWN and query.own_reason(track)) or self._trend_reason(query, track)

        scores = query.best(tracks, values / max(values.sum(), 1e-300), query.width(width))
        scores.signals, scores.reason = lambda tracks: lifts(tracks)[0], reason
        return scores

    def _predicted_hits(self, query: Query, count: int) -> Scores:
        if (tracks := query.rules.scope) is None:
            tracks = _union(self.state.popularity.chart, self.forecast.recent)
        expected = self.forecast.predict(tracks)[0]
        return query.best(tracks, np.where(expected > 0, expected, -np.inf), count)

    def _lifts(self, query: Query) -> tuple[Array, Callable[[Array], tuple[Array, Array]]]:
        """Return the context's known facts, and a function from tracks to their lifts."""
        contexts, counts = self.state.contexts, self.counts
        facts = contexts.find_facts(query.context)[-bayes.REQUEST_FACTS :]  # drop the time first
        history = self.state.listeners.histories[query.listener]  # seeds have no context
        own = bayes.own_counts(counts.parents, contexts.arrays, history, facts)
        return facts, partial(bayes.lifts, counts.arrays, *own, facts)

    def _trend_reason(self, query: Query, track: int) -> str:
        expected, usual = self.forecast.predict(np.array([track], np.int32))[:, 0]
        if expected > 1.3 * usual:
            return "on the rise"
        return "set to stay popular" if expected > 0.7 * usual else query.popular_reason(track)


def _context_reason(key: str, value: str) -> str:
    times = {"daytime": "this time of day", "weekday": f"a {value.title()}"}
    return "suits " + times.get(key, f"your {key}: {value}")


def _affinities(query: Query, hits: Scores, content: Scores) -> Array:
    """Return how well each hit fits the taste, from MIN_AFFINITY up to 1 for R1's best."""
    signals = query.signals("cb", np.append(hits.tracks, content.tracks[0]))
    cosines = (signals["taste"] + signals["lately"]).astype(float)
    relative: Array = (cosines[:-1] / max(cosines[-1], 1e-9)).clip(0, 1)
    return MIN_AFFINITY + (1 - MIN_AFFINITY) * relative


@kernel
def _union(chart: Array, recent: Array) -> Array:
    tally = new_tally(len(chart) + len(recent))
    for tracks in chart, recent:
        for track in tracks:
            if track >= 0:
                place(tally, track)
    return keys_of(tally)


@kernel
def _prior(
    content: Array, hits: Array, expected: Array, affinities: Array, own: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """Return R3 as a tally, the parts of each track's P(track), and their sums."""
    most = len(content) + len(hits) + len(own)
    tally, parts = new_tally(most), np.zeros((most, 3))
    all_expected = all_own = 3.0  # smoothing, so that a play or two make no large share
    for plays in expected:
        all_expected += plays
    for weight in weights:
        all_own += max(weight, 0.0)
    for rank, track in enumerate(content):
        parts[place(tally, track), CONTENT] = BY_RANK / (rank + 10)
    for rank, track in enumerate(hits):
        share = BY_SHARE * expected[rank] / all_expected
        parts[place(tally, track), POPULARITY] = affinities[rank] * BY_RANK / (rank + 10) + share
    for rank, track in enumerate(own):
        if weights[rank] > 0:
            parts[place(tally, track), OWN] = BY_OWN_SHARE * weights[rank] / all_own
    priors = np.empty(len(keys_of(tally)))
    for at in range(len(priors)):
        priors[at] = parts[at, CONTENT] + parts[at, POPULARITY] + parts[at, OWN]
    return tally, parts, priors
