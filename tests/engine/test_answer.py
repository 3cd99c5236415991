"""Which recommender gets a request, and when its list counts as a fallback."""

from streamrec import Recommender
from streamrec.toolkit import Match
from support.bench import Bench

CLIP = {"data": ""}


class Naming(Recommender):
    """Names the track that the request's options give."""

    name = "naming"

    def recommend(self, query):
        return ["a"]

    def identify(self, query):
        return Match(query.options(self.name).get("track", "a"), 1.0, 0)


def test_a_clips_options_go_to_whichever_recommender_identifies_clips():
    bench = Bench("popular", Naming)
    bench.play("ben", "a", "b")
    replies = [bench.ask(clip=CLIP, options=o) for o in ({}, {"boost": {}}, {"track": "b"})]
    assert [(reply["recommender"], reply["match"]["track"]) for reply in replies] == [
        ("blend", "a"),
        ("blend", "a"),
        ("naming", "b"),
    ]
    error = Bench("popular").ask(clip=CLIP, options={"track": "b"})["error"]
    assert error["message"] == "no enabled recommender identifies clips"


def test_only_lists_that_popular_tracks_filled_count_as_fallbacks():
    bench = Bench("popular", Naming)
    bench.play("ben", "a", "b")
    for recommender, count in (("naming", 1), ("naming", 2), ("popular", 2), ("popular", 5)):
        bench.ask(recommender=recommender, count=count)
    assert bench.engine.answerer.fallbacks == {"naming": 1}
