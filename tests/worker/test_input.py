"""What producers really send, good and bad, through one worker."""

import json
import time
from functools import partial

import psutil
import pytest

from support.faults import LEAN, metrics, plays, settled, values
from support.live import until

BAD = {
    b'{"user": "a", "track"': "not valid JSON",
    b'{"user": "\xff\xfe", "track": "t"}': "not UTF-8",
    b"": "empty",
    None: "null",
    b"{}": "missing required field `user`",
    b'{"user": "a", "track": ["b"], "id": "e1"}': "`$.track`",
    b'{"user": "a", "track": "b", "played_ms": NaN}': "NaN",
    b"[" * 100_000: "nested too deeply",
    json.dumps({"user": "a" * 257, "track": "b"}).encode(): "length <= 256",
    b'{"user": "a", "track": "b", "time": "2099-01-01T00:00:00Z"}': "more than a day ahead",
    b'{"user": "a", "track": "b"' + b" " * (2 << 20) + b"}": "larger than 1 MB",
}


def test_bad_events_are_rejected_once_and_their_neighbours_count(site):
    worker = site.worker(**LEAN)
    mixed = [m for value in BAD for m in (*plays(0, 3), value)] + plays(0, 3)
    producer = site.producer(compression_type="gzip", linger_ms=200)
    site.send("plays", *mixed, partition=0, producer=producer)
    site.send("ratings", {"user": "a", "track": "b", "rating": 11})
    site.send("ratings", {"user": "a", "track": "b", "rating": 4})
    worker.wait_for(rating=1)
    assert settled(worker, 3 * len(BAD) + 3)["rejected"] == len(BAD) + 1

    rejected = values(site.read("rejected", len(BAD) + 1))
    by_place = {(r["topic"].removeprefix(site.prefix), r["offset"]): r for r in rejected}
    assert len(rejected) == len(by_place) == len(BAD) + 1
    for number, cause in enumerate(BAD.values()):
        assert cause in by_place["plays", 4 * number + 3]["reason"]
    assert "off the scale" in by_place["ratings", 0]["reason"]
    assert by_place["plays", 3]["value"] == '{"user": "a", "track"'
    assert by_place["plays", 23]["id"] == "e1"
    assert metrics(worker)["streamrec_rejected_total"] == len(BAD) + 1

    # A worker that rebuilds from the log counts them all, and publishes only what is new.
    worker.stop()
    rebuilt = site.worker(**LEAN)
    site.send("plays", b"new and bad", partition=0)
    assert len(site.read("rejected", len(BAD) + 2)) == len(BAD) + 2
    assert rebuilt.stats()["rejected"] == len(BAD) + 2


def added(served, send):
    """Return how many plays `send` adds, once a later play on partition 0 has been applied."""
    worker, marker = served.workers[0], f"marker{time.time_ns()}"
    before = worker.stats()["events"]["play"]
    send()
    served.send("plays", {"user": "marker", "track": "t", "id": marker}, partition=0)
    assert served.ask(user="marker", after=[marker], wait_ms=60_000)["status"] == "ok"
    worker.wait(lambda: worker.stats()["lag"] == 0)
    return worker.stats()["events"]["play"] - before - 1


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_every_codec_counts_the_same(served, codec):
    producer = served.producer(compression_type=codec)
    send = partial(served.send, "plays", *plays(0, 200), producer=producer, key=None, partition=0)
    assert added(served, send) == 200


def test_a_schema_registry_frame_is_read_as_json(served):
    framed = b"\0\0\0\0\7" + b'{"user": "framed", "track": "t"}'
    assert added(served, lambda: served.send("plays", framed, partition=0)) == 1


def test_only_committed_records_count_and_the_lag_ends(served):
    producer = served.producer(transactional_id=served.prefix)
    producer.init_transactions(60)

    def send():
        for count, end in [(5, "commit"), (70, "abort"), (9, "commit"), (300, "abort")]:
            producer.begin_transaction()
            served.send("plays", *plays(0, count), producer=producer, partition=0)
            getattr(producer, f"{end}_transaction")(60)

    assert added(served, send) == 14
    producer.begin_transaction()
    served.send("plays", *plays(0, 40), producer=producer, partition=1)
    assert added(served, lambda: None) == 0  # an open transaction holds up no other partition
    assert added(served, lambda: producer.abort_transaction(60)) == 0


def test_a_null_value_withdraws_the_track_that_its_key_names(served):
    served.send("tracks", {"track": "leaving", "id": "described"})
    question = {"candidates": ["leaving"], "after": ["described"], "wait_ms": 60_000}
    assert [item["track"] for item in served.ask(**question)["items"]] == ["leaving"]
    served.send("tracks", None, key="leaving")
    until(lambda: served.ask(**question)["items"] == [])


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"exlude": ["a"]}, "invalid", "exlude"),
        ({"count": 501}, "invalid", "count"),
        ({"exclude": ["t"] * 10_001}, "invalid", "10000"),
        ({"context": {f"k{n}": "v" for n in range(33)}}, "invalid", "context"),
        ({"recommender": "nobody"}, "unknown_recommender", "nobody"),
    ],
)
def test_a_bad_request_gets_an_error_reply(served, fields, code, cause):
    error = served.ask(**fields)["error"]
    assert error["code"] == code
    assert cause in error["message"]


def test_a_request_without_an_id_is_rejected(served):
    served.send("requests", b"{not json")
    (rejection,) = values(served.read("rejected", 1))
    assert rejection["topic"] == served.prefix + "requests"
    assert "not valid JSON" in rejection["reason"]


def test_a_reply_that_kafka_refuses_becomes_an_error_and_stops_nothing(served):
    names = [f"{n} {'x' * 1900}" for n in range(400)]
    served.send("tracks", *({"track": f"long{n}", "artist": names, "id": f"l{n}"} for n in (1, 2)))
    reply = served.ask(candidates=["long1", "long2"], after=["l1", "l2"], wait_ms=60_000)
    assert reply["error"]["code"] == "too_large"
    served.send("requests", {"id": "traced"}, headers={"tracestate": b"x" * (2 << 20)})
    assert served.reply("traced")["status"] == "ok"
    assert served.ask(candidates=["long1"])["status"] == "ok"


def test_the_worker_listens_on_its_loopback_port_alone(served):
    worker = served.workers[0]
    sockets = psutil.Process(worker.process.pid).net_connections()
    assert [tuple(s.laddr) for s in sockets if s.status == "LISTEN"] == [("127.0.0.1", worker.port)]
