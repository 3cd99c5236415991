"""How often each of `gmm`'s methods names a five-second clip. It needs espeak-ng.

    python benchmarks/audio_quality.py MUSIC_FOLDER

Every file is decoded. Four tracks in five are enrolled, and the rest measure false matches. If the
subfolders are genres, `same_folder_at_5` tells how good the sound-alike lists are.
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import soxr

from streamrec import Sound
from streamrec.arrays import codec
from streamrec.audio.decoding import decode
from streamrec.messages.replies import RequestError
from streamrec.messages.requests import Request
from streamrec.testing.sandbox import Sandbox
from streamrec_plugins.gmm import Gmm

ENDINGS = {".ogg", ".opus", ".mp3", ".flac", ".wav", ".m4a"}
LENGTH, SHORTEST_SECONDS = 5 * Sound.rate, 25
WORDS = "Good morning. We start at the station, cross the old bridge, and then try the bakery. " * 3
rng = np.random.default_rng(0)


def clip_of(samples):
    """A random stretch that is no pause, at a standard volume."""
    least = 0.1 * samples.std()
    while (clip := samples[rng.integers(len(samples) - LENGTH) :][:LENGTH]).std() < least:
        pass
    return clip / clip.std()


def conditions():
    say = [["espeak-ng", "--stdout", "-v", voice, WORDS] for voice in ("en-us", "en-gb+f3")]
    speech = np.concatenate([decode(subprocess.check_output(line)).samples for line in say])
    white = np.fft.rfft(rng.standard_normal(8 * LENGTH))
    pink = np.fft.irfft(white / np.sqrt(np.arange(len(white)) + 400))
    return {
        "clean": lambda clip: clip,
        "speed within 4%": lambda clip: soxr.resample(clip, rng.uniform(0.96, 1.04), 1),
        "pink noise 0 dB": lambda clip: clip + clip_of(pink),
        "speech 0 dB": lambda clip: clip + clip_of(speech),
        "speech 10 dB louder": lambda clip: clip + 10**0.5 * clip_of(speech),
    }


def main(folder):
    box, changes, clips, enrolled, refused = Sandbox(Gmm), conditions(), [], [], {}
    files = sorted(path for path in folder.rglob("*") if path.suffix in ENDINGS)
    for number, path in enumerate(files):
        try:
            sound = decode(path.read_bytes())
        except RequestError as error:
            refused[path.name] = error.message
            continue
        if sound.seconds >= SHORTEST_SECONDS and sound.samples.std() > 1e-3:
            if track := number % 5 and str(path.relative_to(folder)):
                box.send(box.analyse(track, sound.samples))
                enrolled.append(track)
            for name, change in changes.items():
                clip = Sound(np.float32(change(clip_of(sound.samples))))
                clips.append((track, name, {"gmm": codec.encode(Gmm.analyse_clip(clip, None))}))
    alike = [Path(t).parent == Path(s).parent for s in enrolled for t in box.tracks(seeds=[s])[:5]]
    summary = {"files": len(files), "refused": refused, "enrolled": len(enrolled)}
    print(json.dumps(summary | {"same_folder_at_5": round(np.mean(alike), 3)}))
    for method in ("hashes", "gmm", "wavelet"):
        request = Request("r", recommender="gmm", options={"method": method}, clip={"data": b""})
        shares = defaultdict(list)
        for track, name, findings in clips:
            match = box.engine.answer(request, 0, findings).match
            right = bool(match) and match.track == track
            shares[name if track else "false matches"].append(right if track else bool(match))
        print(json.dumps({method: {name: round(np.mean(s), 3) for name, s in shares.items()}}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
