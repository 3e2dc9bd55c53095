"""Text fields. They hand the keyboard back when done, since letters and digits are answers everywhere else."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, Qt, SignalInstance
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QPlainTextEdit

from stn_viewer.ui.kit.widgets import set_role

_FINISHING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape, Qt.Key.Key_Tab)


def _is_finishing(event: QEvent, keys: tuple[Qt.Key, ...]) -> bool:
    return (
        isinstance(event, QKeyEvent)
        and event.key() in keys
        and not event.modifiers() & Qt.KeyboardModifier.ControlModifier
    )


class Field(QLineEdit):
    """Half a number is a wrong number, so this saves only when it is left. It is outlined until then."""

    def __init__(self, placeholder: str, commit: Callable[[str], object], leaving: SignalInstance) -> None:
        super().__init__(placeholderText=placeholder, maxLength=300)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._commit, self._saved = commit, ""
        self.textEdited.connect(lambda _: set_role(self, "unsaved"))
        self.editingFinished.connect(self._finish)
        leaving.connect(self._finish)

    def start(self) -> None:
        self.setFocus()
        self.selectAll()

    def present(self, saved: str) -> None:
        self._saved = saved
        if not self.isModified() and self.text() != saved:
            self.setText(saved)

    def event(self, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and _is_finishing(event, _FINISHING_KEYS)):
            return super().event(event)
        if event.type() == QEvent.Type.KeyPress:
            self.setModified(self.isModified() and event.key() != Qt.Key.Key_Escape)
            self._finish()
        event.accept()
        return True

    def _finish(self) -> None:
        typed, text = self.isModified(), self.text()
        self.setText(self._saved)
        set_role(self, "")
        if typed:
            self._commit(text)
        if self.hasFocus():
            self.window().setFocus()


class NoteBox(QPlainTextEdit):
    """Free text, saved at every keystroke."""

    def __init__(self, placeholder: str, commit: Callable[[str], object]) -> None:
        super().__init__(placeholderText=placeholder)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFixedHeight(3 * self.fontMetrics().height() + 8)
        self.textChanged.connect(lambda: commit(self.toPlainText()))

    def present(self, saved: str) -> None:
        if self.toPlainText() != saved:
            self.blockSignals(True)
            self.setPlainText(saved)
            self.blockSignals(False)

    def event(self, event: QEvent) -> bool:
        if not _is_finishing(event, (Qt.Key.Key_Escape, Qt.Key.Key_Tab)):
            return super().event(event)
        if event.type() == QEvent.Type.KeyPress:
            self.window().setFocus()
        event.accept()
        return True


class Choice(QComboBox):
    def __init__(self, chosen: Callable[[object], object]) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._options: dict[object, str] = {}
        self.activated.connect(lambda index: chosen(list(self._options)[index]))

    def present(self, options: dict[object, str], current: object) -> None:
        if options != self._options:
            self._options = options
            self.clear()
            self.addItems(list(options.values()))
        self.setCurrentIndex(list(options).index(current) if current in options else 0)

    def wheelEvent(self, event: QEvent) -> None:
        event.ignore()  # scrolling the panel must not change an answer
