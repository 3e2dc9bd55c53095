"""The workspace's studies, to search and to open."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QWidget

from stn_viewer.studies.records import MOST_LISTED, Status, StudySummary
from stn_viewer.ui.kit.fields import Choice
from stn_viewer.ui.kit.widgets import column, label
from stn_viewer.ui.reading.desk import Desk

_FILTERS: dict[object, str] = {None: "All studies", **{status: status.capitalize() for status in Status}}


class WorklistPanel(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.studies: list[StudySummary] = []
        self._status: Status | None = None
        self._searching = self._stale = False
        self.search = QLineEdit(placeholderText="Name, ID or date [Ctrl+F]")
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.status = Choice(self._filter)
        self.status.present(_FILTERS, None)
        self.note = label(role="small", wrap=True)
        self.list = QListWidget()
        self.list.setUniformItemSizes(True)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.itemPressed.connect(lambda _: self._open_row(self.list.currentRow()))
        self.setLayout(column(self.search, self.status, self.note, self.list, spacing=4))
        self.search.textChanged.connect(self._query)
        desk.studies_changed.connect(self._query)
        desk.saved.connect(self._note_first_edit)
        desk.changed.connect(self._mark_open_study)

    def step(self, rows: int) -> None:
        self._open_row(self.list.currentRow() + rows)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """From the search field: Enter opens the first match."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.window().setFocus()
            text, status, workspace = self.search.text(), self._status, self._desk.workspace
            self._desk.background.run(lambda: workspace.worklist(text, status), self._open_first, self._desk.fail)

    def _open_first(self, studies: list[StudySummary]) -> None:
        if studies:
            self._desk.open_study(studies[0].study_id)

    def _open_row(self, row: int) -> None:
        if 0 <= row < len(self.studies):
            self.list.setCurrentRow(row)
            self._desk.open_study(self.studies[row].study_id)

    def _filter(self, status: object) -> None:
        self._status = Status(str(status)) if status else None
        self._query()

    def _note_first_edit(self) -> None:
        row = self.list.currentRow()
        if row < 0 or self.studies[row].status is Status.UNREAD:
            self._query()

    def _query(self) -> None:
        self._stale = self._searching
        if not self._searching:
            self._searching, text, status = True, self.search.text(), self._status
            self._desk.background.run(lambda: self._desk.workspace.worklist(text, status), self._show, self._fail)

    def _fail(self, message: str) -> None:
        self._searching = False
        self._desk.fail(message)

    def _show(self, studies: list[StudySummary]) -> None:
        self._searching = False
        if studies != self.studies:
            self.studies = studies
            self.list.clear()
            self.list.addItems(
                [f"{each.title}\n{each.identity.study_date or 'No date'} · {each.status}" for each in studies]
            )
        empty = "No study matches." if self.search.text() or self._status else "Studies that you open are listed here."
        self.note.setText(
            f"The latest {MOST_LISTED}. Search for others." if len(studies) == MOST_LISTED else "" if studies else empty
        )
        self.note.setVisible(bool(self.note.text()))
        self._mark_open_study()
        if self._stale:
            self._query()

    def _mark_open_study(self) -> None:
        ids, study = [each.study_id for each in self.studies], self._desk.study
        self.list.setCurrentRow(ids.index(study.summary.study_id) if study and study.summary.study_id in ids else -1)
