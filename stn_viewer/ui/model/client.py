"""The app's end of the model process: starts it, restarts it, and sends it only the newest question of each kind."""

import sys
from collections.abc import Hashable
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, QProcess, QTimer, Signal

from engine.data.sample import View
from engine.inference.protocol import Message, Request, Status, Task

_MOST_RESTARTS = 3
_ANSWER_WITHIN_MS = 60_000


class _Question(NamedTuple):
    tag: object
    request: Request
    lane: Hashable


class ModelClient(QObject):
    status_changed = Signal()
    answered = Signal(object, object)  # the tag that was asked with, and the Answer
    restarted = Signal()

    def __init__(self, encoder: Path | None = None) -> None:
        super().__init__()
        self.status = Status(state="loading", text="Starting the model…")
        self.process = QProcess(self)
        self.process.setProgram(sys.executable)
        self.encoder = encoder
        self.process.setStandardErrorFile(QProcess.nullDevice())
        self.process.readyReadStandardOutput.connect(self._read)
        self.process.finished.connect(self._ended)
        self.process.errorOccurred.connect(self._could_not_start)
        self._watchdog = QTimer(self, singleShot=True, interval=_ANSWER_WITHIN_MS)
        self._watchdog.timeout.connect(self.process.kill)
        self._waiting: dict[Hashable, _Question] = {}
        self._sent: _Question | None = None
        self._number = self._restarts = 0

    def start(self) -> None:
        """Also how the user tries again after a failure."""
        self._restarts = 0
        self.stop()
        self._launch("Starting the model…")

    def use(self, model: Path) -> None:
        self.stop()
        # -P: a folder named `engine` where the app was started is not ours to run.
        arguments = ["-P", "-m", "engine.inference.server", f"--model={model}"]
        self.process.setArguments([*arguments, *([f"--encoder={self.encoder}"] if self.encoder else [])])
        self.start()

    def stop(self) -> None:
        self._watchdog.stop()
        if self._sent:
            self._waiting.setdefault(self._sent.lane, self._sent)
            self._sent = None
        if self.process.state() != QProcess.ProcessState.NotRunning:
            self.process.blockSignals(True)
            self.process.kill()
            self.process.waitForFinished()
            self.process.blockSignals(False)

    def ask(
        self, tag: object, views: tuple[View, ...], task: Task = Task.SUGGEST, asker: Hashable = None, **details: Any
    ) -> None:
        """Replaces that asker's last question of this kind, if it has not been sent yet."""
        self._number += 1
        request = Request(number=self._number, views=views, task=task, **details)
        self._waiting[task, asker] = _Question(tag, request, (task, asker))
        self._send()

    def _launch(self, text: str) -> None:
        self._set_status(Status(state="loading", text=text))
        self.process.start()

    def _send(self) -> None:
        if self._waiting and not self._sent and self.status.state == "ready":
            urgent = min(self._waiting.values(), key=lambda each: list(Task).index(each.request.task))
            self._sent = self._waiting.pop(urgent.lane)
            self.process.write(urgent.request.model_dump_json().encode() + b"\n")
            self._watchdog.start()

    def _read(self) -> None:
        while self.process.canReadLine():
            body = Message.model_validate_json(bytes(self.process.readLine().data())).body
            if isinstance(body, Status):
                self._set_status(body)
            elif self._sent and body.number == self._sent.request.number:
                tag, self._sent, self._restarts = self._sent.tag, None, 0
                self._watchdog.stop()
                self._send()
                self.answered.emit(tag, body)
            self._send()

    def _ended(self) -> None:
        self.stop()
        if self.status.state == "failed":
            return
        self._restarts += 1
        if self._restarts > _MOST_RESTARTS:
            self._set_status(Status(state="failed", text="the model process keeps stopping"))
        else:
            self._launch("Restarting the model…")
            self.restarted.emit()

    def _could_not_start(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self._set_status(
                Status(state="failed", text=f"the model process cannot start: {self.process.errorString()}")
            )

    def _set_status(self, status: Status) -> None:
        self.status = status
        self.status_changed.emit()
