"""Each shipped check catches the fault that it is there for."""

import random
from collections import Counter, defaultdict

import numpy as np
import pytest

from streamrec import Recommender
from streamrec.testing import checks
from streamrec.toolkit import grown


class Counting(Recommender):
    name = "counting"

    def setup(self):
        self.plays = Counter()

    def learn_one(self, event):
        if event.type == "play":
            self.plays[event.track] += 1

    def recommend(self, query):
        return self.plays


class NeedsPlays(Counting):
    def recommend(self, query):
        return [self.plays.most_common(1)[0][0]]


class DividesByZero(Counting):
    def recommend(self, query):
        with np.errstate(all="ignore"):
            return {track: np.float64(1) / len(query.taste) for track in self.plays}


class GrowsWhenAsked(Counting):
    def setup(self):
        super().setup()
        self.seen = defaultdict(list)

    def recommend(self, query):
        return self.seen[query.user]


class Unseeded(Counting):
    def learn_one(self, event):
        if event.type == "play":
            self.plays[event.track] += random.random()


class SavesTooLittle(Counting):
    saved = ("name",)


class Unpicklable(Counting):
    def setup(self):
        self.plays = defaultdict(lambda: 0)


class Deaf(Counting):
    def learn_one(self, event):
        pass


class Constant(Counting):
    def recommend(self, query):
        return ["t1", "t2"]


class KeepsIds(Counting):
    def learn_one(self, event):
        if event.type == "play":
            vars(self).setdefault("users", set()).add(event.user)


class KeepsRows(Counting):
    def grow(self):
        self.totals = grown(getattr(self, "totals", np.zeros(0)), len(self.state.listeners))

    def learn(self, batch):
        np.add.at(self.totals, batch.listeners, 1)


class WritesToSound(Counting):
    @classmethod
    def analyse(cls, sound, config):
        sound.samples *= 2


@pytest.mark.parametrize(
    ("kind", "check", "fault"),
    [
        (NeedsPlays, checks.cold_start, "IndexError"),
        (DividesByZero, checks.finite_scores, "NaN or infinite"),
        (GrowsWhenAsked, checks.asking_changes_nothing, "changed its state"),
        (Unseeded, checks.restart_gives_the_same_answers, "seeded"),
        (SavesTooLittle, checks.restart_gives_the_same_answers, "all state saved"),
        (Unpicklable, checks.restart_gives_the_same_answers, "lambda"),
        (Deaf, checks.learns, "no track of its own"),
        (Constant, checks.learns, "the same answers"),
        (KeepsIds, checks.forgets, "erased id"),
        (KeepsRows, checks.forgets, "`totals` keeps"),
        (WritesToSound, checks.finite_scores, "changed the samples"),
    ],
)
def test_a_fault_is_named(kind, check, fault):
    with pytest.raises(AssertionError, match=fault):
        check(kind)
