"""Every read in the workspace, to reopen with a click."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from engine.tirads import Findings, score
from stn_viewer.review.records import ReadSummary
from stn_viewer.ui.desk import Desk
from stn_viewer.ui.widgets import column, label


class WorklistPanel(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._rows: dict[int, int] = {}
        self.list = QListWidget()
        self.list.setUniformItemSizes(True)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.itemPressed.connect(lambda _: self._open_row(self.list.currentRow()))
        self.setFixedWidth(186)
        self.setLayout(column(label("WORKLIST", "title"), self.list, margin=6))
        desk.worklist_changed.connect(self._rebuild)
        desk.changed.connect(self._mark_open_read)

    def step(self, rows: int) -> None:
        self._open_row(self.list.currentRow() + rows)

    def _open_row(self, row: int) -> None:
        if 0 <= row < self.list.count():
            self.list.setCurrentRow(row)
            self._desk.open_read(self._desk.worklist[row].read_id)

    def _rebuild(self) -> None:
        self.list.clear()
        self._rows = {summary.read_id: row for row, summary in enumerate(self._desk.worklist)}
        for summary in self._desk.worklist:
            self.list.addItem(QListWidgetItem(_text(summary, summary.findings)))
        self._mark_open_read()

    def _mark_open_read(self) -> None:
        opened = self._desk.opened
        row = self._rows.get(opened.summary.read_id, -1) if opened else -1
        self.list.setCurrentRow(row)
        if opened and row >= 0:
            self.list.item(row).setText(_text(opened.summary, opened.read.findings))


def _text(summary: ReadSummary, findings: Findings) -> str:
    status = score(findings).level or ("in progress" if findings.known() else "not read")
    return f"{summary.title}\nNodule {summary.nodule_number} · {status}"
