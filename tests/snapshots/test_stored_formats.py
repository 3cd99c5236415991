"""What users have stored must open for good. Add a file for each new format, and change none.

snapshot-1.gz was written by a worker's `Learner.save`, after `SimulatedService(8)`'s catalogue,
300 of its plays, and the events about `ana` and `ben` that are checked here.
built-ins-1.gz holds every built-in's model after the test kit's stream.
pickled-plugin-1.gz holds the state of keeper.py, whose text is part of its fingerprint.
"""

import gzip
import io
from pathlib import Path

import pytest

from streamrec.arrays import codec
from streamrec.host.discovery import discover
from streamrec.host.rebuild import Rebuild
from streamrec.messages.analyses import Analysis
from streamrec.messages.decoding import Decoder
from streamrec.settings import Settings
from streamrec.snapshots.format import read_snapshot
from support.bench import Bench

HERE = Path(__file__).with_name("formats")
SNAPSHOTS = sorted(HERE.glob("snapshot-*.gz"))


@pytest.mark.parametrize("path", SNAPSHOTS, ids=lambda path: path.stem)
def test_a_snapshot_opens_whole_and_goes_on_learning(path):
    bench = Bench()
    bench.engine.load(read_snapshot(io.BytesIO(gzip.decompress(path.read_bytes())))["engine"])
    stats = bench.engine.stats()
    assert stats["events"] == {
        "play": 304,
        "rating": 1,
        "context": 1,
        "audio": 1,
        "track": 288,
        "user": 2,
    }
    assert (stats["listeners"], stats["tracks"], stats["sounds"]) == (9, 288, 1)
    attributes, zone, context, *listens = bench.engine.export("ana")
    assert (attributes.attributes, zone.timezone) == ({"age": 30}, "Europe/Oslo")
    assert context.context == listens[0].context == {"place": "gym"}
    assert [(event.type, event.track) for event in listens] == [
        ("play", "t1"),
        ("play", "t2"),
        ("play", "t3"),
        ("rating", "t9"),
    ]
    assert (listens[2].skipped, listens[3].rating) == (True, 1.5)

    bench.play("ana", "t50", id="first")
    bench.play("ben", "t1", time=1_600_000_000)
    assert (bench.engine.stats()["duplicates"], bench.engine.stats()["voided"]) == (1, 1)
    bench.play("ana", *(f"t{n}" for n in range(20, 60)))
    for name in ("blend", *bench.loaded.recommenders):
        assert len(bench.tracks("ana", recommender=name, ratings=True)) == 10
    assert [(plugin.status, plugin.errors) for plugin in stats["plugins"]] == [("ready", 0)] * 7


@pytest.mark.parametrize("path", SNAPSHOTS, ids=lambda path: path.stem)
def test_a_worker_starts_from_a_snapshot(path, site):
    folder = site.folder / "old" / "snapshots"
    folder.mkdir(parents=True)
    (folder / "1.snapshot").write_bytes(gzip.decompress(path.read_bytes()))
    site.prefix = site.options[-1] = "stored."
    assert site.worker(name="old").stats()["events"]["play"] == 304
    assert site.ask(user="ana", profile=True)["profile"]["plays"] == 3


def test_an_analysis_of_the_first_format_is_learned_from():
    analysis = Decoder(Analysis).decode(gzip.decompress((HERE / "analysis-1.gz").read_bytes()))
    assert codec.decode(analysis.results["cb"])["tempo"] > 0
    bench = Bench()
    bench.send(analysis)
    stats = bench.engine.stats()
    assert (stats["sounds"], {plugin.errors for plugin in stats["plugins"]}) == (1, {0})


def test_the_built_ins_keep_their_models_without_a_rebuild(monkeypatch):
    bench = Bench()
    monkeypatch.setattr(Rebuild, "next_batch", lambda _: pytest.fail("a plugin lost its state"))
    bench.restore(gzip.decompress((HERE / "built-ins-1.gz").read_bytes()))
    stored = {
        "blend": ["t173", "t172", "t170"],
        "cb": ["t170", "t173", "t172"],
        "cf": ["t149", "t150", "t151"],
        "cluster": ["t149", "t151", "t150"],
        "mrapp": ["t151", "t149", "t150"],
        "popular": ["t242", "t243", "t244"],
        "sequence": ["t148", "t173", "t149"],
    }
    assert {n: bench.tracks("listener-1", recommender=n, count=5)[:3] for n in stored} == stored
    assert bench.ask(seeds=["t1"], recommender="gmm")["items"][0]["source"] == "gmm"


def test_a_plugins_pickled_toolkit_objects_open_and_go_on_learning():
    bench = Bench(discover(Settings(plugins=(str(HERE / "keeper.py"),))).recommenders["keeper"])
    bench.restore(gzip.decompress((HERE / "pickled-plugin-1.gz").read_bytes()))
    keeper = bench.engine.host.runners["keeper"].recommender
    assert keeper.note == "a rebuild would lose this"
    assert (keeper.tags.names, keeper.others["description"].title) == (["folk"], "Low Tide")
    later = [f"t{n}" for n in range(30)]
    bench.play("ana", *later, time=1_800_000_000)
    fields = {"recommender": "keeper", "heard": "allow", "count": 32}
    assert bench.tracks("ana", **fields) == ["a", "b", *later]
