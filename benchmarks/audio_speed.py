"""What audio costs, in CPU time and memory. It prints lines of JSON.

    python benchmarks/audio_speed.py MUSIC_FOLDER [enrolment] [hour] [catalogue]

The large catalogues hold the folder's first tracks, and four-minute synthetic ones whose peaks are
those of the real tracks, transposed, stretched and reversed.
"""

import json
import resource
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np

from streamrec import Query, Sound
from streamrec.arrays import codec
from streamrec.audio.decoding import decode
from streamrec.demo.synthesis import as_wav, compose
from streamrec.engine.engine import Engine
from streamrec.engine.rules import Rules
from streamrec.host.discovery import LoadedPlugins, discover
from streamrec.host.runner import config_of
from streamrec.messages.analyses import FORMAT, Analysis
from streamrec.messages.events import Play
from streamrec.messages.requests import Request
from streamrec.settings import Settings
from streamrec_plugins.gmm import Gmm
from streamrec_plugins.gmm.peaks import BINS, FRAME_RATE, LOWEST_BIN

ENROLLED, UNKNOWN, TRACK_SECONDS = 12, 6, 240
ENDINGS = {".ogg", ".opus", ".mp3", ".flac", ".wav", ".m4a"}
rng = np.random.default_rng(0)


def timed(work, *arguments):
    began = time.process_time()
    return work(*arguments), time.process_time() - began


def analyse(data, clip=False):
    """Do a pool process's work. Return the sound, the findings, and each step's time."""
    spent, results = {}, {}
    sound, spent["decoding"] = timed(decode, data, clip)
    for name, kind in plugins().items():
        method = kind.analyse_clip if clip else kind.analyse
        findings, seconds = timed(method, sound, config_of(kind, Settings()))
        if findings is not None:
            results[name], spent[name] = codec.encode(findings), seconds
    return sound, results, spent


@cache
def plugins():
    return discover(Settings()).recommenders


@cache
def music():
    for clip in (False, True):
        analyse(as_wav(compose(0, 10)), clip)  # the imports, and the compiler
    files = sorted(path for path in Path(sys.argv[1]).rglob("*") if path.suffix in ENDINGS)
    files = [path for path in files if not path.is_symlink() and path.stat().st_size > 100_000]
    chosen = rng.permutation(len(files))[: ENROLLED + UNKNOWN]
    return [analyse(files[number].read_bytes()) for number in chosen]


def rates(analysed):
    seconds = sum(sound.seconds for sound, _, _ in analysed)
    steps = {step: sum(s.get(step, 0) for _, _, s in analysed) for step in analysed[0][2]}
    steps["all"] = sum(steps.values())
    return {f"{step}_times_real_time": seconds / spent for step, spent in steps.items()}


def enrolment():
    _, results, _ = analyse(as_wav(mix(TRACK_SECONDS)))
    return rates(music()) | {f"{name}_findings_kb": len(b) / 1000 for name, b in results.items()}


def mix(seconds):
    samples = np.concatenate([sound.samples for sound, _, _ in music()])
    return np.resize(samples, seconds * Sound.rate)


def hour():
    sound, results, spent = analysed = analyse(as_wav(mix(3600)))
    engine = Engine(loaded=LoadedPlugins({"gmm": Gmm}))
    enrol(engine, 0, results["gmm"])
    return {
        "times_real_time": rates([analysed])["all_times_real_time"],
        "seconds": sum(spent.values()),
        "findings_kb": sum(map(len, results.values())) / 1000,
        "peak_memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "clip_matched": identify(engine, sound.samples[3500 * Sound.rate :], 1.0)[0] == "t0",
    }


def enrol(engine, number, packed):
    upload, results = (0, 0, number), {"gmm": packed}
    engine.apply([Analysis(format=FORMAT, track=f"t{number}", upload=upload, results=results)], 0)


