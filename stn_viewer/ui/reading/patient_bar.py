"""Whose images are on screen, which nodule, and which tool."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTabBar, QWidget

from engine.tirads import score
from stn_viewer.reading.read import Read
from stn_viewer.studies.records import display_name
from stn_viewer.ui.kit.widgets import ElidedLabel, button, column, label, row
from stn_viewer.ui.reading.desk import Desk
from stn_viewer.ui.viewer.canvas import Tool

TOOL_KEYS = dict(zip(Tool, ("F3", "F4", "F5"), strict=True))


class PatientBar(QWidget):
    def __init__(self, desk: Desk, use_tool: Callable[[Tool], None]) -> None:
        super().__init__()
        self._desk = desk
        self.name, self.details = ElidedLabel("patient"), ElidedLabel("muted")
        self.synthetic, self.signed = label("SYNTHETIC", "badge"), label("SIGNED", "badge signed")
        self.nodules = QTabBar(drawBase=False, expanding=False)
        self.nodules.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.nodules.tabBarClicked.connect(self._open_tab)
        self.add = button("+", desk.add_nodule, "small", "Another nodule (Ctrl+N)")
        self.remove = button(
            "No nodule",
            partial(desk.editor.set, "no nodule", removed=True),
            "small",
            "This one is not a nodule (Ctrl+D)",
        )
        self.tools = {tool: button(tool, partial(use_tool, tool), "small", key) for tool, key in TOOL_KEYS.items()}
        for each in self.tools.values():
            each.setCheckable(True)
        patient = row(self.name, self.synthetic, self.signed, self.details, None, spacing=10)
        nodules = row(
            label("Nodule ", "muted"), self.nodules, self.add, self.remove, None, *self.tools.values(), spacing=3
        )
        self.setLayout(column(patient, nodules, spacing=3))
        desk.changed.connect(self._refresh)

    def _open_tab(self, tab: int) -> None:
        if self._desk.study and tab >= 0:
            self._desk.select(self._desk.study.nodules[tab])

    def _refresh(self) -> None:
        study, opened = self._desk.study, self._desk.opened
        self.synthetic.setVisible(bool(study and study.summary.synthetic))
        self.signed.setVisible(self._desk.is_signed)
        self.add.setEnabled(bool(study) and not self._desk.is_signed)
        for each in (self.remove, *self.tools.values()):
            each.setEnabled(self._desk.can_edit)
        if not (study and opened):
            self.name.setText(next((display_name(each.scan.identity) for each in self._desk.first_look.values()), ""))
            return
        identity = study.summary.identity
        details = [
            f"ID {identity.patient_id}" if identity.patient_id else "No patient ID",
            f"born {identity.birth_date}" if identity.birth_date else "",
            f"scanned {identity.study_date}" if identity.study_date else "",
        ]
        self.name.setText(study.summary.title)
        self.details.setText(" · ".join(filter(None, details)))
        texts = [f"{nodule.number}{_state(nodule.read)}" for nodule in study.nodules]
        if texts != [self.nodules.tabText(tab) for tab in range(self.nodules.count())]:
            while self.nodules.count():
                self.nodules.removeTab(0)
            for text in texts:
                self.nodules.addTab(text)
            self.nodules.setUsesScrollButtons(len(texts) > 4)
        self.nodules.setCurrentIndex(study.nodules.index(opened))


def _state(read: Read) -> str:
    state = "none" if read.removed else score(read.findings).level
    return f" · {state}" if state else ""
