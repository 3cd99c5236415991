"""The MovieLens files, as published."""

import pytest

from streamrec.errors import StreamrecError
from support.importing import (
    imported,
)


@pytest.mark.parametrize(
    "files",
    [
        {
            "u.data": "1\t7\t3\t881250949\n1\t8\t5\t881250000\n",
            "u.item": "7|Misérables, Les|01-Jan-1995||http://x" + "|0" * 8 + "|1" + "|0" * 10,
            "u.user": "1|24|M|writer|02139\n",
        },
        {
            "ratings.dat": "1::7::3::881250949\n1::8::5::881250000\n",
            "movies.dat": "7::Misérables, Les::Drama\n",
            "users.dat": "1::M::24::4::02139\n",
        },
    ],
)
@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig", "utf-16"])
def test_movielens(write, files, encoding):
    result = imported(*(write(text, name, encoding) for name, text in files.items()))
    assert [(r.track, r.rating) for r in result.of("rating")] == [("8", 5), ("7", 3)]
    assert [(t.title, t.tags) for t in result.of("track")] == [("Misérables, Les", ("Drama",))]
    assert result.of("user")[0].attributes.items() >= {"age": 24, "zip": "02139"}.items()


def test_movielens_tags_are_not_taken_for_plays(write):
    write("userId,movieId,tag,timestamp\n1,7,funny,1445714994\n", "tags.csv")
    ratings = write("userId,movieId,rating,timestamp\n1,7,4.0,964982703\n", "ratings.csv")
    assert [event.type for event in imported(ratings.parent).events] == ["rating"]


def test_the_films_of_the_10m_release_are_utf8(write):
    films = write("1::Toy Story (1995)::Adventure|Animation\n7::Misérables, Les::Drama\n")
    assert imported(films).events[1].title == "Misérables, Les"


def test_films_saved_again_as_utf8_are_refused_until_that_is_named(write):
    films = write("6::Heat::Action\n7::Misérables, Les::Drama\n")
    with pytest.raises(StreamrecError, match=r"line 2: .* not Latin-1.*--encoding utf-8"):
        imported(films)
    assert imported(films, encoding="utf-8").events[1].title == "Misérables, Les"
