"""The recommender: when it learns, and which method answers."""

import numpy as np

from streamrec import Batch, Query, Recommender, Scores
from streamrec.toolkit import CLEARED, Array, keys_of, look_up, place_of, signal_rows, write_logs
from streamrec_plugins.cf import lists, ratings, session_knn
from streamrec_plugins.cf.factors import fold_in
from streamrec_plugins.cf.matrix import HIGHEST, LOWEST, stars_of
from streamrec_plugins.cf.model import CfModel
from streamrec_plugins.cf.neighbourhood import Neighbourhood
from streamrec_plugins.cf.options import CfConfig, CfOptions
from streamrec_plugins.common.indexing import index_of, indices_in
from streamrec_plugins.common.schedule import RefitSchedule

LIST_LENGTH = 50
DEFAULTS = CfOptions()
SCHEDULE = RefitSchedule(0.1, max_gap=4_000_000, first=16, doubling_until=2000, slowdown=500_000)
RETRY_GAP = 10_000  # events, at most, after a refit that couldn't start
MIN_SPACING, MAX_SPACING = 12, 20_000  # events for each rating that river learns from
CATCH_UP = 10_000  # events whose unused samples carry over, since a backlog's ratings come in runs
DENSE_SAMPLES, DOUBLING = 5500, 40  # samples before they thin out, and to halve their rate

LISTS = {"user": lists.user_knn, "item": lists.item_knn, "svd": lists.by_factors}
RATINGS = {"user": ratings.user_knn, "item": ratings.item_knn, "svd": ratings.by_factors}
SIGNALS = session_knn.SIGNALS | {"taste": 0.1}  # the product of the SVD's vectors
ROW = signal_rows(SIGNALS)
_ONE_ROW = np.zeros(session_knn.COMPARED, np.int32)


class Collaborative(Recommender):
    """What listeners with the same taste play and rate well.

    It keeps each track's latest listeners, and reads their histories for each request.
    """

    name = "cf"
    inline = True
    saved = ("model", "regression", "events", "next_refit", "next_sample")
    saved_as = {"regression": "combination"}
    signals = SIGNALS
    config: CfConfig

    def setup(self) -> None:
        self.model, self.regression = CfModel(self.state), ratings.RatingRegression()
        self.events, self.next_refit, self.next_sample = 0, SCHEDULE.first, 0

    def grow(self) -> None:
        self.model.grow()

    def learn(self, batch: Batch) -> None:
        if self.events + len(batch) > self.next_sample:
            self._train_regression(batch)
        self.model.learn(batch)
        self.events += len(batch)
        if self.events >= self.next_refit:
            compute = self.model.prepare_refit(self.config, self.events)
            started = self.refit(compute, self.model.install)
            self.next_refit = SCHEDULE.next_refit(self.events, None if started else RETRY_GAP)

    def forget(self, user: str, listener: int, rows: Array) -> None:
        self.model.forget(listener, rows)

    def recommend(self, query: Query) -> Scores:
        options = self._options(query)
        if options.method != "combined":
            return self._paper_list(query, options)
        scores = self._session_knn(query, options)
        if not len(scores) and not query.blended:
            return self._paper_list(query, options)  # too slow to be worth it in every blend
        return scores

    def predict_ratings(self, query: Query, tracks: Array) -> Array:
        options, scale = self._options(query), self.state.scale
        history = self.state.listeners.histories[query.listener]
        active = Neighbourhood(self.model, options, query.listener, history, rated_only=True)
        if options.method in RATINGS:
            stars = RATINGS[options.method](active, tracks)
        else:
            terms = ratings.terms(active, history, query.time, tracks)
            stars = self.model.baseline.mean + terms @ self.regression.weights
        indices = indices_in(index_of(active.opinions.tracks), tracks)
        stars[indices >= 0] = active.opinions.stars[indices[indices >= 0]]  # rated already
        predicted: Array = np.interp(stars, (LOWEST, HIGHEST), (scale.low, scale.high))
        return predicted

    def _options(self, query: Query) -> CfOptions:
        return self.read_options(query, CfOptions) if query.options(self.name) else DEFAULTS

    def _train_regression(self, batch: Batch) -> None:
        """Train on a sample of new ratings before the model sees them, at a falling rate."""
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
            active = Neighbourhood(self.model, DEFAULTS, listener, history, rated_only=True)
            stars = stars_of(float(row["amount"]), *self.model.baseline.scale)
            terms = ratings.terms(active, history, time, tracks)[0]
            self.regression.learn(terms, stars - self.model.baseline.mean)
            doublings = min((self.regression.samples - DENSE_SAMPLES) / DOUBLING, 20)
            due = max(self.next_sample, self.events + at - CATCH_UP)
            self.next_sample = due + int(min(MIN_SPACING + 2**doublings, MAX_SPACING))

    def _session_knn(self, query: Query, options: CfOptions) -> Scores:
        model, profile, histories = self.model, query.profile, self.state.listeners.histories
        if not len(profile.tracks):
            return Scores.none()
        members, svd = model.audiences.members, model.svd
        interest = session_knn.recent_weights(profile.weights, profile.liking, profile.events_ago)
        fans = (members.spans, members.data), model.audiences.sizes
        windows = session_knn.find_windows(*fans, query.listener, profile.tracks, interest)
        when = profile.last_times[0], model.memory if options.forgetting else np.inf
        data = histories.spans, histories.data
        tally, features, shared = session_knn.collect(data, windows, profile.tally, interest, *when)

        def signals(tracks: Array) -> Array:
            rows = np.zeros((len(self.signals), len(tracks)), np.float32)
            write_logs(tally, features, session_knn.SCALES, tracks, rows)
            rows /= 2
            one_row = _ONE_ROW[: len(interest)]
            direction = fold_in(svd.index, svd.vectors, one_row, profile.tracks, interest, 1)[0]
            rows[ROW.taste] = np.arcsinh(50 * svd.scores(direction, tracks))
            return rows

        def reason(track: int) -> str:
            return f"liked by fans of {query.catalogue.title(shared[look_up(tally, track)])}"

        values = session_knn.scores_of(tally, features, profile.tracks)
        scores = query.best(keys_of(tally), values, query.width(LIST_LENGTH))
        scores.signals, scores.reason = signals, reason
        return scores

    def _paper_list(self, query: Query, options: CfOptions) -> Scores:
        active = Neighbourhood(self.model, options, query.listener, query.history, rated_only=False)
        tracks, values, reason = LISTS.get(options.method, lists.by_rules)(active)
        scores = query.best(tracks, values, query.width(LIST_LENGTH))
        scores.reason = reason
        return scores
