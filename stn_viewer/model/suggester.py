"""The suggestion for the boxes on screen. It follows them, and never lands on another nodule."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

from psygnal import Signal

from engine.data.sample import View
from engine.inference.protocol import Answer, Task
from engine.inference.suggestion import Suggestion
from stn_viewer.model.client import ModelClient


@dataclass(frozen=True)
class _Boxes:
    nodule: Hashable = None
    views: tuple[View, ...] = ()
    dragging: bool = False

    @property
    def subject(self) -> object:
        """What stays the same while a box is moved."""
        return self.nodule, [(view.plane, view.image, view.frame) for view in self.views]


class Suggester:
    changed = Signal()

    def __init__(self, model: ModelClient) -> None:
        self.suggestion: Suggestion | None = None
        self.refusal = ""
        self._model, self._channel = model, model.channel(Task.SUGGEST)
        self._wanted = _Boxes()
        self._answered: _Boxes | None = None
        model.status_changed.connect(self._drop_if_behind)

    @property
    def has_boxes(self) -> bool:
        return bool(self._wanted.views)

    @property
    def is_current(self) -> bool:
        return self._answered == self._wanted

    def follow(
        self,
        nodule: Hashable,
        views: tuple[View, ...],
        *,
        dragging: bool = False,
        stored: Suggestion | None = None,
        ask: bool = True,
    ) -> None:
        """`stored` is an earlier suggestion for exactly these boxes, which shows until the model has answered."""
        if (boxes := _Boxes(nodule, views, dragging)) == self._wanted:
            return
        in_mid_drag, before = self._wanted.dragging and dragging, (self.suggestion, self.refusal)
        self._wanted = boxes
        if stored or not self._still_useful():
            self._show(boxes if stored else None, stored)
        if views and ask:
            self._channel.ask(views, partial(self._take, boxes), rough=dragging)
        else:
            self._channel.cancel()
        if not (in_mid_drag and before == (self.suggestion, self.refusal)):
            self.changed.emit()

    def _still_useful(self) -> bool:
        """The last answer may stay up for the moment that the next one takes."""
        return bool(self._answered and self._answered.subject == self._wanted.subject and self._model.is_ready)

    def _take(self, boxes: _Boxes, answer: Answer) -> None:
        if boxes == self._wanted or (boxes.subject == self._wanted.subject and not self.is_current):
            self._show(boxes, answer.suggestion, answer.refused)
            self.changed.emit()

    def _drop_if_behind(self) -> None:
        if not self.is_current and not self._still_useful():
            self._show(None, None)
        self.changed.emit()

    def _show(self, boxes: _Boxes | None, suggestion: Suggestion | None, refusal: str = "") -> None:
        self._answered, self.suggestion, self.refusal = boxes, suggestion, refusal
