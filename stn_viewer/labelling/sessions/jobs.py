"""Long jobs, each a run of `stn-admin` in a child process, so that the window never waits for one."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import psutil
from psygnal import Signal

from engine.processes import Child, Progress
from stn_viewer.session import Session
from stn_viewer.workstation import Workstation


class Jobs:
    """One at a time."""

    changed = Signal()
    ended = Signal()  # however it ended, unless its result has started another

    def __init__(self, station: Workstation, session: Session) -> None:
        self.progress = Progress("")
        self.child: Child | None = None
        self._station, self._session = station, session
        self._done: Callable[[Any], object] | None = None

    @property
    def is_running(self) -> bool:
        return self.child is not None

    @property
    def encoder_option(self) -> list[str]:
        encoder = self._station.model.encoder
        return [f"--encoder-weights={encoder}"] if encoder else []

    def run(self, text: str, arguments: list[str], done: Callable[[Any], object]) -> bool:
        """Whether it started. `done` gets the job's line of JSON."""
        if self.is_running:
            self._session.problem.emit("Another job is running. Wait for it, or cancel it.")
            return False
        post, output = self._station.loop.post, list[bytes]()
        self.child = Child(
            "stn_viewer.admin",
            [f"--home={self._station.home}", *arguments],
            on_line=output.append,
            on_progress=lambda progress: post(partial(self._advance, progress)),
            on_end=lambda child: post(partial(self._end, child, output)),
        )
        with suppress(psutil.Error):  # it may have ended already
            psutil.Process(self.child.process.pid).nice(
                10 if os.name == "posix" else psutil.BELOW_NORMAL_PRIORITY_CLASS
            )
        self._done = done
        self._advance(Progress(text))
        return True

    def cancel(self) -> None:
        """The job tidies up after itself, and ends whatever it started."""
        if self.child and self._done:
            self._advance(Progress("Cancelling…"))
            self._done = None
            self.child.cancel()

    def close(self) -> None:
        self.cancel()
        if child := self.child:
            self.child = None
            child.wait()

    def _advance(self, progress: Progress) -> None:
        if self._done:
            self.progress = progress
            self._session.busy.emit(progress.text)
            self.changed.emit()

    def _end(self, child: Child, output: list[bytes]) -> None:
        if child is not self.child:
            return
        done, last_words = self._done, child.last_message or self.progress.text
        self.child, self._done, self.progress = None, None, Progress("")
        self._session.busy.emit("" if done else "Cancelled")
        self.changed.emit()
        if done and output:
            done(json.loads(output[-1]))
            if child.errors:
                self._session.files_failed.emit(child.errors)
        elif done:
            self._session.problem.emit(f"The job failed: {'; '.join(child.errors[:3]) or last_words}")
        if not self.is_running:
            self.ended.emit()
