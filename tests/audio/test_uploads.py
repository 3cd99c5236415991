"""Uploads and clips through Kafka, two workers and the commands."""

import json
import re
import time
import uuid
from pathlib import Path

import numpy as np
import pytest

from streamrec.demo.synthesis import as_wav, compose
from support.live import Site, run, until
from support.sounds import PICTURE, part, source, write

SONGS = [compose(seed, 12) for seed in range(12)]
FATAL_SECONDS, STOPPED_SECONDS = 7, 8
# It notes which worker analysed each upload, and dies as a decoder might on one kind of file.
WITNESS = f"""
import os, signal, time
from pathlib import Path
from streamrec import Recommender, hookimpl

class Witness(Recommender):
    name = "witness"

    @classmethod
    def analyse(cls, sound, config):
        if sound.seconds == {FATAL_SECONDS}:
            os.kill(os.getpid(), signal.SIGKILL)
        if sound.seconds == {STOPPED_SECONDS}:  # as when a service manager stops the worker
            os.kill(os.getpid(), signal.SIGTERM)
        with open(__file__ + ".log", "a") as log:
            print(os.getppid(), file=log)

    def recommend(self, query):
        return None

class Searcher(Recommender):
    name, inline = "searcher", True

    @classmethod
    def analyse_clip(cls, sound, config):
        return {{}}

    def search_clip(self, query):
        def search():
            Path(__file__ + ".begun").touch()
            while not os.path.exists(__file__ + ".go"):
                time.sleep(0.01)
            return 1 / query.request.options["divisor"]

        return search if query.options(self.name) else dict

    def recommend(self, query):
        return {{"t1": self.searched(query)}} if query.request.clip else None

@hookimpl
def streamrec_recommenders():
    return [Witness, Searcher]
"""
OTHERS = "cb,cf,mrapp,cluster,sequence"


@pytest.fixture(scope="module")
def pair(broker, tmp_path_factory):
    """Two workers, with the first eight songs enrolled."""
    folder = tmp_path_factory.mktemp("audio")
    (folder / "witness.py").write_text(WITNESS)
    with Site(broker, f"a{uuid.uuid4().hex[:8]}.", folder) as site:
        for _ in range(2):
            site.worker("--plugin", folder / "witness.py", disable=OTHERS, audio_root=folder)
        wait_until_shared(site, members=2)
        for n in range(8):
            site.send("audio", {"track": f"t{n}", "audio": source(SONGS[n])}, partition=n % 4)
        site.send("tracks", {"track": "t3", "title": "Salt Road", "artist": "Marrow Lane"})
        for worker in site.workers:
            worker.wait_for(audio=8, track=1)
        site.analysts = (folder / "witness.py.log").read_text().split()
        yield site


def wait_until_shared(site, members):
    from confluent_kafka.admin import AdminClient

    admin, group = AdminClient({"bootstrap.servers": site.broker}), site.prefix + "audio"

    def shares():
        described = admin.describe_consumer_groups([group])[group].result(30)
        return [member for member in described.members if member.assignment.topic_partitions]

    until(lambda: len(shares()) == members)


def upload(site, *events, refused=0, **record):
    before = site.workers[0].stats()
    site.send("audio", *events, **record)
    for worker in site.workers:
        worker.wait_for(audio=before["events"]["audio"] + len(events) - refused)
        worker.wait(lambda w=worker: w.stats()["rejected"] == before["rejected"] + refused)


def named(site, song):
    reply = site.ask(clip=source(part(song, 3)))
    assert reply["status"] == "ok", reply
    return reply["match"] and reply["match"]["track"]


def test_each_upload_is_analysed_once_and_both_workers_take_part(pair):
    assert len(pair.analysts) == 8
    assert set(pair.analysts) == {str(worker.process.pid) for worker in pair.workers}
    for partition in range(4):  # and so by both workers
        request = {"id": f"p{partition}", "clip": source(part(SONGS[partition], 4))}
        pair.send("requests", request, partition=partition)
        match = pair.reply(request["id"])["match"]
        assert match["track"] == f"t{partition}" and abs(match["offset_ms"] - 4000) < 50


def test_the_latest_upload_wins_in_any_order(pair):
    now = time.time()
    upload(pair, {"track": "again", "audio": source(SONGS[8]), "time": now - 30})
    upload(pair, {"track": "again", "audio": source(SONGS[9]), "time": now - 10})
    upload(pair, {"track": "again", "audio": source(SONGS[10]), "time": now - 20})
    assert [named(pair, song) for song in SONGS[8:11]] == [None, "again", None]


