"""Whose images are on screen, and which of the study's nodules."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTabBar, QWidget

from stn_viewer.ui.desk import Desk
from stn_viewer.ui.widgets import ElidedLabel, button, label, row


class PatientBar(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._listed: list[tuple[int, int]] = []
        self.name = ElidedLabel("patient")
        self.details = ElidedLabel("muted")
        self.synthetic = label("SYNTHETIC", "badge")
        self.nodules = QTabBar(drawBase=False, expanding=False)
        self.nodules.setUsesScrollButtons(False)
        self.nodules.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.nodules.tabBarClicked.connect(self._open_tab)
        self.add = button("+", desk.add_nodule, tip="Another nodule on these images (Ctrl+N)")
        self.setLayout(
            row(
                self.name,
                self.synthetic,
                self.details,
                None,
                row(label("Nodule ", "muted"), self.nodules, self.add, spacing=2),
                spacing=10,
            )
        )
        desk.changed.connect(self._refresh)
        desk.worklist_changed.connect(self._refresh)

    def _open_tab(self, tab: int) -> None:
        if tab >= 0:
            self._desk.open_read(self._listed[tab][0])

    def _refresh(self) -> None:
        if not self._desk.opened:
            return
        summary = self._desk.opened.summary
        identity = summary.identity
        details = [
            f"ID {identity.patient_id}" if identity.patient_id else "No patient ID",
            f"born {identity.birth_date}" if identity.birth_date else "",
            f"scanned {identity.study_date}" if identity.study_date else "",
        ]
        self.name.setText(summary.title)
        self.details.setText(" · ".join(filter(None, details)))
        self.synthetic.setVisible(summary.synthetic)
        study = [each for each in self._desk.worklist if each.study_id == summary.study_id]
        listed = sorted({(each.read_id, each.nodule_number) for each in (summary, *study)})
        if listed != self._listed:
            self._listed = listed
            while self.nodules.count():
                self.nodules.removeTab(0)
            for _, number in listed:
                self.nodules.addTab(str(number))
        self.nodules.setCurrentIndex(listed.index((summary.read_id, summary.nodule_number)))
