"""ListenBrainz's exports and API replies."""

import json

import pytest

from streamrec.errors import StreamrecError
from support.importing import (
    EXPECTED,
    SAMPLES,
    imported,
)

LISTENS = list(map(json.loads, (SAMPLES / "listenbrainz.jsonl").read_bytes().splitlines()))


def test_a_column_that_an_export_gives_only_late_is_read(write):
    bare = {"listened_at": 1600000000, "track_metadata": {"track_name": "A", "artist_name": "B"}}
    tracks = imported(write(json.dumps([bare] * 200 + LISTENS)), user="u").of("track")
    assert (tracks[1].album, tracks[1].duration_ms) == ("Harbour", 180_000)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document", [LISTENS, {"payload": {"count": 5, "user_id": "ana", "listens": LISTENS}}]
)
def test_listenbrainz_as_an_array_or_a_payload(write, document, indent):
    result = imported(write(json.dumps(document, indent=indent)), user="u")
    assert (result.songs, result.of("play")[0].user) == (EXPECTED, "u")


def test_an_export_that_names_nobody_needs_a_user():
    with pytest.raises(StreamrecError, match="--user"):
        imported(SAMPLES / "listenbrainz.jsonl")
