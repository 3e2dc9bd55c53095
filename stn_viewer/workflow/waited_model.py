"""The model process, for callers that have no window and can wait for each answer."""

import threading
from collections.abc import Sequence
from pathlib import Path

from engine import cli
from engine.data.sample import View
from engine.errors import UserError
from engine.inference.protocol import Answer, Task
from stn_viewer.model.client import ModelClient
from stn_viewer.tasks import QueueLoop

_SECONDS_TO_LOAD = 3600  # the first time, that includes a download


class WaitedModel:
    """It starts at the first question. Threads may share it."""

    def __init__(self, folder: Path | None, encoder: Path | None = None) -> None:
        self.folder, self._loop, self._turn = folder, QueueLoop(), threading.Lock()
        self._client, self._started = ModelClient(self._loop, encoder), False

    def close(self) -> None:
        self._client.close()

    def is_available(self) -> bool:
        with self._turn:
            if self.folder and not self._started:
                self._started = True
                self._client.use(self.folder)
                self._wait_for_start()
            return self._client.is_ready

    def ask(self, task: Task, views: Sequence[View]) -> Answer:
        with self._turn:
            for _ in range(2):
                if self._client.is_ready and (answer := self._client.prepared(task=task, views=tuple(views))()):
                    return answer
                self._client.start()
                self._wait_for_start()
        raise UserError("the model process keeps stopping")

    def _wait_for_start(self) -> None:
        self._loop.run_until(lambda: self._client.status.state in ("ready", "failed"), _SECONDS_TO_LOAD)
        if not self._client.is_ready:
            cli.say(f"Studies are prepared without the model: {self._client.status.text}")
