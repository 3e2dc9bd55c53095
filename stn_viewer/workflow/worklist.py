"""The worklist's session: what it lists, and opening a study from it."""

from datetime import date
from functools import partial

from psygnal import Signal

from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.studies.records import Listing, Status, WorklistEntry
from stn_viewer.tasks import Task


class WorklistSession:
    changed = Signal()

    def __init__(self, session: ReadingSession) -> None:
        self._session, self._station = session, session.station
        self._searching = Task(self._station.worker, priority=1, finish_started=True)
        self.entries: list[WorklistEntry] = []
        self.text = ""
        self.shown: Status | Listing = Listing.ALL
        self._left_at = 0  # the open study's row, when it was last in the list
        self._station.studies_changed.connect(self.refresh)

    @property
    def open_row(self) -> int:
        """Where the open study is in the list, or -1."""
        ids, study = [each.summary.study_id for each in self.entries], self._session.study
        return ids.index(study.study_id) if study and study.study_id in ids else -1

    def search(self, text: str, shown: Status | Listing) -> None:
        self.text, self.shown = text, shown
        self.refresh()

    def refresh(self) -> None:
        self._searching.start(partial(self._query, self.text, self.shown), self._show, self._session.problem.emit)

    def open(self, row: int) -> None:
        if 0 <= row < len(self.entries):
            self._session.open_study(self.entries[row].summary.study_id)

    def step(self, rows: int) -> None:
        """A study leaves the list of unread ones as it is read, and the next one takes its row."""
        row = self.open_row + rows if self.open_row >= 0 else self._left_at + min(rows, 0)
        if 0 <= row < len(self.entries):
            self.open(row)
        else:
            self._session.busy.emit(f"There is no {'next' if rows > 0 else 'previous'} study in the worklist.")

    def open_first_match(self) -> None:
        def show(entries: list[WorklistEntry]) -> None:
            self._show(entries)
            self.open(0)

        self._station.worker.run(partial(self._query, self.text, self.shown), show, self._session.problem.emit)

    def _query(self, text: str, shown: Status | Listing) -> list[WorklistEntry]:
        from stn_viewer.studies.worklist import entries

        with self._station.workspace.transaction() as session:
            return entries(session, text, shown, date.today())

    def _show(self, entries: list[WorklistEntry]) -> None:
        if self.open_row >= 0:
            self._left_at = self.open_row
        self.entries = entries
        self.changed.emit()
