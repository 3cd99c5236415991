"""The Python clients, against the real broker and a real worker."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from streamrec.broker.local import LocalBroker
from streamrec.client import publisher
from streamrec.client.async_client import AsyncClient, NoReply, RequestFields
from streamrec.client.publisher import FRAMING, TooLarge, record_of
from streamrec.client.sync_client import Client
from streamrec.errors import StreamrecError
from streamrec.messages.events import Audio, ContextUpdate, Play, Track, User
from streamrec.messages.requests import Filter, Request
from streamrec.messages.values import AudioSource
from streamrec.system import free_port


@pytest.fixture(scope="module")
def client(served):
    with Client(served.broker, prefix=served.prefix) as client:
        client.publish(Track(f"t{n}", f"Song {n}", f"artist {n}", id=f"t{n}") for n in range(30))
        client.publish([Play("crowd", f"t{n}") for n in range(30)])
        served.workers[0].wait_for(track=30, play=30)
        yield client


@pytest.fixture
def admin(broker):
    return AdminClient({"bootstrap.servers": broker, "log_level": 0})


def test_importing_a_client_loads_no_engine():
    code = "import sys, streamrec.client.sync_client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "faust", "numba", "streamrec.engine"} & set(loaded)


def test_the_typed_keywords_are_the_requests_fields():
    own = {"user", "reply_to", "reply_partition"}
    assert set(RequestFields.__annotations__) == set(Request.__struct_fields__) - own


def test_a_reply_reflects_what_was_published(client):
    client.publish({"type": "play", "user": 42, "track": "t1", "id": "p1"})
    reply = client.recommend(
        42, after=["p1"], wait_ms=30_000, profile=True, filter=Filter(artists=("artist 2",))
    )
    assert (reply.user, reply.profile.plays) == ("42", 1)
    assert [item.title for item in reply.items] == ["Song 2"]


def test_threads_each_get_their_own_reply(client):
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda n: client.recommend("same", count=n), range(1, 25)))
    assert [len(reply.items) for reply in replies] == list(range(1, 25))


def test_tasks_each_get_their_own_reply_from_a_cold_start(client):
    async def ask_all():
        async with AsyncClient(client.settings) as other:
            asked = [other.recommend(f"u{n % 7}", count=1 + n % 20) for n in range(300)]
            return await asyncio.gather(*asked)

    replies = asyncio.run(ask_all())
    assert [(r.user, len(r.items)) for r in replies] == [
        (f"u{n % 7}", 1 + n % 20) for n in range(300)
    ]


def test_a_subscriber_gets_one_listeners_new_replies_and_passes_over_junk(client, served):
    client.recommend("followed", id="old")
    with client.subscribe("followed") as replies:
        served.send("recommendations", b"junk", None, key="followed")
        client.recommend("other")
        client.recommend("followed", id="new")
        assert next(replies).id == "new"
    with client.subscribe("followed", from_start=True) as replies:
        assert next(replies).id == "old"


def test_replies_can_have_a_topic_of_their_own_which_may_grow(client, served, admin):
    topic = f"{served.prefix}recommendations.shop"
    with Client(client.settings, reply_to=topic) as shop:
        with pytest.raises(StreamrecError, match="there is no topic"):
            shop.recommend()
        admin.create_topics([NewTopic(topic, 1)])[topic].result()
        assert shop.recommend(id="first").status == "ok"
        with shop.subscribe() as replies:
            admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
            late = {"id": "late", "status": "ok", "items": []}
            served.send("recommendations.shop", late, producer=served.producer(), partition=1)
            assert next(replies).id == "late"
    assert len(served.read("recommendations.shop", 2)) == 2


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"exlude": ["t1"]}, "exlude"), ({"count": 0}, "count"), ({"seeds": "t1"}, "seeds")],
)
def test_a_bad_request_is_refused_before_it_is_sent(client, fields, cause):
    with pytest.raises(StreamrecError, match=f"bad request: .*{cause}"):
        client.recommend("ana", **fields)


def test_an_error_reply_is_returned(client):
    assert client.recommend(recommender="nope").error.code == "unknown_recommender"


def test_a_worker_that_is_only_slow_is_waited_for(client):
    reply = client.recommend("ana", after=["never sent"], wait_ms=4500)
    assert reply.status == "degraded"
    with pytest.raises(NoReply, match=r"within 0\.2 s"):
        client.recommend("ana", after=["never sent"], wait_ms=2000, seconds=0.2)


def test_with_no_worker_it_says_so(site):
    with Client(site.broker, prefix=site.prefix) as client:
        for _ in ("before the topics exist", "and after"):
            with pytest.raises(NoReply, match="no worker is taking requests"):
                client.recommend("ana", seconds=100)
            client.publish(Play("ana", "t1"))


def test_with_no_broker_it_says_so_and_leaves_no_thread():
    with pytest.raises(StreamrecError, match="broker"):
        Client(f"127.0.0.1:{free_port()}")
    before = set(threading.enumerate())
    with pytest.raises(StreamrecError, match="prefx"):
        Client("127.0.0.1:1", prefx="a")
    assert set(threading.enumerate()) <= before


def test_many_events_all_arrive_in_each_listeners_order(site):
    with Client(site.broker, prefix=site.prefix) as client:
        client.publish(Play(f"u{n % 50}", f"t{n}") for n in range(25_000))
    heard = {}
    for record in site.read("plays", 25_000):
        heard.setdefault(record.key(), []).append(json.loads(record.value())["track"])
    assert heard == {b"u%d" % u: [f"t{n}" for n in range(u, 25_000, 50)] for u in range(50)}
    with pytest.raises(StreamrecError, match="closed"):
        client.publish(Play("ana", "t1"))


def test_a_context_or_erasure_is_sent_between_the_plays_around_it():
    events = [Play("a", "1"), ContextUpdate("b"), Play("b", "2"), User("a", erase=True)]
    runs = publisher._in_order([record_of(event) for event in [*events, Play("a", "3")]])
    sent = [(topic, len(run)) for topic, run in runs]
    assert sent == [("contexts", 1), ("plays", 2), ("users", 1), ("plays", 1)]


@pytest.mark.parametrize(
    "bad", [{"type": "play", "user": "a"}, {"type": "request", "id": "r"}, 7, Play(None, "t1")]
)
def test_one_bad_event_is_named_and_none_is_sent(client, bad):
    with pytest.raises(StreamrecError, match="event 1 is bad"):
        client.publish([Play("unsent", "t1"), bad])
    assert client.recommend("unsent", profile=True).profile.plays == 0


def upload(track, record_bytes):
    """The largest upload whose record, with Kafka's framing, is within `record_bytes`."""
    room = record_bytes - FRAMING - len(track)
    room -= len(msgspec.json.encode(Audio(track, AudioSource(b""))))
    return Audio(track, AudioSource(bytes(room // 4 * 3)))


def test_audio_is_taken_up_to_the_limit_and_refused_past_it(site):
    limit = 32 << 20
    with Client(site.broker, prefix=site.prefix) as client:
        with pytest.raises(TooLarge, match=r"'big' is 33,55.*takes 33,554,432.*max_audio_mb"):
            client.publish([upload("small", 1000), upload("big", limit + 4)])
        client.publish([upload(f"t{n}", limit) for n in (0, 2, 4, 6)])  # over 100 MB together
    assert sorted(record.key() for record in site.read("audio", 4)) == [b"t0", b"t2", b"t4", b"t6"]


def test_a_topic_with_a_lower_limit_refuses_one_record_and_takes_the_next(site):
    with Client(site.broker, prefix=site.prefix, max_audio_mb=1) as client:
        client.publish(Play("ana", "makes the topics"))
    with Client(site.broker, prefix=site.prefix) as client:
        client.publish(upload("t", 1000))
        with pytest.raises(TooLarge, match=r"max\.message\.bytes"):
            client.publish(upload("t", 2 << 20))
        client.publish(upload("t", 1000))
    assert len(site.read("audio", 2)) == 2


def test_publishing_to_a_stalled_broker_fails_and_then_recovers(tmp_path, monkeypatch):
    with LocalBroker(free_port(), tmp_path) as kafka, Client(kafka.address) as client:
        client.publish(Play("ana", "t1"))
        os.kill(kafka.process.pid, signal.SIGSTOP)
        try:
            with monkeypatch.context() as patch, pytest.raises(StreamrecError, match="confirm"):
                patch.setattr(publisher, "ACK_SECONDS", 1)
                client.publish(Play("ana", "t2"))
        finally:
            os.kill(kafka.process.pid, signal.SIGCONT)
        client.publish(Play("ana", "t3"))
