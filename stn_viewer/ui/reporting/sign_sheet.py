"""The last look at a report, with whatever its signer must confirm or should know."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent, QTextCursor
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from stn_viewer.reporting.session import ReportSession, Review
from stn_viewer.ui.kit.dialogs import Sheet, text_box
from stn_viewer.ui.kit.widgets import column, label, row, scrolling

_MOST_NOTES_UNSCROLLED = 5


class SignSheet(Sheet):
    def __init__(self, reporting: ReportSession, review: Review, parent: QWidget) -> None:
        text, problem = text_box(review.text), label(role="danger", wrap=True)
        ticks = {check: QCheckBox() for check in review.to_confirm}
        reason = QLineEdit(placeholderText="Why it is amended, for the referrer", maxLength=10_000)
        lines = [row(tick, label(check, "danger", wrap=True)) for check, tick in ticks.items()]
        for line in lines:
            line.setStretch(1, 1)
        remarks = [label(remark, "heading", wrap=True) for remark in review.remarks]
        if len(lines) + len(remarks) > _MOST_NOTES_UNSCROLLED:
            notes: QWidget = scrolling(*lines, *remarks)
        else:
            (notes := QWidget()).setLayout(column(*lines, *remarks))
        whose = label(" · ".join(review.draft.header), "heading", wrap=True)
        signer = reporting.reading.station.workspace.user.name
        notice = label(f"Signing as {signer}. A signed version never changes; a correction is a new one.", "muted")
        title = "Sign the amendment" if review.is_amendment else "Sign the report"
        super().__init__(parent, title, whose, text, notes, reason, problem, notice, action="Sign", run=self._sign)
        self._reporting, self._review = reporting, review
        self.text, self.ticks, self.reason, self.problem = text, ticks, reason, problem
        reason.setVisible(review.is_amendment)
        problem.hide()
        for each in (self.confirm, self.cancel):
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # or a dictated space would press it
        self.resize(760, min(700, parent.height() - 40))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.text.moveCursor(QTextCursor.MoveOperation.End)  # the impression is what is being signed
        (self._unfinished() or self).setFocus()

    def _unfinished(self) -> QWidget | None:
        if unticked := [tick for tick in self.ticks.values() if not tick.isChecked()]:
            return unticked[0]
        return self.reason if self._review.is_amendment and not self.reason.text().strip() else None

    def _sign(self) -> bool:
        if widget := self._unfinished():
            needs_reason = widget is self.reason
            self.problem.setText("Give the reason." if needs_reason else "Tick each point that you stand by (Space).")
            self.problem.show()
            widget.setFocus()
            return False
        self._reporting.sign(self._review, list(self.ticks), self.reason.text())
        return True  # if it failed, the window says why, and this text may be out of date
