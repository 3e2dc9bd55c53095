"""Tells a sentence that is typed or dictated outside any text box from a run of answer keys."""

import re
from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget

_TWO_WORDS = re.compile(r"\w\w[,.;:]? \w")
_KEY_GAP_MS, _PAUSE_MS = 700, 3000  # between the characters of a word, and after which a sentence is over
_MESSAGE = "That looked like text, so it changed nothing. Click in a text box to type, or press Esc to use the keys."
_MOVED_ON = "That looked like text, and its first word moved on from a case. Press Esc, go back and check that case."

Checkpoint = Callable[[], Callable[[], bool]]


class ProseGuard(QObject):
    """Once the characters make two words, what they did is taken back and the rest of the sentence is ignored."""

    def __init__(self, window: QWidget, say: Callable[[str], object], checkpoint: Checkpoint) -> None:
        """`checkpoint` gives a function that takes back what is changed from now on, and says if that was all."""
        super().__init__(window)
        self._window, self._say, self._checkpoint = window, say, checkpoint
        self._typed, self._last_at, self._is_prose = "", 0, False
        self._take_back: Callable[[], bool] = bool
        window.installEventFilter(self)

    def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.FocusOut, QEvent.Type.MouseButtonPress):
            self._typed, self._is_prose = "", False
        elif event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent) and self._swallows(event):
            event.accept()  # so that no shortcut runs
            return True
        return False

    def _swallows(self, event: QKeyEvent) -> bool:
        if event.key() == Qt.Key.Key_Shift or QApplication.focusWidget() is not self._window:
            return False
        gap, self._last_at = event.timestamp() - self._last_at, event.timestamp()
        held = event.modifiers() & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier)
        is_text = event.text().isprintable() and bool(event.text()) and not held
        is_new_line = self._is_prose and event.key() == Qt.Key.Key_Return and not held
        if not (is_text or is_new_line) or gap > (_PAUSE_MS if self._is_prose else _KEY_GAP_MS):
            self._typed, self._is_prose = "", False
        if is_text and not self._is_prose:
            if not self._typed:
                self._take_back = self._checkpoint()
            self._typed += event.text()
            if _TWO_WORDS.search(self._typed):
                self._is_prose = True
                self._say(_MESSAGE if self._take_back() else _MOVED_ON)
        return self._is_prose
