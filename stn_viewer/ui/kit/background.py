"""Slow work off the window's thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from engine.errors import UserError, first_line

Result = TypeVar("Result")


class Background(QObject):
    """Jobs run in order, and each reports back on the window's thread."""

    _finished = Signal(object, object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(1, "loading")
        self._closed = False
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def run(self, job: Callable[[], Result], done: Callable[[Result], None], failed: Callable[[str], None]) -> None:
        self._pool.submit(job).add_done_callback(lambda future: self._finished.emit(future, done, failed))

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown(cancel_futures=True)

    def _deliver(self, future: Future[Any], done: Callable[[Any], None], failed: Callable[[str], None]) -> None:
        if self._closed:
            return
        if (error := future.exception()) is None:
            done(future.result())
        else:
            failed(str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {first_line(error)}")
