"""The worklist, with the commands for files, studies and the PACS."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QWidget

from stn_viewer.reading.session import ReadingSession
from stn_viewer.studies.records import MOST_LISTED, Status, StudySummary
from stn_viewer.ui.kit import dialogs
from stn_viewer.ui.kit.commands import Command
from stn_viewer.ui.kit.fields import Choice
from stn_viewer.ui.kit.widgets import column, label
from stn_viewer.ui.pacs.dialogs import SearchSheet, SettingsSheet
from stn_viewer.workflow.importer import Importer
from stn_viewer.workflow.pacs_link import PacsLink
from stn_viewer.workflow.worklist import WorklistSession

_FILTERS: dict[object, str] = {None: "All studies", **{status: status.capitalize() for status in Status}}


class StudiesPanel(QWidget):
    def __init__(self, session: ReadingSession) -> None:
        super().__init__()
        self._session = session
        self.worklist, self.importer = WorklistSession(session), Importer(session)
        self.pacs = PacsLink(session, self.importer)
        self.open_paths, self.open_view = self.importer.open_paths, self.importer.open_view
        self.is_loading, self.table_offered = self.importer.is_loading, self.importer.table_offered
        self._shown: list[StudySummary] = []
        self.search = QLineEdit(placeholderText="Name, ID or date [Ctrl+F]")
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.status = Choice(self._filter)
        self.status.present(_FILTERS, None)
        self.note = label(role="small", wrap=True)
        self.list = QListWidget()
        self.list.setUniformItemSizes(True)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.itemPressed.connect(lambda _: self.worklist.open(self.list.currentRow()))
        self.setLayout(column(self.search, self.status, self.note, self.list, spacing=4))
        self.search.textChanged.connect(lambda text: self.worklist.search(text, self.worklist.status))
        self.worklist.changed.connect(self._show)
        session.changed.connect(self._mark_open_study)

    def commands(self) -> Iterator[Command]:
        yield Command("file.open", "File", "Open views or a zip…", "Ctrl+O", self.choose_files)
        yield Command("file.folder", "File", "Open a folder…", "Ctrl+Shift+O", self.choose_folder)
        yield Command("study.search", "Study", "Search the worklist", "Ctrl+F", self.start_search)
        yield Command("study.previous", "Study", "Previous study", "PgUp", partial(self._step, -1))
        yield Command("study.next", "Study", "Next study", "PgDown", partial(self._step, 1))
        yield Command("pacs.search", "PACS", "Search…", "Ctrl+P", self.search_pacs)
        yield Command("pacs.priors", "PACS", "Retrieve this patient's priors", "", self._priors, self._why_no_study)
        yield Command("pacs.settings", "PACS", "Settings…", "", lambda: SettingsSheet(self.pacs, self).open())

    def shut_down(self) -> None:
        self.pacs.close()
        self.importer.close()

    def choose_files(self) -> None:
        dialogs.choose_files(self, "Open a nodule's views, a zip or a DICOMDIR", self.open_paths, several=True)

    def choose_folder(self) -> None:
        dialogs.choose_folder(self, "Open a folder of studies", lambda folder: self.open_paths([folder]))

    def search_pacs(self) -> None:
        (SearchSheet if self.pacs.settings else SettingsSheet)(self.pacs, self).open()

    def start_search(self) -> None:
        self.show()
        self.search.setFocus()
        self.search.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """From the search field: Enter opens the first match."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.window().setFocus()
            self.worklist.open_first_match()

    def _why_no_study(self) -> str:
        return "" if self._session.study else "No study is open."

    def _priors(self) -> None:
        if study := self._session.study:
            self.pacs.fetch(study.summary.identity, itself=False)

    def _step(self, rows: int) -> None:
        self.worklist.open(self.worklist.open_row + rows)

    def _filter(self, status: object) -> None:
        self.worklist.search(self.search.text(), Status(str(status)) if status else None)

    def _show(self) -> None:
        if (studies := self.worklist.studies) != self._shown:
            self._shown = studies
            self.list.clear()
            self.list.addItems(
                [f"{each.title}\n{each.identity.study_date or 'No date'} · {each.status}" for each in studies]
            )
        narrowed = self.worklist.text or self.worklist.status
        empty = "No study matches." if narrowed else "Studies that you open are listed here."
        self.note.setText(
            f"The latest {MOST_LISTED}. Search for others." if len(studies) == MOST_LISTED else "" if studies else empty
        )
        self.note.setVisible(bool(self.note.text()))
        self._mark_open_study()

    def _mark_open_study(self) -> None:
        self.list.setCurrentRow(self.worklist.open_row)
