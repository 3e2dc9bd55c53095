"""The rest of the neck, and the report: what blocks it, its draft, or what was signed."""

from functools import partial

from PySide6.QtWidgets import QFormLayout, QWidget

from stn_viewer.reading.signing import blockers
from stn_viewer.reading.study import Notes
from stn_viewer.reporting.text import report_text
from stn_viewer.ui.kit.dialogs import text_box
from stn_viewer.ui.kit.fields import Field, NoteBox
from stn_viewer.ui.kit.widgets import button, column, label, row
from stn_viewer.ui.pacs.link import PacsLink
from stn_viewer.ui.reading.desk import Desk
from stn_viewer.ui.reporting.reporter import Reporter, draft_text

_SIZES = {
    "right_lobe": "width x depth x length, mm",
    "left_lobe": "width x depth x length, mm",
    "isthmus": "thickness, mm",
}
_NOTES = {"gland": "Texture and vascularity", "lymph_nodes": "Levels, size and appearance"}


class ReportPanel(QWidget):
    def __init__(self, desk: Desk, reporter: Reporter, pacs: PacsLink) -> None:
        super().__init__()
        self._desk, self._pacs = desk, pacs
        self.sizes = {
            name: Field(hint, partial(reporter.set_note, name, sizes=True), desk.leaving)
            for name, hint in _SIZES.items()
        }
        self.notes = {name: NoteBox(hint, partial(reporter.set_note, name)) for name, hint in _NOTES.items()}
        self.form = QWidget()
        form = QFormLayout(self.form)
        form.setContentsMargins(0, 0, 0, 0)
        for name, widget in (*self.sizes.items(), *self.notes.items()):
            form.addRow(label(name.replace("_", " ").capitalize(), "heading"), widget)
        self.text = text_box()
        self.sending = label(role="small", wrap=True)
        self.send = button("Send to PACS", reporter.send)
        self.afterwards = QWidget()
        copy, save = (
            button("Copy", reporter.copy, "primary", "Ctrl+R"),
            button("Save PDF…", reporter.export, tip="With text and DICOM (Ctrl+E)"),
        )
        self.afterwards.setLayout(
            column(self.sending, row(copy, save, self.send, button("Addendum…", reporter.add_addendum)))
        )
        self.setLayout(layout := column(self.form, self.text, self.afterwards, spacing=8))
        layout.setStretchFactor(self.text, 1)
        desk.changed.connect(self._refresh)
        desk.dragged.connect(self._refresh)
        pacs.changed.connect(self._refresh)

    def showEvent(self, _event: object) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        study = self._desk.study
        notes = study.notes if study else Notes()
        self.form.setEnabled(study is not None)
        self.form.setVisible(not self._desk.is_signed)
        self.afterwards.setVisible(self._desk.is_signed)
        for name, field in self.sizes.items():
            field.present(" x ".join(map(str, getattr(notes, name))))
        for name, box in self.notes.items():
            box.present(getattr(notes, name))
        if not study:
            text = ""
        elif study.signed:
            text = report_text(study.signed, study.addenda)
            self.sending.setText(self._pacs.state_of(study))
            self.send.setEnabled(self._pacs.settings is not None)
        elif reasons := blockers(study):
            text = "Before this study can be signed:\n\n" + "\n\n".join(reasons)
        else:
            text = f"DRAFT\n\n{draft_text(study)}"
        if text != self.text.toPlainText():
            self.text.setPlainText(text)
