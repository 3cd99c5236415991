"""The demo: start Kafka and a worker, stream a simulated service, and follow one new listener."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import aiohttp
import numpy as np

from streamrec.arrays import Array
from streamrec.broker.local import LocalBroker
from streamrec.client.async_client import AsyncClient
from streamrec.demo.simulation import SimulatedService
from streamrec.demo.synthesis import as_wav, compose
from streamrec.errors import StreamrecError
from streamrec.messages.events import Audio, Play, Track
from streamrec.messages.replies import Match, Reply
from streamrec.messages.values import AudioSource
from streamrec.plugin.sound import RATE
from streamrec.settings import Settings, variable_of
from streamrec.system import LOOPBACK, end_with_parent, free_port

LISTENERS, PLAYS = 300, 12_000
NEWCOMER = "ana"
RECORDINGS_PER_GENRE, RECORDING_SECONDS = 4, 15
CLIP_START, CLIP_END = 7, 12  # seconds


def run_demo(keep: bool, print_reply: Callable[[Reply], None]) -> None:
    say("streamrec demo. The listeners and music are simulated; Kafka and the worker are real.")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="streamrec-demo-"))
        port = free_port()
        settings = Settings(broker=f"{LOOPBACK}:{port}", http_port=free_port())
        say("Starting Apache Kafka and a worker. The first run also fetches and compiles them.")
        worker = _start_worker(settings, folder)  # it compiles while Kafka starts
        try:
            kafka = stack.enter_context(LocalBroker(port, Path(folder)))
        finally:
            stack.callback(_stop, worker)
        tour = Tour(settings, worker, print_reply)
        asyncio.run(tour.run())
        if keep:
            say(f"Still up, until Ctrl-C. The worker is at {tour.url}. Try:")
            print(f"  streamrec recommend {NEWCOMER} --broker {settings.broker}", flush=True)
            while worker.poll() is None:
                time.sleep(0.5)
                kafka.check()
    say("Done. Next, `streamrec up` runs the same for your own events.")


class Tour:
    def __init__(
        self,
        settings: Settings,
        worker: subprocess.Popen[bytes],
        print_reply: Callable[[Reply], None],
    ) -> None:
        self.settings, self.worker, self.print_reply = settings, worker, print_reply
        self.url = f"http://{LOOPBACK}:{settings.http_port}"
        self.service = SimulatedService(LISTENERS)
        self.client = AsyncClient(settings)
        self._clock = time.time() - 3600
        self.recordings = [
            (album[0], genre)
            for genre, albums in self.service.albums.items()
            for album in albums[:RECORDINGS_PER_GENRE]
        ]

    async def run(self) -> None:
        await self._wait_for("play", 0)
        async with self.client:
            await self._stream()
            await self._show(f"{NEWCOMER} is new, so she gets what is popular:")
            first, second = self.service.albums["jazz"][0], self.service.albums["techno"][0]
            played = await self._play(first[:2])
            await self._show(f"She plays two jazz tracks by {first[0].artist}:", played)
            played = await self._play(first[2:4], skip=True) + await self._play(second[:3])
            await self._show(f"She skips the next two, and puts on {second[0].artist}:", played)
            await self._identify(await self._upload())

    async def _stream(self) -> None:
        tracks = self.service.tracks
        await self.client.publish(tracks)
        await self.client.publish(self.service.plays(PLAYS, until=self._clock))
        say(f"Published {len(tracks):,} tracks, and {PLAYS:,} plays by {LISTENERS} listeners.")
        await self._wait_for("play", PLAYS)
        say("The worker's Faust agents have learned from them all.")

    async def _upload(self) -> dict[str, Array]:
        sounds = {
            track.track: compose(seed, RECORDING_SECONDS, genre)
            for seed, (track, genre) in enumerate(self.recordings)
        }
        await self.client.publish(
            Audio(track, AudioSource(data=as_wav(sound))) for track, sound in sounds.items()
        )
        say(f"Uploaded synthesised audio for {len(sounds)} tracks. The worker is analysing it.")
        await self._wait_for("audio", len(sounds))
        return sounds

    async def _identify(self, sounds: dict[str, Array]) -> None:
        track = self.service.albums["soul"][1][0]
        music = sounds[track.track][CLIP_START * RATE : CLIP_END * RATE]
        noise = np.random.default_rng(0).normal(0, music.std(), len(music))
        reply = await self.client.recommend(clip={"data": as_wav((music + noise) / 2)}, count=3)
        say(f"Someone sends five seconds of {track.title}, under noise as loud as the music:")
        if not isinstance(reply.match, Match):
            cause = reply.error.message if reply.error else "does any plugin identify clips?"
            raise StreamrecError(f"the demo's clip was not identified: {cause}")
        found = next(t for t in self.service.tracks if t.track == reply.match.track)
        print(f"  {reply.match.summary(found.title, found.artist)}")
        self.print_reply(reply)

    async def _play(self, tracks: list[Track], skip: bool = False) -> list[str]:
        plays = []
        for track in tracks:
            self._clock += 200
            played_ms = 4000 if skip else track.duration_ms
            plays.append(Play(NEWCOMER, track.track, played_ms, time=self._clock, id=track.track))
        await self.client.publish(plays)
        return [track.track for track in tracks]

    async def _show(self, caption: str, after: list[str] | None = None) -> None:
        started = time.perf_counter()
        reply = await self.client.recommend(
            user=NEWCOMER, count=5, after=after or (), wait_ms=5000, time=self._clock + 200
        )
        elapsed = 1000 * (time.perf_counter() - started)
        say(caption)
        self.print_reply(reply)
        if after:
            print(f"  Through Kafka and back in {elapsed:.0f} ms, with those plays counted.")

    async def _wait_for(self, kind: str, count: int) -> None:
        """Wait until the worker is ready and has applied this many events of a kind."""
        async with aiohttp.ClientSession(self.url, raise_for_status=True) as http:
            while self.worker.poll() is None:
                with suppress(aiohttp.ClientError):
                    async with http.get("/ready"), http.get("/stats") as stats:
                        if (await stats.json())["events"][kind] >= count:
                            return
                await asyncio.sleep(0.1)
        raise StreamrecError("the demo's worker stopped; its log is above.")


def say(text: str) -> None:
    print(f"\n{text}", flush=True)


def _start_worker(settings: Settings, folder: str) -> subprocess.Popen[bytes]:
    options = ["--broker", settings.broker, "--http-port", str(settings.http_port)]
    options += ["--data-dir", folder, "--prefix", settings.prefix]
    # Settings for a real site must not apply, least of all its store of snapshots.
    settings_of_site = {variable_of(name) for name in Settings.__struct_fields__}
    return subprocess.Popen(
        [sys.executable, "-m", "streamrec", "worker", *options],
        cwd=folder,
        env={name: text for name, text in os.environ.items() if name not in settings_of_site},
        start_new_session=True,
        preexec_fn=end_with_parent,
    )


def _stop(worker: subprocess.Popen[bytes]) -> None:
    worker.terminate()
    try:
        worker.wait(15)
    except subprocess.TimeoutExpired:
        worker.kill()
