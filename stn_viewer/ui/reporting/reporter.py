"""Signing the open study, and what can be done with its report afterwards."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QApplication, QPlainTextEdit, QWidget

from engine.tirads import parse_sizes
from stn_viewer.reading.signing import blockers
from stn_viewer.reading.study import OpenStudy
from stn_viewer.reporting.text import as_text, report_text
from stn_viewer.reporting.wording import compose, patient_lines
from stn_viewer.ui.kit.dialogs import Sheet, choose_folder, text_box
from stn_viewer.ui.kit.widgets import label
from stn_viewer.ui.pacs.link import PacsLink
from stn_viewer.ui.reading.desk import Desk
from stn_viewer.ui.studies.importer import Importer


def draft_text(study: OpenStudy) -> str:
    return as_text(patient_lines(study.summary), compose(study)[0])


class Reporter:
    def __init__(self, desk: Desk, importer: Importer, pacs: PacsLink, window: QWidget) -> None:
        self._desk, self._importer, self._pacs, self._window = desk, importer, pacs, window

    def set_note(self, name: str, text: str, *, sizes: bool = False) -> None:
        def save() -> None:
            assert study
            value: Any = (tuple(parse_sizes(text)) if text.strip() else ()) if sizes else text
            self._desk.workspace.reports.save_notes(study, replace(study.notes, **{name: value}))

        study = self._desk.study
        self._desk.save(save)

    def sign(self) -> None:
        desk = self._desk
        desk.leaving.emit()
        if not (study := desk.study) or study.signed:
            return
        loading = ["Its images are still loading."] if self._importer.is_loading(study.summary.study_id) else []
        if reasons := [*loading, *blockers(study)]:
            desk.problem.emit("This study cannot be signed yet.\n" + "\n".join(reasons[:6]))
            return

        def sign() -> bool:
            if desk.save(lambda: desk.workspace.reports.sign(study)):
                desk.studies_changed.emit()
                desk.busy.emit("Signed. Ctrl+R copies the report.")
                self._pacs.after_signing(study)
            return True

        notice = label(
            f"Signing as {desk.workspace.reader}. A signed report is locked, and takes only addenda.", "muted"
        )
        whose, draft = (
            label(" · ".join(patient_lines(study.summary)), "heading", wrap=True),
            text_box(draft_text(study)),
        )
        sheet = Sheet(self._window, "Sign the report", whose, draft, notice, action="Sign", run=sign)
        sheet.resize(700, min(620, self._window.height() - 60))
        sheet.open()
        sheet.confirm.setFocus()
        draft.moveCursor(QTextCursor.MoveOperation.End)  # the impression is what is being signed

    def add_addendum(self) -> None:
        desk, box = self._desk, QPlainTextEdit(tabChangesFocus=True)
        if not (study := self._signed_study()):
            return

        def add() -> bool:
            if added := desk.save(lambda: desk.workspace.reports.add_addendum(study, box.toPlainText())):
                self._pacs.after_signing(study)
            return added

        Sheet(
            self._window,
            "Addendum",
            label("It is signed as you add it, and cannot be changed.", "muted"),
            box,
            action="Add",
            run=add,
        ).open()
        box.setFocus()

    def copy(self) -> None:
        if (study := self._signed_study()) and study.signed:
            QApplication.clipboard().setText(report_text(study.signed, study.addenda))
            self._desk.busy.emit("The report is on the clipboard")

    def export(self) -> None:
        if study := self._signed_study():
            choose_folder(
                self._window, "Save the report as text, PDF and DICOM", lambda folder: self.export_to(study, folder)
            )

    def export_to(self, study: OpenStudy, folder: Path) -> None:
        desk, workspace = self._desk, self._desk.workspace

        def write() -> Path:
            from stn_viewer.reporting.bundle import write_bundle  # highdicom is slow to import

            return write_bundle(workspace.document(workspace.report_id(study)), folder)

        desk.busy.emit("Writing the report…")
        desk.background.run(write, lambda written: desk.busy.emit(f"Saved in {written.name}"), desk.fail)

    def send(self) -> None:
        if study := self._signed_study():
            self._pacs.send(study)

    def _signed_study(self) -> OpenStudy | None:
        if self._desk.is_signed:
            return self._desk.study
        self._desk.problem.emit("There is no report until the study is signed.")
        return None