def synthetic_track(real):
    frames, bins, end = [], [], 0
    while end < TRACK_SECONDS * FRAME_RATE:
        findings = real[rng.integers(len(real))]
        backwards = (findings["frames"][-1] - findings["frames"]) * rng.uniform(0.9, 1.1)
        frames.append(end + backwards.astype(np.int32)[::-1])
        bins.append((findings["bins"][::-1] * 2 ** rng.uniform(-0.5, 0.5)).astype(np.int16))
        end = frames[-1][-1] + 1
    frames, bins = np.concatenate(frames), np.concatenate(bins).clip(LOWEST_BIN, BINS - 1)
    order = np.lexsort((bins, frames))[: np.searchsorted(frames, TRACK_SECONDS * FRAME_RATE)]
    sketch = findings["sketch"] + rng.normal(0, 0.1, len(findings["sketch"])).astype(np.float32)
    return codec.encode(findings | {"frames": frames[order], "bins": bins[order], "sketch": sketch})


def identify(engine, samples, loudness):
    """Return the match of five seconds under white noise, its time from bytes to reply, and the
    part of that which holds up a worker's loop."""
    clip = samples[: 5 * Sound.rate]
    clip = loudness * clip / clip.std() + rng.standard_normal(len(clip))
    data = as_wav(clip / abs(clip).max())
    _, results, spent = analyse(data, clip=True)
    request = Request("r", clip={"data": data})
    searches, before = timed(engine.searches, request, 0, results)
    found, spent["search"] = timed(searches["gmm"])
    reply, after = timed(engine.answer, request, 0, results, {"gmm": found})
    assert reply.status == "ok", reply
    on_loop = 1000 * (before + after)
    return reply.match and reply.match.track, on_loop + 1000 * sum(spent.values()), on_loop


def list_microseconds(engine):
    """The time of a listener's list and of its signal for 300 tracks, as `blend` asks for them."""
    gmm, state, request = engine.host.runners["gmm"].recommender, engine.state, Request("r")
    pool, times = rng.integers(len(state.catalogue), size=300, dtype=np.int32), []
    query = Query(request, state, 0, 0, {}, Rules(request, state, 0, None, True), None)
    for _ in range(500):
        began = time.perf_counter()
        if scores := gmm.recommend(query):
            scores.signals(pool)
        times.append(time.perf_counter() - began)
    return 1e6 * np.median(times)


def catalogue():
    engine = Engine(loaded=LoadedPlugins({"gmm": Gmm}))
    engine.apply([Play("ana", f"t{n}", time=200.0 * n) for n in range(200)], 1e9)
    gmm, result = engine.host.runners["gmm"].recommender, {"0_list_us": list_microseconds(engine)}
    real = [results["gmm"] for _, results, _ in music()[:ENROLLED]]
    sources = list(map(codec.decode, real))
    for size in (1000, 10_000):
        for number in range(len(gmm.sketches), size):
            enrol(engine, number, real[number] if number < ENROLLED else synthetic_track(sources))
        known, unknown = [], []
        for number, (sound, _, _) in enumerate(music()):
            for share in (0.2, 0.4, 0.6):
                name, *ms = identify(engine, sound.samples[int(share * len(sound.samples)) :], 1.0)
                wanted = f"t{number}" if number < ENROLLED else None
                (known if wanted else unknown).append((name == wanted, *ms))
        for kind, rows in ("known", known), ("unknown", unknown):
            right, ms, on_loop = np.transpose(rows)
            result |= {f"{size}_{kind}_right": right.mean(), f"{size}_{kind}_ms": np.median(ms)}
            result[f"{size}_{kind}_most_ms"] = ms.max()
            result[f"{size}_{kind}_most_on_loop_ms"] = on_loop.max()
        held = sum(array.nbytes for segment in gmm.index.segments for array in segment)
        held += gmm.sketches.raw.nbytes + gmm.sketches.units.nbytes
        result[f"{size}_index_kb_a_track"] = held / size / 1000
        result[f"{size}_list_us"] = list_microseconds(engine)
    return result


if __name__ == "__main__":
    parts = {"enrolment": enrolment, "hour": hour, "catalogue": catalogue}
    for name in sys.argv[2:] or parts:
        figures = {key: round(float(value), 2) for key, value in parts[name]().items()}
        print(json.dumps({name: figures}), flush=True)
