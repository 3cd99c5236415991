"""Background work whose failure must not pass unnoticed."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


class Tasks:
    def __init__(self, crash: Callable[[BaseException], None]) -> None:
        self._crash = crash
        self._running: set[asyncio.Task[None]] = set()  # the loop holds them only weakly

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._running.add(task := asyncio.create_task(work))
        task.add_done_callback(self._on_done)

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._crash(error)
