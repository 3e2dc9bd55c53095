"""The connection to the model process, which is started again if it stops."""

import queue
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from psygnal import Signal

from engine.data.sample import View
from engine.inference import protocol
from engine.inference.protocol import Answer, Message, Request, Status
from engine.processes import Child
from stn_viewer.tasks import Loop, Task, Worker

_MOST_RESTARTS = 3
_ANSWER_WITHIN_SECONDS = 60


class _Server:
    """One run of the model process."""

    def __init__(
        self, arguments: list[str], on_status: Callable[["_Server", Status], None], on_end: Callable[["_Server"], None]
    ) -> None:
        self._answers = queue.SimpleQueue[Answer | None]()
        self._on_status, self._on_end = on_status, on_end
        self.stopped = False  # on purpose
        self.child = Child("engine.inference.server", arguments, on_line=self._read, on_end=self._ended)

    def exchange(self, request: Request) -> Answer | None:
        """None if the process was not there to ask."""
        if self.child.process.poll() is not None:
            return None
        try:
            self.child.send(request.model_dump_json().encode())
            answer = self._answers.get(timeout=_ANSWER_WITHIN_SECONDS)
        except OSError:
            return None
        except queue.Empty:
            self.child.kill()
            answer = None
        if answer or self.stopped:
            return answer
        # Asking again would only stop it again.
        return Answer(number=request.number, refused="the model stopped while it was looking at this")

    def _read(self, line: bytes) -> None:
        try:
            body = Message.model_validate_json(line).body
        except ValueError:  # cut off by a kill
            return
        if isinstance(body, Answer):
            self._answers.put(body)
        elif not self.stopped:
            self._on_status(self, body)

    def _ended(self, _child: Child) -> None:
        self._answers.put(None)
        if not self.stopped:  # the app may have closed, and its loop with it
            self._on_end(self)


class ModelClient:
    status_changed = Signal()
    restarted = Signal()

    def __init__(self, loop: Loop, encoder: Path | None = None) -> None:
        self.status = Status(state="loading", text="Starting the model…")
        self.encoder = encoder
        self._loop, self._worker = loop, Worker(loop)
        self._arguments: list[str] = []
        self._server: _Server | None = None
        self._numbers, self._restarts = count(1), 0

    @property
    def is_ready(self) -> bool:
        return self.status.state == "ready"

    @property
    def process_id(self) -> int | None:
        return self._server.child.process.pid if self._server else None

    def use(self, model: Path) -> None:
        self._arguments = [f"--model={model}", *([f"--encoder={self.encoder}"] if self.encoder else [])]
        self.start()

    def start(self) -> None:
        """Also how the user tries again after a failure."""
        self._restarts = 0
        self._launch("Starting the model…")

    def close(self) -> None:
        self._stop()
        self._worker.close()

    def channel(self, kind: protocol.Task, *, delay: float = 0) -> "Channel":
        return Channel(
            self, kind, Task(self._worker, priority=list(protocol.Task).index(kind), delay=delay, finish_started=True)
        )

    def prepared(self, **fields: Any) -> Callable[[], Answer | None]:
        """A request as work for the worker's thread."""
        assert self._server
        return partial(self._server.exchange, Request(number=next(self._numbers), **fields))

    def note_answered(self) -> None:
        self._restarts = 0

    def _stop(self) -> None:
        if server := self._server:
            self._server, server.stopped = None, True
            server.child.kill()

    def _launch(self, text: str) -> None:
        self._stop()
        self._set_status(Status(state="loading", text=text))
        try:
            self._server = _Server(
                self._arguments,
                lambda server, status: self._loop.post(partial(self._heard, server, status)),
                lambda server: self._loop.post(partial(self._ended, server)),
            )
        except OSError as error:
            self._set_status(Status(state="failed", text=f"the model process cannot start: {error.strerror}"))

    def _heard(self, server: _Server, status: Status) -> None:
        if server is self._server:
            self._set_status(status)

    def _ended(self, server: _Server) -> None:
        if server is not self._server or self.status.state == "failed":
            return
        self._restarts += 1
        if self._restarts > _MOST_RESTARTS:
            self._set_status(Status(state="failed", text="the model process keeps stopping"))
        else:
            self._launch("Restarting the model…")
            self.restarted.emit()

    def _set_status(self, status: Status) -> None:
        self.status = status
        self.status_changed.emit()


class Channel:
    """One asker's requests of one kind. Only the newest waits, and it is kept until the model is ready."""

    def __init__(self, model: ModelClient, kind: protocol.Task, task: Task) -> None:
        self._model, self._kind, self._task = model, kind, task
        self._unanswered: tuple[dict[str, Any], Callable[[Answer], object]] | None = None
        model.status_changed.connect(self._send)

    def ask(self, views: tuple[View, ...], done: Callable[[Answer], object], **details: Any) -> None:
        self._unanswered = {"views": views, "task": self._kind, **details}, done
        self._send()

    def cancel(self) -> None:
        self._unanswered = None
        self._task.cancel()

    def _send(self) -> None:
        if not ((asked := self._unanswered) and self._model.is_ready):
            return

        def take(answer: Answer | None) -> None:
            if answer:
                if self._unanswered is asked:
                    self._unanswered = None
                if not answer.refused:
                    self._model.note_answered()
                asked[1](answer)

        self._task.start(self._model.prepared(**asked[0]), take, lambda cause: take(Answer(number=0, refused=cause)))
