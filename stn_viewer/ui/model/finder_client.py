"""What the model sees in a pane: proposed boxes, the outline in a box, and heat maps. None of it is ever saved."""

from collections import OrderedDict
from dataclasses import dataclass

from PySide6.QtCore import QObject, QTimer, Signal

from engine.data.sample import View
from engine.imaging.geometry import Plane, Point
from engine.inference.protocol import Answer, Task
from stn_viewer.ui.model.client import ModelClient

_REMEMBERED = 200
_PAUSE_MS = 120  # so that a held key or a scrubbed loop leaves the model free for suggestions


@dataclass(frozen=True)
class Inquiry:
    """All that an answer depends on, so that none can land on another image or box."""

    task: Task
    views: tuple[View, ...]
    point: Point = (0, 0)


class FinderClient(QObject):
    changed = Signal()

    def __init__(self, model: ModelClient, parent: QObject) -> None:
        super().__init__(parent)
        self._model = model
        self._answers = OrderedDict[Inquiry, Answer]()
        self._asked: dict[tuple[Task, Plane | None], Inquiry] = {}
        self._unsent: set[tuple[Task, Plane | None]] = set()
        self._pause = QTimer(self, singleShot=True)
        self._pause.timeout.connect(self._send)
        model.answered.connect(self._take)
        model.status_changed.connect(self._forget)

    def answer(self, inquiry: Inquiry, pane: Plane | None = None) -> Answer | None:
        """None until `changed`. A pane's newer inquiry replaces its older one of the same kind."""
        if inquiry not in self._answers and self._asked.get(lane := (inquiry.task, pane)) != inquiry:
            self._asked[lane] = inquiry
            self._unsent.add(lane)
            self._pause.start(0 if inquiry.task is Task.PICK else _PAUSE_MS)
        return self._answers.get(inquiry)

    def _send(self) -> None:
        for task, pane in self._unsent & self._asked.keys():
            inquiry = self._asked[task, pane]
            self._model.ask(inquiry, inquiry.views, task, pane, point=inquiry.point)
        self._unsent.clear()

    def _take(self, tag: object, answer: Answer) -> None:
        if isinstance(tag, Inquiry):
            self._answers[tag] = answer
            self._asked = {lane: each for lane, each in self._asked.items() if each != tag}
            if len(self._answers) > _REMEMBERED:
                self._answers.popitem(last=False)
            self.changed.emit()

    def _forget(self) -> None:
        """The model may be another one now."""
        if self._answers and self._model.status.state != "ready":
            self._answers.clear()
            self.changed.emit()
