"""The confirmed nodules that look most like the open one. They are worked out only while this is in sight."""

from functools import partial

from PIL import Image, ImageOps
from PySide6.QtGui import QPixmap, QShowEvent
from PySide6.QtWidgets import QWidget

from engine.errors import Problems, UserError
from engine.inference.protocol import Answer, Task
from engine.tirads import caption, score
from stn_viewer.labelling.case import Case, Unplaced
from stn_viewer.reporting.qt_images import as_qimage
from stn_viewer.ui.kit.background import Background
from stn_viewer.ui.kit.widgets import column, label, row
from stn_viewer.ui.reading.desk import Desk

_SHOWN, _SIDE = 5, 108
Likeness = tuple[Image.Image, str, str]  # its picture, its level and its description


class SimilarPanel(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._background = desk, Background(self)
        self.status = label(role="muted", wrap=True)
        self.rows = [_Row() for _ in range(_SHOWN)]
        self.setLayout(column(self.status, *self.rows, None))
        self._shown: object = None
        self._placing_for, self._unplaced_count = "", 0
        self._waiting: list[Unplaced] = []
        self._placed: list[tuple[Unplaced, list[float]]] = []
        desk.suggester.changed.connect(self._refresh)
        desk.model.answered.connect(self._take)

    def shut_down(self) -> None:
        self._background.close()

    def showEvent(self, event: QShowEvent) -> None:
        self._shown, self._placing_for = None, ""
        self._refresh()

    def _refresh(self) -> None:
        desk, suggestion = self._desk, self._desk.suggester.suggestion
        if not self.isVisible():
            return
        at_rest = desk.suggester.is_current and not desk.is_dragging
        if not (suggestion and suggestion.embedding and desk.opened):
            self._shown = None
            self._show(
                None, "Hidden in blind mode." if desk.blind else "Box a nodule to see the most similar ones.", []
            )
        elif at_rest and (wanted := (suggestion, desk.opened.read_id)) != self._shown:
            self._shown = wanted
            nearest = partial(desk.workspace.similar.nearest, suggestion.model, suggestion.embedding, _SHOWN, wanted[1])
            self._background.run(
                lambda: [each for case in nearest() if (each := _likeness(case))],
                lambda found: self._show(wanted, self._summary(bool(found)), found),
                desk.problem.emit,
            )
            if self._placing_for != suggestion.model:
                self._placing_for = suggestion.model
                self._background.run(
                    lambda: desk.workspace.take_in_signed(Problems()), lambda _: None, desk.problem.emit
                )
                self._place_more([])

    def _summary(self, any_found: bool) -> str:
        if self._unplaced_count:
            return f"Still comparing with {self._unplaced_count} more confirmed nodules…"
        if any_found:
            return "The nearest confirmed nodules in this workspace, as their readers described them."
        return "No nodule to compare with yet. Signed reads and imported labels will appear here."

    def _show(self, wanted: object, status: str, found: list[Likeness]) -> None:
        if wanted == self._shown:
            self.status.setText(status)
            for place, each in enumerate(self.rows):
                each.present(found[place] if place < len(found) else None)

    def _place_more(self, placed: list[tuple[Unplaced, list[float]]]) -> None:
        store, model = self._desk.workspace.similar, self._placing_for

        def exchange() -> tuple[list[Unplaced], int]:
            store.place(model, placed)
            return store.unplaced(model)

        def carry_on(unplaced: tuple[list[Unplaced], int]) -> None:
            if model == self._placing_for:
                (self._waiting, self._unplaced_count), self._placed = unplaced, []
                if placed or self._waiting:
                    self._shown = None
                    self._refresh()
                self._ask()

        self._background.run(exchange, carry_on, self._desk.problem.emit)

    def _ask(self) -> None:
        if self._waiting and self.isVisible():
            case = self._waiting[0].case
            described = case.label and case.label.findings.known()
            self._desk.model.ask(
                self._waiting[0], case.sample(case.label).views if case.label and described else (), Task.EMBED
            )

    def _take(self, tag: object, answer: Answer) -> None:
        if not self._waiting or tag is not self._waiting[0]:
            return
        if answer.suggestion and answer.suggestion.model != self._placing_for:  # the one on show was saved by another
            self._waiting, self._unplaced_count = [], 0
            self.status.setText("This suggestion is from an earlier model, so not every nodule could be compared.")
            return
        self._placed.append((self._waiting.pop(0), answer.suggestion.embedding if answer.suggestion else []))
        if self._waiting:
            self._ask()
        else:
            self._place_more(self._placed)


def _likeness(case: Case) -> Likeness | None:
    if not case.label:
        return None
    view, box = next((view, box) for view, box in zip(case.views, case.label.boxes, strict=True) if box)
    try:
        scan = view.image.open().scan
    except UserError:  # `stn-admin verify` is where a lost image is reported
        return None
    crop = Image.fromarray(scan.decode(view.frame)).crop(box.grown(0.2).clipped(scan.bounds))
    crop = crop.resize((crop.width, round(crop.height * scan.pixel_aspect)))
    level = score(case.label.findings).level or case.label.level or "No level"
    return ImageOps.pad(crop, (_SIDE, _SIDE)), level, caption(case.label.findings, case.label.location)


class _Row(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.picture, self.level, self.description = label(), label(role="heading"), label(role="muted", wrap=True)
        self.setLayout(layout := row(self.picture, column(self.level, self.description, None, spacing=2), spacing=10))
        layout.setStretch(1, 1)
        self.hide()

    def present(self, likeness: Likeness | None) -> None:
        self.setVisible(likeness is not None)
        if likeness:
            self.picture.setPixmap(QPixmap.fromImage(as_qimage(likeness[0])))
            self.level.setText(likeness[1])
            self.description.setText(likeness[2])