def test_bad_uploads_and_a_crash_cost_only_themselves(pair):
    (pair.folder / "good.wav").write_bytes(as_wav(part(SONGS[11], 0, STOPPED_SECONDS)))
    bad = {
        "crashed": source(part(SONGS[0], 0, FATAL_SECONDS)),
        "cut short": source(as_wav(SONGS[0])[:200_000]),
        "can't be decoded": source(b"just words"),
        "outside the audio root": {"uri": "../good.wav"},
    }
    events = [{"track": "t5", "id": cause, "audio": audio} for cause, audio in bad.items()]
    good = {"track": "after", "audio": {"uri": "good.wav"}}
    upload(pair, *events, good, refused=len(bad), partition=0)
    rejections = [json.loads(record.value()) for record in pair.read("rejected", len(bad))]
    assert sorted(r["id"] for r in rejections if r["id"] in r["reason"]) == sorted(bad)
    assert (named(pair, SONGS[11]), named(pair, SONGS[5])) == ("after", "t5")


def test_a_bad_clip_gets_an_error_and_silence_no_match(pair):
    error = pair.ask(clip=source(part(SONGS[0], 0, 0.5)))["error"]
    assert error["code"] == "bad_audio" and re.match("`clip`: .*a second", error["message"])
    assert named(pair, np.zeros_like(SONGS[0])) is None


def test_other_requests_are_answered_during_a_search_and_its_fault_is_contained(pair):
    fields = {"clip": source(part(SONGS[0], 0)), "recommender": "searcher"}
    for divisor in (4, 0):
        request = {"id": f"by{divisor}", "options": {"divisor": divisor}} | fields
        pair.send("requests", request, partition=0)
    until((pair.folder / "witness.py.begun").exists)
    pair.send("requests", {"id": "meanwhile"}, partition=0)
    assert pair.reply("meanwhile")["status"] == "ok"
    (pair.folder / "witness.py.go").touch()
    assert pair.reply("by4")["items"][0]["score"] == 0.25
    assert pair.reply("by0")["notes"][0] == "searcher failed (ZeroDivisionError)"


def test_the_identify_command(pair, tmp_path):
    lead_in = np.tile(compose(99, 10), 4)
    video = write(tmp_path / "v.mp4", np.concatenate([lead_in, part(SONGS[3], 5)]), *PICTURE)
    shown = run("identify", video, "--start", 40, *pair.options).stdout
    assert shown.startswith("Match: Salt Road by Marrow Lane, from 0:05, confidence")
    assert "sounds like Salt Road" in shown
    assert json.loads(run("identify", video, "--json", *pair.options).stdout)["match"] is None
    for path, cause in (Path(__file__), "can't be decoded"), (tmp_path / "no.mp3", "can't be read"):
        failed = run("identify", path, *pair.options)
        assert failed.returncode == 1 and cause in failed.stderr and failed.stderr.count("\n") == 1


def test_the_documented_upload_and_clip(pair, tmp_path, monkeypatch, capsys):
    song = compose(50, 12)
    write(tmp_path / "salt-road.flac", song)
    write(tmp_path / "clip.mp4", part(song, 4), *PICTURE)
    page = (Path(__file__).parents[2] / "docs/audio.md").read_text()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREAMREC_BROKER", pair.broker)
    monkeypatch.setenv("STREAMREC_PREFIX", pair.prefix)
    exec(re.search("```python\n(.*?)```", page, re.S)[1], {})
    assert "track='salt-road'" in capsys.readouterr().out


def test_reanalyse_serves_a_plugin_that_was_added_later(site):
    worker = site.worker(name="w", disable=f"gmm,{OTHERS}")
    events = [{"track": track, "audio": source(SONGS[n])} for n, track in enumerate("aab")]
    upload(site, *events, {"track": "c", "audio": source(b"words")}, refused=1)
    worker.stop()
    worker = site.worker(name="w", disable=OTHERS)
    assert named(site, SONGS[2]) is None
    options = "--json", "--processes", 1, *site.options
    done = run("reanalyse", *options, env={"STREAMREC_DISABLE": OTHERS})
    assert json.loads(done.stdout) == {"analysed": 3, "refused": 1}, done.stderr
    until(lambda: [named(site, song) for song in SONGS[:3]] == [None, "a", "b"])
    assert (worker.stats()["events"]["audio"], worker.stats()["rejected"]) == (3, 1)
