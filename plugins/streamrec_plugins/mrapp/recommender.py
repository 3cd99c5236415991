"""The recommender of six steps. The core takes the first and the last."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from streamrec import Batch, Config, Query, Recommender, Scores
from streamrec.toolkit import Array, kernel, keys_of, new_tally, place
from streamrec_plugins.mrapp import bayes
from streamrec_plugins.mrapp.forecast import Forecast, fit

# How many tracks to offer, and to take from R2 and the listener's own: in `blend`, and alone.
QUICK, THOROUGH = (20, 25), (100, 200)
CONTENT, POPULARITY, OWN = 0.5, 0.4, 3.0  # their weights in the prior
TEMPER = 0.6  # facts are not truly independent, so their product would overstate the evidence
REFIT_EVENTS = 20_000  # between refits, at most; early ones come sooner
SUITS = 0.4  # the log lift from which the context is given as the reason


class MrappConfig(Config):
    period_hours: Annotated[float, Meta(ge=0.1)] = 24


class Options(Config):
    # The paper ranks R1 and R2 alone. By default, the listener's own tracks join them.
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
        self.counts = bayes.Counts()
        self.fitted_at = 0

    def grow(self) -> None:
        self.forecast.grow(len(self.state.catalogue))
        self.counts.grow(self.state.catalogue)

    def learn(self, batch: Batch) -> None:
        if len(batch.described):
            self.grow()
        rows = batch.rows[np.isnan(batch.previous)] if len(batch.ratings) else batch.rows
        if self._count(rows, 1):
            forecast = self.forecast
            forecast.remember(self.state.popularity.chart)
            if forecast.played >= self.fitted_at + min(self.fitted_at // 2, REFIT_EVENTS):
                self.fitted_at = forecast.played
                self.refit(partial(fit, forecast.examples), partial(setattr, forecast, "weights"))

    def forget(self, user: str, listener: int, rows: Array) -> None:
        self._count(rows, -1)

    def recommend(self, query: Query) -> Scores:
        own_tracks = self.read_options(query, Options).method != "paper"
        width, reach = QUICK if query.blended else THOROUGH
        reach, profile = query.width(reach), query.profile
        by_content, by_popularity = query.ask("cb"), self._predicted_hits(query, reach)
        favourites = Scores.none()
        if own_tracks:
            favourites = query.best(profile.tracks, profile.weights.astype(np.float64), reach)
        tracks, priors = _prior(
            by_content.tracks, by_popularity.tracks, favourites.tracks, favourites.values
        )
        facts = self._facts(query)
        measure = self._measure(query, facts)
        values = priors * np.exp(TEMPER * measure(tracks)[bayes.OWN])
        scores = query.best(tracks, values / max(values.sum(), 1e-300), query.width(width))
        scores.signals = measure
        scores.reason = partial(self._reason, query, facts, by_content, by_popularity)
        return scores

    def _count(self, rows: Array, sign: int) -> bool:
        situations = self.state.contexts.arrays
        bayes.count(*self.counts.arrays(self.state.catalogue), situations, rows, sign)
        return self.forecast.count(rows, float(sign))

    def _predicted_hits(self, query: Query, count: int) -> Scores:
        if (tracks := query.rules.scope) is None:
            tracks = _distinct(self.state.popularity.chart, self.forecast.lately)
        expected = self.forecast.predict(tracks)[0]
        return query.best(tracks, np.where(expected > 0, expected, -np.inf), count)

    def _facts(self, query: Query) -> Array:
        """Return the context's known facts. If there are many, the time's give way."""
        return self.state.contexts.find_facts(query.context)[-bayes.FACTS :]

    def _measure(self, query: Query, facts: Array) -> "partial[Array]":
        arrays = self.counts.arrays(query.catalogue)
        own = bayes.own_counts(*arrays[-3:], self.state.contexts.arrays, query.history, facts)
        return partial(bayes.lifts, *arrays, *own, facts)

    def _reason(
        self, query: Query, facts: Array, by_content: Scores, by_popularity: Scores, track: int
    ) -> str:
        tracks = np.array([track], np.int32)
        if (measures := query.memo.get(self.name)) is None:
            measures = query.memo[self.name] = [self._measure(query, f) for f in facts[:, None]]
        lifts = [measure(tracks)[bayes.OWN, 0] for measure in measures]
        if lifts and max(lifts) > SUITS:
            key, value = self.state.contexts.facts[facts[np.argmax(lifts)]]
            return _suits(key, value)
        content, popular = (_rank(track, scores) for scores in (by_content, by_popularity))
        if known := query.own_reason(track):
            return known
        if by_content.reason and content <= popular:
            return by_content.reason(track)
        expected, usual = self.forecast.predict(tracks)[:, 0]
        return "on the rise" if expected > 1.3 * usual else "set to stay popular"


def _suits(key: str, value: str) -> str:
    times = {"daytime": "this time of day", "weekday": f"a {value.title()}"}
    return "suits " + times.get(key, f"your {key}: {value}")


def _rank(track: int, scores: Scores) -> float:
    places = np.flatnonzero(scores.tracks == track)
    return float(places[0]) if len(places) else np.inf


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
    by_content: Array, by_popularity: Array, own: Array, weights: Array
) -> tuple[Array, Array]:
    """Return R3 and P(track): by rank in R1 and R2, and by share of the listener's own plays."""
    most = len(by_content) + len(by_popularity) + len(own)
    tally, priors, total = new_tally(most), np.zeros(most), 3.0
    for rank, track in enumerate(by_content):
        priors[place(tally, track)] += CONTENT / (rank + 10)
    for rank, track in enumerate(by_popularity):
        priors[place(tally, track)] += POPULARITY / (rank + 10)
    for weight in weights:
        total += max(weight, 0.0)
    for rank, track in enumerate(own):
        if weights[rank] > 0:
            priors[place(tally, track)] += OWN * weights[rank] / total
    return keys_of(tally), priors[: len(keys_of(tally))]
