import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamrec.messages.decoding import TYPES, BadMessage, Decoder
from streamrec.messages.events import ContextUpdate, Play, Rating, Track, User
from streamrec.messages.requests import Request
from streamrec.messages.values import epoch_seconds


def decode(kind, **fields):
    return Decoder(kind).decode(json.dumps(fields).encode())


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (b'{"user": "a", "track"', "not valid JSON"),
        (b"\xff\xfe\x00", "not UTF-8"),
        (b'{"user": "\xe9", "track": "b"}', "not UTF-8"),
        (b"", "empty"),
        (None, "null"),
        (b"null", "not a JSON object"),
        (b"[]", "not a JSON object"),
        (b"{}", "`user`"),
        (b'{"user": "a", "track": null}', "`track`"),
        (b'{"user": "a", "track": ["b"]}', "$.track"),
        (b'{"user": true, "track": "b"}', "$.user"),
        (b'{"user": 1.5, "track": "b"}', "$.user"),
        (b'{"user": "", "track": "b"}', "$.user"),
        (b'{"user": "a", "track": "b", "played_ms": NaN}', "NaN"),
        (b'{"user": "a", "track": "b", "played_ms": -1}', "$.played_ms"),
        (b'{"user": "a", "track": "b", "time": "yesterday"}', "$.time"),
        (b'{"user": "a", "track": "b", "context": {"a": {"b": "c"}}}', "$.context"),
        (b'{"user": "a", "track": "b", "type": "rating"}', "$.type"),
        (b'{"user": "%s", "track": "b"}' % (b"x" * 257), "256"),
        (b'{"user": %s, "track": "b"}' % (b"1" * 257), "256"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_play_names_its_cause(value, cause):
    with pytest.raises(BadMessage) as caught:
        Decoder(Play).decode(value)
    assert cause in caught.value.reason


def test_integers_are_their_digits():
    play = decode(Play, user=42, track="007", id=1)
    assert (play.user, play.track, play.id) == ("42", "007", "1")
    request = decode(Request, id=0, user=7, seeds=[1], exclude=[2], candidates=[3], after=[4])
    ids = request.seeds + request.exclude + request.candidates + request.after
    assert (request.id, request.user, ids) == ("0", "7", ("1", "2", "3", "4"))


@pytest.mark.parametrize(
    "time",
    [
        1700000000,
        1700000000000,
        "2023-11-14T22:13:20Z",
        "2023-11-14 22:13:20",
        "2023-11-15T00:13:20+02:00",
    ],
)
def test_every_spelling_of_a_time_is_one_instant(time):
    assert epoch_seconds(decode(Play, user="a", track="b", time=time).time) == 1_700_000_000


@pytest.mark.parametrize(
    ("fields", "skipped"),
    [
        ({}, False),
        ({"played_ms": 29_999}, True),
        ({"played_ms": 30_000}, False),
        ({"played_ms": 20_000, "duration_ms": 40_000}, False),
        ({"played_ms": 19_000, "duration_ms": 40_000}, True),
        ({"played_ms": 1000, "skipped": False}, False),
        ({"played_ms": 100_000, "skipped": True}, True),
    ],
)
def test_what_counts_as_a_skip(fields, skipped):
    assert bool(decode(Play, user="a", track="b", **fields).skipped) is skipped


def test_null_means_left_out():
    assert decode(Request, id="r", count=None, filter={"tags": None}, type=None).count == 10
    assert decode(Play, user="a", track="b", context={"mood": None}).context == {}


def test_unknown_fields_are_counted_in_events_and_refused_in_requests():
    decoder = Decoder(ContextUpdate)
    update = decoder.decode(b'{"user": "a", "app": 1, "device": {"formats": ["mp3"], "os": "x"}}')
    assert update.device.formats == ("mp3",)
    assert decoder.unknown_fields == {"app": 1, "os": 1}
    for fields in ({"exlude": []}, {"filter": {"tag": ["x"]}}, {"device": {"os": "x"}}):
        with pytest.raises(BadMessage, match="unknown field") as caught:
            decode(Request, id="r", **fields)
        assert caught.value.readable("id") == "r"


def test_a_registry_frame_or_a_byte_order_mark_is_passed_over():
    for start in (b"\0\0\0\0\x07", b"\xef\xbb\xbf"):
        assert Decoder(Play).decode(start + b'{"user": "a", "track": "b"}') == Play("a", "b")


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        (Rating, {}, "exactly one"),
        (Rating, {"rating": 3, "liked": True}, "exactly one"),
        (User, {"timezone": "Mars/Olympus"}, "timezone"),
        (User, {"attributes": {"n": 2**64}}, "attributes"),
        (Track, {"title": "x", "unset": ["title"]}, "both"),
        (Track, {"unset": ["colour"]}, "unset"),
        (TYPES["audio"], {"audio": {}}, "exactly one"),
        (TYPES["audio"], {"audio": {"data": "not base64!"}}, "base64"),
    ],
)
def test_other_events_are_checked(kind, fields, cause):
    with pytest.raises(BadMessage, match=cause):
        decode(kind, user="a", track="b", **fields)


FIELDS = sorted({field for kind in TYPES.values() for field in kind.__struct_fields__})
KEYS = st.sampled_from([*FIELDS, "format", "kbps", "uri", "data"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=400)
@given(st.sampled_from(list(TYPES)), st.dictionaries(KEYS, VALUES, max_size=4), st.binary())
def test_no_message_crashes_the_decoder(name, fields, noise):
    message = json.dumps({"type": name, "id": "i", "user": "u", "track": "t"} | fields).encode()
    for value in (message, noise, message[: len(noise)] + noise + message[len(noise) :]):
        for decoder in (Decoder(), Decoder(TYPES[name])):
            with suppress(BadMessage):
                assert type(decoder.decode(value)) in TYPES.values()
