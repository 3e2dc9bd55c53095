"""The draft's sections, each of which the reader can type or dictate in."""

import math
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent, QResizeEvent, QTextCursor, QTextDocument
from PySide6.QtWidgets import QScrollArea, QWidget

from stn_viewer.reporting.draft import Draft
from stn_viewer.reporting.report import HEADINGS
from stn_viewer.reporting.session import ReportSession
from stn_viewer.ui.kit.fields import NoteBox
from stn_viewer.ui.kit.widgets import button, column, label, row

_ORDER = ("impression", "gland", "nodules", "lymph_nodes", "other", "indication", "comparison", "technique")
_QUOTES_PRIORS = ("impression", "gland", "nodules", "lymph_nodes", "other")
_VEILED = "Blind mode hides the findings until you sign, since they quote a colleague's earlier read."


class GrowingBox(NoteBox):
    """As tall as its text, so that the tab has one scroll bar."""

    starts_a_line = False  # the next character typed does

    def keyPressEvent(self, event: QKeyEvent) -> None:
        cursor = self.textCursor()
        if self.starts_a_line and event.text().strip() and event.text().isprintable():  # noqa: SIM102
            if cursor.atEnd() and not cursor.atBlockStart():
                self.insertPlainText("\n")
        self.starts_a_line = self.starts_a_line and event.key() == Qt.Key.Key_Shift
        super().keyPressEvent(event)

    def fit(self) -> None:
        # A plain text box lays out only the lines that are on show.
        measure = QTextDocument()
        measure.setDefaultFont(self.font())
        measure.setPlainText(self.toPlainText())
        measure.setTextWidth(self.viewport().width() - 2)
        self.setFixedHeight(math.ceil(measure.size().height()) + 2 * self.frameWidth() + 2)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.fit()


class SectionEditor(QWidget):
    def __init__(self, reporting: ReportSession, key: str) -> None:
        super().__init__()
        self.box = GrowingBox("", partial(reporting.type_section, key), reporting.reading.leaving)
        self.box.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.box.textChanged.connect(self.box.fit)
        self.box.cursorPositionChanged.connect(lambda: QTimer.singleShot(0, self, self._show_cursor))
        self.warning = label(role="warning", wrap=True)
        self.keep = button("Still true", partial(reporting.keep_words, key), "flat", "Your words hold as they are")
        self.reset = button("Reset", partial(reporting.reset_section, key), "flat", "Go back to the generated text")
        heading = row(label(HEADINGS[key], "heading"), None, self.keep, self.reset)
        self.setLayout(column(heading, self.box, self.warning, spacing=2))

    def _show_cursor(self) -> None:
        scroller = self.parentWidget()
        while scroller and not isinstance(scroller, QScrollArea):
            scroller = scroller.parentWidget()
        if self.box.hasFocus() and isinstance(scroller, QScrollArea) and (page := scroller.widget()):
            cursor = self.box.viewport().mapTo(page, self.box.cursorRect().center())
            scroller.ensureVisible(0, cursor.y(), 0, 30)


class DraftEditor(QWidget):
    def __init__(self, reporting: ReportSession) -> None:
        super().__init__()
        self._reporting = reporting
        self.sections = {key: SectionEditor(reporting, key) for key in _ORDER}
        self._veil = label(_VEILED, "muted", wrap=True)
        self.setLayout(column(self._veil, *self.sections.values()))

    def start(self, key: str) -> None:
        box = self.sections[key].box
        box.setFocus()
        box.moveCursor(QTextCursor.MoveOperation.End)
        box.starts_a_line = True

    def present(self, draft: Draft | None) -> None:
        session, veiled = self._reporting.reading, self._reporting.is_veiled
        study = session.study
        self.setEnabled(draft is not None and session.can_edit)
        self._veil.setVisible(veiled)
        for key, editor in self.sections.items():
            is_hidden = veiled and key in _QUOTES_PRIORS
            part = draft.parts[key] if draft and not is_hidden else None
            editor.setVisible(not is_hidden)
            editor.box.setPlaceholderText(part.if_empty if part else "")
            editor.box.present(part.text if part else "", study and (study.study_id, study.is_second_read))
            editor.box.fit()
            warnings = [f"The findings have changed since you typed “{own}”" for own in part.outdated] if part else []
            if draft and key == "impression":
                warnings += [f"Signing will put back: {line}" for line in draft.omitted]
            editor.warning.setText("\n".join(warnings))
            editor.warning.setVisible(bool(warnings))
            editor.keep.setVisible(bool(part and part.outdated))
            editor.reset.setVisible(bool(part and part.text != part.generated))
