"""Slow work on another thread, with its result handed back to the thread that owns the session."""

import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from engine.errors import UserError, first_line

Result = TypeVar("Result")


class Loop(Protocol):
    """The thread that owns the sessions: Qt's, or a test's or a service's."""

    def post(self, call: Callable[[], object]) -> None:
        """From any thread: run this soon on the loop's."""


class QueueLoop:
    """A loop without Qt."""

    def __init__(self) -> None:
        self._calls = queue.SimpleQueue[Callable[[], object]]()

    def post(self, call: Callable[[], object]) -> None:
        self._calls.put(call)

    def run_until(self, condition: Callable[[], object], seconds: float = 120) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            try:
                self._calls.get(timeout=max(deadline - time.monotonic(), 0))()
            except queue.Empty:
                raise TimeoutError from None


@dataclass(eq=False)
class Job:
    work: Callable[[], Any]
    done: Callable[[Any], object]
    failed: Callable[[str], object]
    priority: int = 0  # the lowest goes first
    not_before: float = 0
    cancelled: bool = False


class Worker:
    """A thread that runs jobs one at a time, in order of priority and then of arrival."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._waiting: list[Job] = []
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._closed = False

    def run(
        self, work: Callable[[], Result], done: Callable[[Result], object], failed: Callable[[str], object]
    ) -> None:
        self.submit(Job(work, done, failed))

    def submit(self, job: Job) -> None:
        with self._changed:
            self._waiting.append(job)
            self._changed.notify()
            if not (self._thread or self._closed):
                self._thread = threading.Thread(target=self._work, name="worker", daemon=True)
                self._thread.start()

    def withdraw(self, job: Job) -> bool:
        """Whether it had not started yet."""
        with self._changed:
            if waiting := job in self._waiting:
                self._waiting.remove(job)
            return waiting

    def close(self) -> None:
        """Waits for the job that is running. Nothing is handed back afterwards."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        if self._thread:
            self._thread.join()

    def _next(self) -> Job | None:
        with self._changed:
            while not self._closed:
                now = time.monotonic()
                if due := [job for job in self._waiting if job.not_before <= now]:
                    self._waiting.remove(first := min(due, key=lambda job: job.priority))
                    return first
                self._changed.wait(min((job.not_before - now for job in self._waiting), default=None))
        return None

    def _work(self) -> None:
        while job := self._next():
            try:
                outcome = partial(job.done, job.work())
            except UserError as error:
                outcome = partial(job.failed, str(error))
            except Exception as error:  # shown, so that nobody waits for ever
                outcome = partial(job.failed, f"{type(error).__name__}: {first_line(error)}")
            self._loop.post(partial(self._hand_back, job, outcome))

    def _hand_back(self, job: Job, outcome: Callable[[], object]) -> None:
        if not (self._closed or job.cancelled):
            outcome()


class Task:
    """Work of which only the newest request counts: starting it again cancels the request before.

    With `finish_started`, a request that is already running still gives its result. A drag or a scrubbed loop needs
    that, or it would show nothing until the mouse stopped.
    """

    def __init__(self, worker: Worker, *, priority: int = 0, delay: float = 0, finish_started: bool = False) -> None:
        self._worker, self._priority, self._delay, self._finish_started = worker, priority, delay, finish_started
        self._job: Job | None = None

    @property
    def is_running(self) -> bool:
        """Until the newest request's result has been handed back."""
        return self._job is not None

    def start(
        self, work: Callable[[], Result], done: Callable[[Result], object], failed: Callable[[str], object]
    ) -> None:
        def end(callback: Callable[[Any], object], value: Any) -> None:
            if self._job is job:
                self._job = None
            callback(value)

        self.cancel()
        job = Job(work, partial(end, done), partial(end, failed), self._priority, time.monotonic() + self._delay)
        self._job = job
        self._worker.submit(job)

    def cancel(self) -> None:
        if job := self._job:
            job.cancelled = self._worker.withdraw(job) or not self._finish_started
            self._job = None
