"""What users have stored must open for good. Add a file for each new format, and change none.

snapshot-1.gz was written by a worker's `Learner.save`, after `SimulatedService(8)`'s catalogue,
300 of its plays, and the events about `ana` and `ben` that are checked here.
"""

import gzip
import io
from pathlib import Path

import pytest

from streamrec.arrays import codec
from streamrec.messages.analyses import Analysis
from streamrec.messages.decoding import Decoder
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
