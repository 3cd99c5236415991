"""No silent gap: what a worker does when the log is no longer the one that it was reading."""

import shutil
import signal

from aiokafka import TopicPartition

from streamrec.kafka.gaps import LogRange
from streamrec.kafka.records import Offsets
from support.faults import LEAN, Admin, plays, refusal, settled


def test_retention_passing_the_snapshot_is_refused_until_there_is_a_way_on(site):
    shared = site.folder / "shared"
    stale = site.worker(**LEAN)
    site.send("plays", *plays(0, 100))
    settled(stale, 100)
    stale.stop()
    shutil.copytree(stale.folder, site.folder / "as stale")
    site.send("plays", *plays(100, 300))
    steady = site.worker(snapshot_url=shared, **LEAN)
    settled(steady, 300)
    steady.stop()
    Admin(site).expire("plays")
    site.send("plays", *plays(300, 340))

    new = site.worker(ready=False, **LEAN)
    message = refusal(stale.start(ready=False))
    assert f"{site.prefix}plays partition" in message
    assert "--allow-gaps" in message
    assert "no longer holds offsets 0 to" in refusal(new)

    regardless = site.worker("--allow-gaps", name="as stale", ready=False, **LEAN)
    for worker in (stale, new):
        worker.env["STREAMREC_SNAPSHOT_URL"] = str(shared)
        worker.start(ready=False)
    for worker in (stale, new):
        settled(worker, 340)
        assert f"restored {shared}" in worker.log
    settled(regardless, 140)
    assert "going on with incomplete state" in regardless.log


def test_retention_passing_a_running_worker_is_refused(site):
    worker = site.worker(**LEAN)
    worker.process.send_signal(signal.SIGSTOP)
    for _ in range(2):  # a fetch that was under way may bring the first lot
        site.send("plays", *plays(0, 2000))
        Admin(site).expire("plays")
    worker.process.send_signal(signal.SIGCONT)
    assert "no longer holds offsets" in refusal(worker)


def test_a_recreated_topic_is_noticed_even_if_it_is_longer(site):
    strict = site.worker(**LEAN)
    lenient = site.worker(allow_gaps="true", **LEAN)
    site.send("plays", *plays(0, 40))
    settled(strict, 40)
    settled(lenient, 40)

    strict.process.send_signal(signal.SIGSTOP)
    Admin(site).recreate("plays", partitions=2)
    lenient.wait(lambda: "created again" in lenient.log)
    site.send("plays", *plays(0, 1000), producer=site.producer())
    strict.process.send_signal(signal.SIGCONT)
    assert f"{site.prefix}plays was deleted and created again" in refusal(strict)
    assert "created again" in refusal(strict.start(ready=False))
    settled(lenient, 1040)


def test_a_deleted_event_topic_is_refused_and_a_deleted_reply_topic_comes_back(site):
    worker, admin = site.worker(**LEAN), Admin(site)
    admin.delete("recommendations")
    worker.wait(lambda: "recommendations" in admin.topics())
    assert site.ask()["status"] == "ok"
    admin.delete("ratings")
    assert f"{site.prefix}ratings was deleted" in refusal(worker)


def test_added_partitions_and_a_recreated_requests_topic_are_read(site):
    worker, admin = site.worker(**LEAN), Admin(site)
    site.send("plays", *plays(0, 100))
    site.send("requests", *({"id": f"old{n}"} for n in range(5)), partition=0)
    site.reply("old4")
    admin.widen("plays", 6)
    site.send("plays", *plays(100, 130), partition=5, producer=site.producer())
    site.send("plays", *plays(130, 200))
    settled(worker, 200)

    worker.process.send_signal(signal.SIGSTOP)
    admin.recreate("requests")
    producer = site.producer()
    site.send("requests", *({"id": f"new{n}"} for n in range(9)), partition=0, producer=producer)
    worker.process.send_signal(signal.SIGCONT)
    assert [site.reply(f"new{n}")["status"] for n in range(9)] == ["ok"] * 9

    admin.widen("requests", 5)
    site.send("requests", {"id": "wide"}, partition=4, producer=site.producer())
    assert site.reply("wide")["status"] == "ok"
    worker.stop()
    settled(worker.start(ready=False), 200)


def test_a_compacted_input_topic_is_refused(site):
    Admin(site).create("tracks", cleanup_policy="compact")
    assert f"{site.prefix}tracks is compacted" in refusal(site.worker(ready=False, **LEAN))


def test_a_log_that_was_cut_back_is_a_gap():
    partition, ids = TopicPartition("plays", 0), {"plays": "same"}
    extent = LogRange(ids, {partition: 10}, {partition: 20})
    assert [extent.gaps(Offsets({partition: at}, ids)) for at in (9, 10, 20, 21)] == [
        ["plays partition 0 no longer holds offsets 9 to 9"],
        [],
        [],
        ["plays partition 0 was cut back from offset 21 to 20"],
    ]
    assert extent.nearest(Offsets({partition: 21}, ids)).positions == {partition: 20}
