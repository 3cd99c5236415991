"""The generated descriptions are current, valid, and agree with the decoder."""

import json
from pathlib import Path

import jsonschema
import msgspec
import openapi_spec_validator
import pytest

from streamrec.messages.decoding import TYPES, BadMessage, Decoder
from streamrec.messages.replies import Rejection
from streamrec.messages.schemas import STRUCTS, schema
from streamrec.worker.web.openapi import openapi
from support.bench import Bench
from support.live import run

FOLDER = Path(__file__).parents[2] / "docs/schemas"
LISTEN = {"user": "ana", "track": 7}


def test_the_files_in_docs_are_current(tmp_path):
    assert run("schemas", "written", cwd=tmp_path).returncode == 0
    kept, fresh = (
        {path.name: json.loads(path.read_text()) for path in folder.glob("*.json")}
        for folder in (FOLDER, tmp_path / "written")
    )
    assert kept == fresh, "run `streamrec schemas docs/schemas`"


def test_each_is_valid():
    openapi_spec_validator.validate(openapi())
    for name in STRUCTS:
        jsonschema.Draft202012Validator.check_schema(schema(name))


@pytest.mark.parametrize(
    ("name", "message", "good"),
    [
        ("play", LISTEN, True),
        ("play", LISTEN | {"type": "play", "time": "2024-06-01T09:00:00Z", "new": 1}, True),
        ("play", LISTEN | {"time": None, "context": None}, True),
        ("play", LISTEN | {"type": "rating"}, False),
        ("play", LISTEN | {"played_ms": -1}, False),
        ("play", {"user": "", "track": "t"}, False),
        ("play", {"user": "ana"}, False),
        ("rating", LISTEN | {"liked": False, "clear": False, "rating": None}, True),
        ("rating", LISTEN | {"liked": True, "rating": 4}, False),
        ("rating", LISTEN, False),
        ("context", {"user": "ana", "device": {"formats": ["opus"], "new": 1}}, True),
        ("audio", {"track": "t", "audio": {"uri": "a.mp3"}}, True),
        ("audio", {"track": "t", "audio": {}}, False),
        ("track", {"track": "t", "artist": ["A", "B"], "released": 1999, "unset": None}, True),
        ("track", {"track": "t", "unset": ["colour"]}, False),
        ("user", {"user": "ana", "erase": True}, True),
        ("request", {"id": 1, "count": None, "filter": {"explicit": False}}, True),
        ("request", {"id": 1, "filter": {"explicid": False}}, False),
        ("request", {"id": 1, "count": 501}, False),
        ("request", {}, False),
    ],
)
def test_a_schema_takes_what_a_worker_takes(name, message, good):
    try:
        decoded = bool(Decoder(TYPES[name]).decode(json.dumps(message).encode()))
    except BadMessage:
        decoded = False
    assert jsonschema.Draft202012Validator(schema(name)).is_valid(message) == decoded == good


def test_what_a_worker_sends_fits_its_schema():
    bench = Bench("popular")
    bench.describe("t1", title="Salt Road", artist=["A", "B"], formats=[{"format": "mp3"}])
    bench.play("ben", "t1")
    for fields in ({"profile": True, "ratings": True}, {"recommender": "nope"}):
        jsonschema.validate(bench.ask("ana", **fields), schema("reply"))
    rejection = Rejection(reason="why", topic="plays", partition=0, offset=1)
    jsonschema.validate(msgspec.to_builtins(rejection), schema("rejection"))
