"""What the tests of faults share: small workers, plain events, and a Kafka administrator."""

import json
import subprocess

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from support.live import until

# These tests are about the stream, and a worker with fewer recommenders starts sooner.
LEAN = {"disable": "sequence,cb,cf,mrapp,gmm,cluster"}


def plays(first, last, listeners=10):
    """Undated plays. One that is read twice counts twice, so no repeat hides as a duplicate."""
    return [{"user": f"u{n % listeners}", "track": f"t{n % 50}"} for n in range(first, last)]


def settled(worker, count):
    """Return the totals once the worker is level with a log that holds `count` plays."""
    worker.wait_for(play=count)
    worker.wait(lambda: worker.stats()["lag"] == 0)
    stats = worker.stats()
    assert stats["events"]["play"] == count
    return stats


def refusal(worker):
    """Return the last words of a worker that ends by itself, with an error and no traceback."""
    try:
        assert worker.process.wait(120) == 1, worker.log
    except subprocess.TimeoutExpired:
        raise AssertionError(f"it went on:\n{worker.log}") from None
    assert "Traceback" not in worker.log, worker.log
    return worker.log.splitlines()[-1]


def snapshots(worker):
    return sorted((worker.folder / "snapshots").glob("*.snapshot"))


def metrics(worker):
    """Return the samples, keyed by name, or by name and label values."""
    families = text_string_to_metric_families(worker.get("/metrics").decode())
    samples = [sample for family in families for sample in family.samples]
    return {(s.name, *s.labels.values()) if s.labels else s.name: s.value for s in samples}


def values(records):
    return [json.loads(record.value()) for record in records]


class Admin:
    def __init__(self, site, **settings):
        self.prefix = site.prefix
        self.client = AdminClient({"bootstrap.servers": site.broker, "log_level": 0} | settings)

    def topics(self):
        listed = self.client.list_topics(timeout=30).topics
        return {name.removeprefix(self.prefix) for name in listed if name.startswith(self.prefix)}

    def create(self, topic, partitions=4, **config):
        config = {"message.timestamp.type": "LogAppendTime"} | {
            key.replace("_", "."): value for key, value in config.items()
        }
        done(self.client.create_topics([NewTopic(self.prefix + topic, partitions, config=config)]))
        until(lambda: topic in self.topics())

    def delete(self, topic):
        done(self.client.delete_topics([self.prefix + topic]))
        until(lambda: topic not in self.topics())

    def recreate(self, topic, partitions=4):
        self.delete(topic)
        self.create(topic, partitions)

    def widen(self, topic, partitions):
        name = self.prefix + topic
        done(self.client.create_partitions([NewPartitions(name, partitions)]))
        until(lambda: len(self.client.list_topics(name).topics[name].partitions) == partitions)

    def expire(self, topic, partitions=4):
        """Delete every record so far, as retention would."""
        ends = [TopicPartition(self.prefix + topic, number, -1) for number in range(partitions)]
        done(self.client.delete_records(ends))


def done(futures):
    return [future.result(60) for future in futures.values()]
