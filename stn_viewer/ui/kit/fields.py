"""Text fields and drop-down lists that show a session's values and send it what is entered."""

from collections.abc import Callable, Hashable

from psygnal import SignalInstance
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QPlainTextEdit, QWidget

from stn_viewer.ui.kit.widgets import set_role

_TABS = (Qt.Key.Key_Tab, Qt.Key.Key_Backtab)
_AWAY_FOR_A_MOMENT = (Qt.FocusReason.ActiveWindowFocusReason, Qt.FocusReason.PopupFocusReason)


def _is_one_of(event: QEvent, *keys: Qt.Key) -> bool:
    plain = isinstance(event, QKeyEvent) and not event.modifiers() & Qt.KeyboardModifier.ControlModifier
    return plain and isinstance(event, QKeyEvent) and event.key() in keys


def _tab_from(field: QWidget, *, forward: bool) -> None:
    """To the next field on show. The keyboard never passes to the answer keys by Tab."""
    step = QWidget.nextInFocusChain if forward else QWidget.previousInFocusChain
    other = step(field)
    while other and other is not field:
        if isinstance(other, Field | NoteBox) and other.isVisible() and other.isEnabled() and not other.isReadOnly():
            other.setFocus(Qt.FocusReason.TabFocusReason)
            return
        other = step(other)


class Field(QLineEdit):
    """One line that is saved when it is left, since half a number is a wrong number. It is outlined until then.

    If `commit` gives False, the text stays to be corrected, and is offered again each time that the session is leaving.
    """

    def __init__(self, placeholder: str, commit: Callable[[str], object], leaving: SignalInstance) -> None:
        super().__init__(placeholderText=placeholder, maxLength=2**24)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._commit, self._saved = commit, ""
        self._unsaved = self._committing = False
        self.textEdited.connect(lambda _: self._mark(unsaved=True))
        leaving.connect(self._finish)

    def start(self) -> None:
        self.setFocus()
        self.selectAll()

    def offer(self, text: str) -> None:
        """Text that is saved when the field is left, unless it is typed over."""
        self.setText(text)
        self.selectAll()
        self._mark(unsaved=True)

    def present(self, saved: str) -> None:
        self._saved = saved
        if not self._unsaved and self.text() != saved:
            self.setText(saved)  # which also forgets what Ctrl+Z would bring back

    def event(self, event: QEvent) -> bool:
        if not (
            isinstance(event, QKeyEvent)
            and _is_one_of(event, Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape, *_TABS)
        ):
            return super().event(event)
        if event.type() == QEvent.Type.KeyPress:
            if event.key() == Qt.Key.Key_Escape:
                self._show_saved()
            self._finish()
            if event.key() in _TABS:
                _tab_from(self, forward=event.key() == Qt.Key.Key_Tab)
            elif not self._unsaved:
                self.window().setFocus()
        event.accept()
        return True

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() not in _AWAY_FOR_A_MOMENT:
            self._finish()

    def _finish(self) -> None:
        if self._unsaved and not self._committing:
            self._committing = True
            try:
                refused = self._commit(self.text()) is False
            finally:
                self._committing = False
            if not refused or not self.isEnabled():
                self._show_saved()

    def _show_saved(self) -> None:
        self._mark(unsaved=False)
        self.setText(self._saved)

    def _mark(self, *, unsaved: bool) -> None:
        self._unsaved = unsaved
        set_role(self, "unsaved" if unsaved else "")


class NoteBox(QPlainTextEdit):
    """Free text, saved at every keystroke. If `commit` gives False, the text stays as typed and is offered again."""

    def __init__(self, placeholder: str, commit: Callable[[str], object], leaving: SignalInstance) -> None:
        super().__init__(placeholderText=placeholder)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFixedHeight(3 * self.fontMetrics().height() + 8)
        self._commit, self._saved = commit, ""
        self._subject: Hashable = None
        self._unsaved = self._committing = False
        self.textChanged.connect(self._save)
        leaving.connect(self._save_again)

    def present(self, saved: str, subject: Hashable) -> None:
        """`subject` says whose text it is, so that Ctrl+Z never brings back another's."""
        self._saved = saved
        if subject != self._subject or not (self._unsaved or self._committing or self.toPlainText() == saved):
            self._subject = subject
            self._show_saved()

    def event(self, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and _is_one_of(event, Qt.Key.Key_Escape, *_TABS)):
            return super().event(event)
        if event.type() == QEvent.Type.KeyPress:
            if event.key() in _TABS:
                _tab_from(self, forward=event.key() == Qt.Key.Key_Tab)
            else:
                if self._unsaved:
                    self._show_saved()
                self.window().setFocus()
        event.accept()
        return True

    def _save(self) -> None:
        self._committing = True
        try:
            self._unsaved = self._commit(self.toPlainText()) is False
        finally:
            self._committing = False
        set_role(self, "unsaved" if self._unsaved else "")

    def _save_again(self) -> None:
        if self._unsaved and not self._committing:
            self._save()

    def _show_saved(self) -> None:
        self._unsaved = False
        set_role(self, "")
        self.blockSignals(True)
        self.setPlainText(self._saved)  # which also clears its undo
        self.blockSignals(False)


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
