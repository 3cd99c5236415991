"""Where a plugin's calls run: right here, or on a thread of its own."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


class Executor:
    """Runs each call at once, on the caller's thread."""

    backlog = 0  # the total weight of the queued work
    overdue = False

    def submit(self, work: Callable[[], object], weight: int = 1) -> None:
        """Have `work` done, in order. It must not raise."""
        work()

    def call[T](self, work: Callable[[], T], seconds: float) -> T:
        """Return the result of `work`, or raise TimeoutError once `seconds` have passed."""
        return work()

    def close(self) -> None:
        """Drop the waiting work."""


class ThreadExecutor(Executor):
    """A daemon thread, since a plugin that never returns must not keep the process alive."""

    def __init__(self, name: str) -> None:
        self._queue: queue.SimpleQueue[tuple[Callable[[], object], int]] = queue.SimpleQueue()
        self._submitted = self._done = 0  # each has one writer
        self._last_call: Future[Any] | None = None
        self._closed = False
        threading.Thread(target=self._run, name=f"plugin {name}", daemon=True).start()

    @property
    def backlog(self) -> int:  # type: ignore[override]
        return self._submitted - self._done

    @property
    def overdue(self) -> bool:  # type: ignore[override]
        return self._last_call is not None and not self._last_call.done()

    def submit(self, work: Callable[[], object], weight: int = 1) -> None:
        self._submitted += weight
        self._queue.put((work, weight))

    def call[T](self, work: Callable[[], T], seconds: float) -> T:
        if self.overdue:
            raise TimeoutError
        self._last_call = future = Future[T]()
        self.submit(lambda: _run_into(future, work), weight=0)
        return future.result(seconds)

    def close(self) -> None:
        self._closed = True
        self.submit(lambda: None, weight=0)

    def _run(self) -> None:
        while not self._closed:
            work, weight = self._queue.get()
            work()
            self._done += weight


def in_background[T](work: Callable[[], T]) -> Future[T]:
    """Start `work` on a daemon thread."""
    future = Future[T]()
    threading.Thread(target=_run_into, args=(future, work), name="refit", daemon=True).start()
    return future


def _run_into[T](future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
