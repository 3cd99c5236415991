"""Where replies go, and the headers that they carry, as bytes on the real broker."""

import json
import uuid

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from support.live import until


@pytest.fixture(scope="module")
def admin(broker):
    return AdminClient({"bootstrap.servers": broker, "log_level": 0})


@pytest.fixture(scope="module")
def readers(served, admin):
    names = ["recommendations.shop", "requests.reply"]
    for made in admin.create_topics([NewTopic(served.prefix + n, 3) for n in names]).values():
        made.result()
    return {name: served.reader(name) for name in ["recommendations", *names]}


@pytest.fixture
def exchange(served, readers):
    def exchange(body, headers, topic="recommendations"):
        served.send("requests", json.dumps(body), headers=headers)
        record = until(lambda: readers[topic].poll(1))
        return json.loads(record.value()), record.partition(), dict(record.headers() or ())

    return exchange


def test_springs_binary_headers_stand_in_and_only_the_listed_ones_return(served, exchange):
    correlation = b"\xff" + uuid.uuid4().bytes[1:]
    echoed = {"kafka_correlationId": correlation, "traceparent": b"00-ab", "tracestate": b"a=1"}
    headers = echoed | {
        "kafka_replyTopic": served.prefix + "recommendations.shop",
        "kafka_replyPartition": (2).to_bytes(4),
        "__TypeId__": "com.example.Request",
    }
    reply, partition, returned = exchange({"user": "ana"}, headers, "recommendations.shop")
    assert (reply["id"], reply["status"], partition) == (correlation.hex(), "ok", 2)
    assert returned == echoed


@pytest.mark.parametrize(("body", "status"), [({}, "ok"), ({"cuont": 1}, "error"), (7, "error")])
def test_nests_text_headers_stand_in_for_bad_requests_too(served, exchange, body, status):
    headers = {
        "kafka_correlationId": "né-1",
        "kafka_replyTopic": served.prefix + "requests.reply",
        "kafka_replyPartition": "1",
    }
    reply, partition, returned = exchange(body, headers, "requests.reply")
    assert (reply["id"], reply["status"], partition) == ("né-1", status, 1)
    assert set(returned) == {"kafka_correlationId", "kafka_nest-is-disposed"}


def test_fields_win_over_headers(served, exchange):
    body = {"id": "mine", "reply_to": served.prefix + "recommendations", "reply_partition": 3}
    headers = {"kafka_correlationId": "c", "kafka_replyTopic": "no", "kafka_replyPartition": "0"}
    reply, partition, returned = exchange(body, headers)
    assert (reply["id"], partition, returned) == ("mine", 3, {"kafka_correlationId": b"c"})


@pytest.mark.parametrize(
    ("topic", "partition", "cause"),
    [
        ("plays", "0", "must start with"),
        ("recommendations.missing", "0", "there is no topic"),
        ("recommendations.shop", "3", "has only 3"),
        ("recommendations.shop", b"\xff" * 4, "has only 3"),
    ],
)
def test_a_bad_route_gets_its_error_on_the_default_topic(served, exchange, topic, partition, cause):
    headers = {"kafka_replyTopic": served.prefix + topic, "kafka_replyPartition": partition}
    reply, _, returned = exchange({}, headers | {"kafka_correlationId": "c"})
    assert cause in reply["error"]["message"]
    assert returned == {"kafka_correlationId": b"c"}


def test_null_repeated_and_huge_headers_cost_no_reply(exchange):
    headers = [("kafka_replyTopic", None), ("tracestate", bytes(2 << 20))]
    headers += [("traceparent", bytes(30_000))] * 100
    reply, _, returned = exchange({"id": "big"}, headers)
    assert (reply["status"], list(returned)) == ("ok", ["traceparent"])


def test_a_reply_topic_that_was_just_deleted_holds_up_no_other_request(served, admin, exchange):
    name = "recommendations.brief"
    topic = served.prefix + name
    admin.create_topics([NewTopic(topic, 1)])[topic].result()
    reader = served.reader(name)
    served.send("requests", {"id": "first", "reply_to": topic})
    assert json.loads(until(lambda: reader.poll(1), 20).value())["status"] == "ok"
    admin.delete_topics([topic])[topic].result()
    until(lambda: topic not in admin.list_topics().topics)
    reply, _, _ = exchange({"id": "orphan", "reply_to": topic}, None)
    assert (reply["id"], reply["status"]) == ("orphan", "error")
    assert exchange({"id": "next"}, None)[0]["status"] == "ok"
