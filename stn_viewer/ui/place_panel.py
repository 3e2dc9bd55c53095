"""Where the nodule is, and how large."""

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from stn_viewer.review.read import SizeSource
from stn_viewer.ui.answer_keys import LOCATION_KEYS
from stn_viewer.ui.desk import Desk
from stn_viewer.ui.widgets import Chip, button, column, label, row, sentence, set_role

_FINISHING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape, Qt.Key.Key_Tab)


class SizeField(QLineEdit):
    """Hands the keyboard back on Enter or Escape, since letters and digits are answers everywhere else."""

    finished = Signal()

    def __init__(self) -> None:
        super().__init__(placeholderText="[M]", maxLength=20)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFixedWidth(60)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() in _FINISHING_KEYS:
            if event.type() == QEvent.Type.KeyPress:
                self.setModified(self.isModified() and event.key() != Qt.Key.Key_Escape)
                self.finished.emit()
            event.accept()
            return True
        return super().event(event)


class PlacePanel(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.locations = {place: Chip(place.phrase.capitalize(), key) for place, key in LOCATION_KEYS.items()}
        for place, chip in self.locations.items():
            chip.clicked.connect(lambda _=False, place=place: desk.set_location(place))
        self.size_field = SizeField()
        self.size_note = label(role="small", wrap=True)
        self.confirm = button("", desk.confirm_box_size, tip="Take the longest side of the boxes as the size")
        titles = label("Location", "heading"), label("Largest size", "heading")
        for title in titles:
            title.setFixedWidth(88)
        size = row(titles[1], self.size_field, label("mm", "muted"), self.size_note, self.confirm)
        size.setStretchFactor(self.size_note, 1)
        self.setLayout(column(row(titles[0], row(*self.locations.values(), spacing=3)), size))

        self.size_field.textEdited.connect(self._say_unsaved)
        self.size_field.editingFinished.connect(self._finish_typing)
        self.size_field.finished.connect(self._finish_typing)
        desk.leaving.connect(self._finish_typing)
        desk.changed.connect(self._refresh)
        self._refresh()

    def start_typing(self) -> None:
        self.size_field.setFocus()
        self.size_field.selectAll()

    def _say_unsaved(self) -> None:
        self.size_note.setText("Enter saves it")
        set_role(self.size_note, "warning")

    def _finish_typing(self) -> None:
        typed, text = self.size_field.isModified(), self.size_field.text()
        self.size_field.setModified(False)
        if typed:
            self._desk.type_size(text)
        if self.size_field.hasFocus():
            self.window().setFocus()
            self._refresh()

    def _refresh(self) -> None:
        read, assessment = self._desk.read, self._desk.assessment
        self.setEnabled(self._desk.opened is not None)
        for place, chip in self.locations.items():
            chip.present(place is read.location)
        self.confirm.setVisible(assessment.box_size is not None and assessment.box_size != read.size)
        self.confirm.setText(f"{'Use' if read.size else 'Confirm'} {assessment.box_size} [N]")
        if self.size_field.isModified():
            return
        self.size_field.setText(str(read.size or ""))
        if read.size:
            note = "Typed" if read.size_source is SizeSource.TYPED else "From the box, confirmed"
        else:
            note = "Box estimate" if assessment.box_size else sentence(assessment.why_no_box_size)
        self.size_note.setText(note if self._desk.opened else "")
        set_role(self.size_note, "small")
