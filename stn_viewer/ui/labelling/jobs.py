"""Long jobs, each a run of `stn-admin` in a process of its own, so that the window never waits for one."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QProcess, Signal

from stn_viewer.ui.kit.notices import Notices
from stn_viewer.ui.kit.widgets import sentence

_PROGRESS = re.compile(r".+: (\d+)%, .+ left")
_MOST_WAIT_MS = 5000


class Jobs(QObject):
    """One at a time."""

    changed = Signal()

    def __init__(self, home: Path, notices: Notices) -> None:
        super().__init__(notices)
        self._home, self._notices = home, notices
        self.text = ""
        self.percent: int | None = None
        self._errors: list[str] = []
        self._done: Callable[[Any], None] | None = None
        self.process = QProcess(self)
        self.process.setReadChannel(QProcess.ProcessChannel.StandardError)
        self.process.readyReadStandardError.connect(self._read)
        self.process.finished.connect(self._end)
        self.process.errorOccurred.connect(
            lambda error: self._end(1) if error == QProcess.ProcessError.FailedToStart else None
        )

    @property
    def is_running(self) -> bool:
        return bool(self.text)

    def run(self, text: str, arguments: list[str], done: Callable[[Any], None]) -> None:
        """`done` gets the job's line of JSON."""
        if self.is_running:
            self._notices.problem.emit("Another job is running. Wait for it, or cancel it.")
            return
        self.text, self.percent, self._errors, self._done = text, None, [], done
        self.changed.emit()
        command = ["-P", "-X", "utf8", "-m", "stn_viewer.admin", f"--home={self._home}", "--for-app", *arguments]
        self.process.start(sys.executable, command)

    def cancel(self) -> None:
        """The job tidies up after itself, and ends whatever it started."""
        if self.is_running:
            self.text, self.percent, self._done = "Cancelling…", None, None
            self.process.closeWriteChannel()
            self.changed.emit()

    def close(self) -> None:
        self.cancel()
        if self.is_running and not self.process.waitForFinished(_MOST_WAIT_MS):
            self.process.kill()
            self.process.waitForFinished()

    def _read(self) -> None:
        while self.process.canReadLine():
            line = bytes(self.process.readLine().data()).decode(errors="replace").strip()
            if line.startswith("error: "):
                self._errors.append(line.removeprefix("error: "))
            elif self._done and line and not self._errors:
                progress = _PROGRESS.fullmatch(line)
                self.text, self.percent = line, int(progress[1]) if progress else None
                self.changed.emit()

    def _end(self, status: int) -> None:
        self._read()
        output = bytes(self.process.readAllStandardOutput().data()).splitlines()
        done, errors, last_words = self._done, self._errors, self.text
        self.text, self._done = "", None
        self.changed.emit()
        if not done:
            self._notices.busy.emit("Cancelled")
        elif output:
            done(json.loads(output[-1]))
            if errors:
                self._notices.files_failed.emit(errors)
        elif status:
            self._notices.problem.emit(" ".join(map(sentence, errors[:3])) or f"The job stopped at: {last_words}")
