"""Audio files for tests, made by the ffmpeg program from synthetic music."""

import base64
import subprocess

from streamrec.demo.synthesis import as_wav
from streamrec.plugin.sound import RATE
from support.live import need

PICTURE = ["-f", "lavfi", "-i", "color=size=32x32:rate=2", "-shortest"]


def ffmpeg(*arguments, feed=b""):
    command = [need("ffmpeg"), "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=feed, capture_output=True, check=True).stdout


def write(path, samples, *arguments):
    """Encode the samples as the path's ending says, and return the path."""
    ffmpeg("-f", "f32le", "-ar", RATE, "-i", "-", *arguments, path, feed=samples.tobytes())
    return path


def source(sound):
    """Return the `audio` or `clip` field for samples or for a file's bytes."""
    return {"data": base64.b64encode(sound if isinstance(sound, bytes) else as_wav(sound)).decode()}


def part(samples, start, seconds=5):
    return samples[int(start * RATE) : int((start + seconds) * RATE)]
