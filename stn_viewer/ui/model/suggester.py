"""Keeps the suggestion on screen in step with the boxes, and away from every other nodule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from engine.data.sample import View
from engine.errors import UserError
from engine.inference.protocol import Answer
from engine.inference.suggestion import Suggestion
from stn_viewer.reading.open_read import OpenRead
from stn_viewer.reading.read import Read
from stn_viewer.ui.model.client import ModelClient

if TYPE_CHECKING:
    from stn_viewer.reading.suggestions import SuggestionStore


@dataclass(frozen=True)
class Question:
    read_id: int
    views: tuple[View, ...]
    dragging: bool = False

    @property
    def subject(self) -> object:
        """What stays the same while a box is moved."""
        return self.read_id, [(view.plane, view.image, view.frame) for view in self.views]


class Suggester(QObject):
    changed = Signal()
    problem = Signal(str)

    def __init__(self, model: ModelClient, store: Callable[[], "SuggestionStore"], parent: QObject) -> None:
        super().__init__(parent)
        self.suggestion: Suggestion | None = None
        self.refusal = ""
        self._model, self._store = model, store
        self._opened: OpenRead | None = None
        self._signed = False
        self._wanted: Question | None = None
        self._answered: Question | None = None
        self._stored: Suggestion | None = None  # so that a refresh does not wait for the write lock again
        model.answered.connect(self._take)
        model.status_changed.connect(self._drop_if_behind)

    @property
    def has_boxes(self) -> bool:
        return bool(self._wanted and self._wanted.views)

    @property
    def is_current(self) -> bool:
        return self._answered == self._wanted

    def follow(self, opened: OpenRead, shown: Read, *, signed: bool, blind: bool) -> None:
        """`shown` is the saved read, or that read with a box in mid-drag."""
        self._opened, self._signed = opened, signed
        question = Question(opened.read_id, () if blind else opened.model_views(shown), shown != opened.read)
        if question == self._wanted:
            self._keep()
            return
        moved_on = self._wanted and self._wanted.dragging and question.dragging
        self._wanted, before = question, (self.suggestion, self.refusal)
        kept = self._store().latest(question.read_id, shown) if shown == opened.read and not blind else None
        if kept or not self._still_useful():
            self._show(question if kept else None, kept)
        if question.views and not (signed and kept):
            self._model.ask(question, question.views, rough=question.dragging)
        if not (moved_on and before == (self.suggestion, self.refusal)):
            self.changed.emit()

    def _still_useful(self) -> bool:
        """The last answer may stay up for the moment that the next one takes."""
        if not self._answered or not self._wanted:
            return False
        return self._answered.subject == self._wanted.subject and self._model.status.state == "ready"

    def _take(self, question: object, answer: Answer) -> None:
        if not isinstance(question, Question):
            return
        if question == self._wanted or (
            self._wanted and question.subject == self._wanted.subject and not self.is_current
        ):
            self._show(question, answer.suggestion, answer.refused)
            self._keep()
            self.changed.emit()

    def _drop_if_behind(self) -> None:
        if not self.is_current and not self._still_useful():
            self._show(None, None)
        self.changed.emit()

    def _show(self, question: Question | None, suggestion: Suggestion | None, refusal: str = "") -> None:
        self._answered, self.suggestion, self.refusal = question, suggestion, refusal

    def _keep(self) -> None:
        """Store a suggestion that belongs to the saved boxes. Those from mid-drag are not worth keeping."""
        opened = self._opened
        if not (opened and self.suggestion) or self._signed or self.suggestion is self._stored:
            return
        if self._answered == Question(opened.read_id, opened.model_views(opened.read)):
            try:
                self._store().keep(opened.read_id, opened.read, self.suggestion)
                self._stored = self.suggestion
            except UserError as error:
                self.problem.emit(f"The suggestion was not saved: {error}")
