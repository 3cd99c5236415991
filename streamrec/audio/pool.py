"""Processes that decode and analyse, so that a crash or a hang costs one upload."""

import multiprocessing
import queue
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from importlib import import_module
from typing import Any

from streamrec.messages.analyses import FORMAT, Analysis
from streamrec.messages.events import Audio
from streamrec.messages.replies import RequestError
from streamrec.messages.values import AudioSource, epoch_seconds
from streamrec.settings import Settings

UPLOAD_TIMEOUT, CLIP_TIMEOUT = 1200, 120  # seconds, after which a process counts as hung


class AnalysisPool:
    """Each process takes one job at a time, and starts when it is first needed."""

    def __init__(self, settings: Settings, size: int, niceness: int = 0) -> None:
        self.settings, self.size, self._niceness = settings, size, niceness
        self._threads = ThreadPoolExecutor(size, "audio")
        self._idle: queue.LifoQueue[ProcessPoolExecutor] = queue.LifoQueue()
        self._running: set[ProcessPoolExecutor] = set()

    def analyse_upload(self, event: Audio, upload: tuple[int, int, int]) -> Future[Analysis]:
        """Submit an upload, given its record's time in ms, partition and offset."""

        def work() -> Analysis:
            time = None if event.time is None else epoch_seconds(event.time)
            analysis = Analysis(
                format=FORMAT, track=event.track, upload=upload, time=time, id=event.id
            )
            try:
                analysis.results = self._analyse(event.audio, clip=False)
            except RequestError as error:
                analysis.error = f"`audio`: {error.message}"
            return analysis

        return self._threads.submit(work)

    def analyse_clip(self, source: AudioSource) -> Future[dict[str, bytes]]:
        """Submit a clip. The future raises RequestError for a bad one."""

        def work() -> dict[str, bytes]:
            try:
                return self._analyse(source, clip=True)
            except RequestError as error:
                raise RequestError(error.code, f"`clip`: {error.message}") from None

        return self._threads.submit(work)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in list(self._running):
            self._kill(process)

    def _analyse(self, source: AudioSource, clip: bool) -> dict[str, bytes]:
        if len(source.data or b"") > self.settings.max_record_bytes:
            cause = f"`data` is larger than {self.settings.max_audio_mb} MB"
            raise RequestError("too_large", cause)
        process = self._acquire()
        try:
            job = process.submit(_in_process, "analyse", source, self.settings.audio_root, clip)
            results: dict[str, bytes] = job.result(CLIP_TIMEOUT if clip else UPLOAD_TIMEOUT)
            return results
        except BrokenProcessPool, TimeoutError, MemoryError:
            self._kill(process)
            raise RequestError("bad_audio", "the decoder crashed or hung on this file") from None
        except RequestError:
            raise
        except Exception as error:  # otherwise this file would crash each worker in turn
            cause = f"the file could not be read ({type(error).__name__})"
            raise RequestError("bad_audio", cause) from None
        finally:
            if process in self._running:
                self._idle.put(process)

    def _acquire(self) -> ProcessPoolExecutor:
        try:
            process = self._idle.get_nowait()
            process.submit(int).result()  # one that died while idle must not cost an upload
            return process
        except BrokenProcessPool:
            self._kill(process)
        except queue.Empty:
            pass
        context = multiprocessing.get_context("spawn")
        setup = "initialise", self.settings, self._niceness
        self._running.add(process := ProcessPoolExecutor(1, context, _in_process, setup))
        return process

    def _kill(self, process: ProcessPoolExecutor) -> None:
        self._running.discard(process)
        process.kill_workers()  # Python joins the executor's thread before the exit handlers run


def _in_process(function: str, *arguments: Any) -> Any:
    """Call a function of `analysis`, which only pool processes import: the decoders are large."""
    return getattr(import_module("streamrec.audio.analysis"), function)(*arguments)
