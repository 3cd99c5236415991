"""The recommender: when it learns, and which method answers."""

import numpy as np

from streamrec import Batch, Query, Recommender, Scores
from streamrec.toolkit import CLEARED, Array, keys_of, look_up, place_of, write_logs
from streamrec_plugins.cf import lists, nearby, ratings
from streamrec_plugins.cf.factors import fold
from streamrec_plugins.cf.matrix import HIGHEST, LOWEST, index_of, places_in, stars_of
from streamrec_plugins.cf.model import Model
from streamrec_plugins.cf.neighbourhoods import Asker
from streamrec_plugins.cf.options import Options, Sizes

WIDTH = 50
DEFAULTS = Options()
FIRST_REFIT, RETRY_GAP, LONGEST_REFIT_GAP = 16, 10_000, 4_000_000  # events
DENSEST, THINNEST = 12, 20_000  # events for each rating that river learns from
CLUMP = 10_000  # events whose samples may be made up for: from a backlog, ratings come in runs
DENSE_SAMPLES, DOUBLING = 5500, 40  # samples before they thin out, and to halve their rate

LISTS = {
    "user": lists.by_listeners,
    "item": lists.by_tracks,
    "svd": lists.by_factors,
    "rules": lists.by_rules,
}
RATINGS = {"user": ratings.by_listeners, "item": ratings.by_tracks, "svd": ratings.by_factors}
_ONE_ROW = np.zeros(nearby.COMPARED, np.int32)


class Collaborative(Recommender):
    """What listeners with the same taste play and rate well.

    It keeps each track's latest listeners, and reads their histories when it is asked.
    """

    name = "cf"
    inline = True
    saved = ("model", "combination", "events", "next_refit", "next_sample")
    signals = {"around": 0.3, "ahead": 0.3, "closest": 0.1, "support": 0.0, "taste": 0.1}
    config: Sizes

    def setup(self) -> None:
        self.model, self.combination = Model(self.state), ratings.Combination()
        self.events, self.next_refit, self.next_sample = 0, FIRST_REFIT, 0

    def grow(self) -> None:
        self.model.grow()

    def learn(self, batch: Batch) -> None:
        if self.events + len(batch) > self.next_sample:
            self._study(batch)
        self.model.learn(batch)
        self.events += len(batch)
        if self.events >= self.next_refit:
            self._start_refit()

    def forget(self, user: str, listener: int, rows: Array) -> None:
        self.model.forget(listener, rows)

    def recommend(self, query: Query) -> Scores:
        options = self._options(query)
        if options.method != "combined":
            return self._listed(query, options)
        scores = self._nearby(query, options)
        if not len(scores) and not query.blended:
            return self._listed(query, options)  # too slow to be worth it in every blend
        return scores

    def predict_ratings(self, query: Query, tracks: Array) -> Array:
        options, scale = self._options(query), self.state.scale
        history = self.state.listeners.histories[query.listener]
        asker = Asker(self.model, options, query.listener, history, rated_only=True)
        if options.method in RATINGS:
            stars = RATINGS[options.method](asker, tracks)
        else:
            terms = ratings.terms(asker, history, query.time, tracks)
            stars = self.model.baseline.mean + terms @ self.combination.weights
        places = places_in(index_of(asker.given.tracks), tracks)
        stars[places >= 0] = asker.given.stars[places[places >= 0]]  # rated already
        predicted: Array = np.interp(stars, (LOWEST, HIGHEST), (scale.low, scale.high))
        return predicted

    def _options(self, query: Query) -> Options:
        return self.read_options(query, Options) if query.options(self.name) else DEFAULTS

    def _start_refit(self) -> None:
        """The gaps widen: from every doubling, through every tenth more, to millions of events."""
        started = self.refit(self.model.prepare_refit(self.config, self.events), self.model.install)
        gap = max(min(self.events, 2000), self.events * (0.1 + (self.events / 500_000) ** 2))
        self.next_refit = self.events + int(min(gap, LONGEST_REFIT_GAP if started else RETRY_GAP))

    def _study(self, batch: Batch) -> None:
        """Teach the combination a thinning sample of new ratings, before the model sees them."""
        for at in batch.ratings.tolist():
            row = batch.rows[at]
            if self.events + at < self.next_sample:
                continue
            if row["kind"] == CLEARED or not np.isnan(batch.previous[at]):
                continue
            listener, time = int(batch.listeners[at]), row["time"]
            history = self.state.listeners.histories[listener]
            place = place_of(history, int(time), row["track"])
            if place < 0:  # replaced within the batch
                continue
            history, tracks = history[:place], batch.tracks[at : at + 1]
            asker = Asker(self.model, DEFAULTS, listener, history, rated_only=True)
            stars = stars_of(float(row["amount"]), *self.model.baseline.scale)
            terms = ratings.terms(asker, history, time, tracks)[0]
            self.combination.learn(terms, stars - self.model.baseline.mean)
            spacing = DENSEST + 2 ** min((self.combination.samples - DENSE_SAMPLES) / DOUBLING, 20)
            due = max(self.next_sample, self.events + at - CLUMP)
            self.next_sample = due + int(min(spacing, THINNEST))

    def _nearby(self, query: Query, options: Options) -> Scores:
        model, profile, histories = self.model, query.profile, self.state.listeners.histories
        if not len(profile.tracks):
            return Scores.none()
        seats, taste = model.audiences.seats, model.taste
        interest = nearby.interests(profile.weights, profile.liking, profile.events_ago)
        stretches = nearby.find_stretches(
            seats.spans, seats.data, model.audiences.sizes, query.listener, profile.tracks, interest
        )
        when = profile.last_times[0], model.memory if options.forgetting else np.inf
        tally, evidence, shared = nearby.gather(
            histories.spans, histories.data, stretches, profile.tally, interest, *when
        )

        def signals(tracks: Array) -> Array:
            rows = np.zeros((len(self.signals), len(tracks)), np.float32)
            write_logs(tally, evidence, nearby.SCALES, tracks, rows)
            rows /= 2
            one_row = _ONE_ROW[: len(interest)]
            direction = fold(taste.index, taste.vectors, one_row, profile.tracks, interest, 1)[0]
            rows[-1] = np.arcsinh(50 * taste.scores(direction, tracks))
            return rows

        def reason(track: int) -> str:
            return f"liked by fans of {title(shared[look_up(tally, track)])}"

        title = query.catalogue.title
        values = nearby.plain_scores(tally, evidence, profile.tracks)
        scores = query.best(keys_of(tally), values, query.width(WIDTH))
        scores.signals, scores.reason = signals, reason
        return scores

    def _listed(self, query: Query, options: Options) -> Scores:
        asker = Asker(self.model, options, query.listener, query.history, rated_only=False)
        listed = LISTS.get(options.method, lists.by_rules)(asker)
        scores = query.best(listed.tracks, listed.values, query.width(WIDTH))
        scores.reason = listed.reason
        return scores
