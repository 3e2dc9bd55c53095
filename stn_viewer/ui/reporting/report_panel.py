"""The Report tab and its commands: the draft while the study can change, and the signed text afterwards."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QApplication, QTabWidget, QWidget

from engine.tirads import Location
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reporting.session import Part, ReportSession
from stn_viewer.reporting.settings import TEMPLATE_TITLES
from stn_viewer.ui.kit.commands import Command
from stn_viewer.ui.kit.dialogs import choose_folder, text_box
from stn_viewer.ui.kit.widgets import button, column, label, row
from stn_viewer.ui.reporting.draft_editor import DraftEditor
from stn_viewer.ui.reporting.neck_form import NODES_KEYS, TEMPLATE_KEYS, NeckForm
from stn_viewer.ui.reporting.settings_sheet import SettingsSheet
from stn_viewer.ui.reporting.sign_sheet import SignSheet
from stn_viewer.wording import counted

_COPY_KEYS = {Part.REPORT: "Ctrl+R", Part.FINDINGS: "Ctrl+Shift+F", Part.IMPRESSION: "Ctrl+Shift+I"}


class ReportPanel(QWidget):
    def __init__(self, session: ReadingSession) -> None:
        super().__init__()
        self._session, self.reporting = session, ReportSession(session)
        self.state, self.sending = label(role="heading", wrap=True), label(role="small", wrap=True)
        self.neck, self.editor, self.text = NeckForm(self.reporting), DraftEditor(self.reporting), text_box()
        self.copies = {
            part: button(f"Copy {part}", partial(self.copy, part), "small", keys) for part, keys in _COPY_KEYS.items()
        }
        self.abandon = button("Abandon the amendment", self.reporting.abandon_amendment, "small")
        self.send = button("Send", self.reporting.send, "small", "To the PACS and the RIS")
        self.amend = button("Amend", self.reporting.amend, "small", "Correct it, and sign a new version")
        save = button("Save PDF…", self.export, "small", "With text and DICOM (Ctrl+E)")
        self._draft, self._signed = QWidget(), QWidget()
        self._draft.setLayout(column(self.neck, self.editor, None, spacing=4))
        self._signed.setLayout(column(row(save, self.send, self.amend), self.sending, self.text))
        heading = row(self.state, self.abandon)
        heading.setStretchFactor(self.state, 1)
        self.setLayout(layout := column(heading, row(*self.copies.values()), self._draft, self._signed))
        for page in (self._draft, self._signed):
            layout.setStretchFactor(page, 1)
        session.changed.connect(self._refresh)
        self.reporting.sending_changed.connect(self._refresh)

    def commands(self) -> Iterator[Command]:
        reporting = self.reporting

        def why_not_editable() -> str:
            return self._session.why_not_editable

        def why_no_amendment() -> str:
            study = self._session.study
            return "" if study and study.is_being_amended else "No amendment is under way."

        def starting() -> str:
            return "" if self._session.station.is_ready else "The workspace is still opening."

        yield Command("report.sign", "Report", "Sign…", "Ctrl+Return Ctrl+Enter", self.sign)
        edit = partial(Command, why_not=why_not_editable)
        for key, title in TEMPLATE_TITLES.items():
            yield edit(f"gland.{key}", "Report/Gland", title, TEMPLATE_KEYS[key], partial(self._use_template, key))
        yield edit("nodes.surveyed", "Report", "No suspicious lymph node", NODES_KEYS, self._survey_nodes)
        yield edit("lobes.type", "Report", "Type the lobes' sizes", "Ctrl+G", self._type_lobes)
        yield edit("impression.type", "Report", "Type in the impression", "Ctrl+I", self._type_impression)
        for part, keys in _COPY_KEYS.items():
            # Never disabled: a key that did nothing would leave an earlier report on the clipboard.
            yield Command(f"copy.{part}", "Report", f"Copy the {part}", keys, partial(self.copy, part))
        yield Command("report.export", "Report", "Save as PDF and DICOM…", "Ctrl+E", self.export)
        yield Command("report.send", "Report", "Send the report", "", reporting.send)
        yield Command("report.amend", "Report", "Amend", "", self._amend)
        yield Command(
            "report.abandon", "Report", "Abandon the amendment", "", reporting.abandon_amendment, why_no_amendment
        )
        yield Command("report.settings", "Report", "Settings and templates…", "", self._set_up, starting)

    def sign(self) -> None:
        if review := self.reporting.review():
            SignSheet(self.reporting, review, self.window()).open()

    def copy(self, part: Part = Part.REPORT) -> None:
        QApplication.clipboard().setText(self.reporting.copy(part))

    def export(self) -> None:
        if self.reporting.has_report():
            choose_folder(self.window(), "Save the report as text, PDF and DICOM", self.reporting.export)

    def shut_down(self) -> None:
        self._session.changed.disconnect(self._refresh)
        self.reporting.sending_changed.disconnect(self._refresh)

    def showEvent(self, _event: object) -> None:
        self._refresh()

    def _use_template(self, key: str) -> None:
        self._reveal()
        self.reporting.toggle_template(key)

    def _survey_nodes(self) -> None:
        self._reveal()
        self.reporting.toggle_nodes_surveyed()

    def _type_lobes(self) -> None:
        self._reveal()
        fields = (self.neck.lobes[place] for place in (Location.RIGHT, Location.LEFT))
        if field := next((each for each in fields if each.isEnabled()), None):
            field.start()

    def _type_impression(self) -> None:
        self._reveal()
        self.editor.start("impression")

    def _amend(self) -> None:
        self._reveal()
        self.reporting.amend()

    def _set_up(self) -> None:
        SettingsSheet(self.reporting, self.window()).open()

    def _reveal(self) -> None:
        """A key never changes what the reader cannot see."""
        for tabs in self.window().findChildren(QTabWidget):
            for page in filter(None, map(tabs.widget, range(tabs.count()))):
                if page.isAncestorOf(self):
                    tabs.setCurrentWidget(page)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        study, draft = self._session.study, self.reporting.draft
        report = None if draft else self.reporting.report
        self._signed.setVisible(report is not None)
        self._draft.setVisible(report is None)
        self.abandon.setVisible(bool(study and study.is_being_amended))
        self.state.setText(self._state())
        self.sending.setText(self.reporting.sending)
        self.neck.present()
        self.editor.present(draft)
        if (text := report.text if report else "") != self.text.toPlainText():
            self.text.setPlainText(text)
            self.text.moveCursor(QTextCursor.MoveOperation.End)  # to the impression

    def _state(self) -> str:
        if not (study := self._session.study):
            return "No study is open"
        if not study.locked:
            return f"Draft of version {len(study.versions) + 1}" if study.versions else "Draft, not signed"
        version, late = study.versions[-1], len(study.late_images)
        state = f"Signed by {version.signature.signer}" + (f", version {version.number}" if version.number > 1 else "")
        return f"{state}. It does not cover {counted(late, 'image')} that came later." if late else state
