"""What the model sees in an image: proposed boxes, the outline in a box, and heat maps. None of it is saved."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

from psygnal import Signal

from engine.data.sample import View
from engine.imaging.geometry import Point
from engine.inference.protocol import Answer, Task
from stn_viewer.model.client import Channel, ModelClient

_REMEMBERED = 200
_PAUSE_SECONDS = 0.12  # so that a held key or a scrubbed loop leaves the model free for suggestions


@dataclass(frozen=True)
class Inquiry:
    """All that an answer depends on, so that none can land on another image or box."""

    task: Task
    views: tuple[View, ...]
    point: Point = (0, 0)


class FinderClient:
    changed = Signal()

    def __init__(self, model: ModelClient) -> None:
        self.muted = False  # in blind mode it asks nothing and shows nothing
        self._model = model
        self._answers = OrderedDict[Inquiry, Answer]()
        self._channels: dict[tuple[Task, Hashable], Channel] = {}
        self._asked: dict[tuple[Task, Hashable], Inquiry] = {}
        model.status_changed.connect(self._forget)

    def answer(self, inquiry: Inquiry, asker: Hashable = None) -> Answer | None:
        """None until `changed`. An asker's newer inquiry replaces its older one of the same kind."""
        if self.muted:
            return None
        if inquiry not in self._answers and self._asked.get(key := (inquiry.task, asker)) != inquiry:
            if key not in self._channels:
                delay = 0 if inquiry.task is Task.PICK else _PAUSE_SECONDS
                self._channels[key] = self._model.channel(inquiry.task, delay=delay)
            self._asked[key] = inquiry
            self._channels[key].ask(inquiry.views, partial(self._take, inquiry), point=inquiry.point)
        return self._answers.get(inquiry)

    def _take(self, inquiry: Inquiry, answer: Answer) -> None:
        self._answers[inquiry] = answer
        self._asked = {key: each for key, each in self._asked.items() if each != inquiry}
        if len(self._answers) > _REMEMBERED:
            self._answers.popitem(last=False)
        self.changed.emit()

    def _forget(self) -> None:
        """The model may be another one now."""
        if self._answers and not self._model.is_ready:
            self._answers.clear()
            self.changed.emit()
