"""The HTTP API on a real worker. Each response must fit the OpenAPI file."""

import base64
import json
import time
import urllib.error
import urllib.request

import jsonschema
import pytest

from streamrec.system import free_port
from streamrec.worker.web.openapi import MAX_EVENTS, openapi
from support.live import HTTP

API = openapi()


def post(worker, path, body, kind="application/json", **headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(worker.url + path, data, {"Content-Type": kind} | headers)
    try:
        response = HTTP.open(request, timeout=90)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        result = json.load(response)
    described = API["paths"][path]["post"]["responses"][str(response.status)]
    schema = described["content"]["application/json"]["schema"]
    jsonschema.validate(result, schema | {"components": API["components"]})
    return response.status, result


def play(user, track="t1", **fields):
    return {"type": "play", "user": user, "track": track} | fields


@pytest.fixture
def worker(served):
    return served.workers[0]


def test_posted_events_are_in_kafka_when_acknowledged_and_are_reflected(served, worker):
    events = [{"type": "track", "track": "t2", "title": "Salt Road ♫"}, play("ben", "t2", id="b")]
    assert post(worker, "/events", events) == (200, {"accepted": 2})
    assert served.reader("plays").poll(30).key() == b"ben"
    assert post(worker, "/events", play(7, id="p", colour="red")) == (200, {"accepted": 1})
    worker.wait_for(track=1, play=2)
    status, reply = post(worker, "/recommend", {"user": 7, "after": ["p"], "profile": True})
    assert (status, reply["status"], reply["profile"]["plays"]) == (200, "ok", 1)
    assert reply["items"][0]["title"] == "Salt Road ♫"
    assert worker.stats()["unknown_fields"] == {"colour": 1}


def test_an_array_as_windows_saves_it_is_taken(worker):
    body = json.dumps([play("windows")], indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    assert post(worker, "/events", body) == (200, {"accepted": 1})
    assert post(worker, "/events", []) == (200, {"accepted": 0})


def test_json_lines_are_taken_as_the_export_gives_them(worker):
    lines = "".join(json.dumps(play("lines", id=n)) + "\r\n\r\n" for n in "ab").encode()
    assert post(worker, "/events", lines, "application/x-ndjson") == (200, {"accepted": 2})
    status, result = post(worker, "/events", lines + b"{", "application/x-ndjson")
    assert (status, result["rejected"][0]["index"]) == (400, 2)


@pytest.mark.parametrize("path", ["/events", "/recommend"])
def test_a_body_that_is_not_the_gzip_it_claims_is_the_callers_fault(worker, path):
    status, result = post(worker, path, b"{}", **{"Content-Encoding": "gzip"})
    assert status == 400 and "Content-Encoding" in str(result)
    worker.stats()
    assert "Traceback" not in worker.log


def test_every_bad_event_is_named_and_none_is_sent(worker):
    events = [
        play("unsent"),
        {"type": "play", "user": "unsent"},
        {"user": "unsent", "track": "t1"},
        {"type": "rating", "user": "unsent", "track": "t1", "rating": 11},
        play("unsent", time=time.time() + 1e6),
        {"type": "request", "id": "r"},
        None,
    ]
    status, result = post(worker, "/events", events)
    causes = ["`track`", "`type`", "off the scale", "a day ahead", "not an event", "object"]
    assert (status, [fault["index"] for fault in result["rejected"]]) == (400, [1, 2, 3, 4, 5, 6])
    assert all(c in fault["reason"] for c, fault in zip(causes, result["rejected"], strict=True))
    post(worker, "/events", play("unsent", id="last"))
    question = {"user": "unsent", "after": ["last"], "wait_ms": 30_000, "profile": True}
    assert post(worker, "/recommend", question)[1]["profile"]["plays"] == 1


@pytest.mark.parametrize("path", ["/events", "/recommend"])
@pytest.mark.parametrize("body", [b"", b"[{", b"\xff\xfe", b"[" * 100_000, b'"text"'], ids=len)
def test_a_body_that_is_no_message_is_a_400(worker, path, body):
    assert post(worker, path, body)[0] == 400


def test_an_upload_of_several_megabytes_is_taken_and_too_much_is_a_413(served, worker):
    data = base64.b64encode(bytes(3 << 20)).decode()
    upload = {"type": "audio", "track": "t1", "audio": {"data": data}}
    assert post(worker, "/events", upload)[0] == 200
    assert len(served.reader("audio").poll(30).value()) > 4 << 20
    assert post(worker, "/events", play("a", padding=data))[0] == 413
    assert post(worker, "/events", [play("a")] * (MAX_EVENTS + 1))[0] == 413
    assert post(worker, "/events", b" " * (33 << 20))[0] == 413
    assert post(worker, "/recommend", b" " * (33 << 20))[1]["error"]["code"] == "too_large"


def test_a_missing_id_is_made_up_and_a_given_one_kept(worker):
    assert post(worker, "/recommend", {})[1]["id"] != post(worker, "/recommend", {})[1]["id"]
    assert post(worker, "/recommend", {"id": 42})[1]["id"] == "42"


@pytest.mark.parametrize(
    ("fields", "code"),
    [({"exlude": ["t1"]}, "invalid"), ({"recommender": "nope"}, "unknown_recommender")],
)
def test_a_bad_request_gets_an_error_reply(worker, fields, code):
    status, reply = post(worker, "/recommend", {"id": "r"} | fields)
    assert (status, reply["id"], reply["error"]["code"]) == (400, "r", code)


def test_without_kafka_nothing_is_acknowledged_or_answered(site):
    worker = site.worker("--broker", f"127.0.0.1:{free_port()}", ready=False)
    assert json.loads(worker.wait(lambda: worker.get("/openapi.json"))) == API
    assert post(worker, "/events", play("ana"))[0] == 503
    assert post(worker, "/recommend", {})[0] == 503
