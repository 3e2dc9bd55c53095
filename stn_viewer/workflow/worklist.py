"""The worklist's session: what it lists, and opening a study from it."""

from psygnal import Signal

from stn_viewer.reading.session import ReadingSession
from stn_viewer.studies.records import Status, StudySummary
from stn_viewer.tasks import Task


class WorklistSession:
    changed = Signal()

    def __init__(self, session: ReadingSession) -> None:
        self._session, self._station = session, session.station
        self._searching = Task(self._station.worker, priority=1, finish_started=True)
        self.studies: list[StudySummary] = []
        self.text = ""
        self.status: Status | None = None
        self._station.studies_changed.connect(self.refresh)

    @property
    def open_row(self) -> int:
        """Where the open study is in the list, or -1."""
        ids, study = [each.study_id for each in self.studies], self._session.study
        return ids.index(study.study_id) if study and study.study_id in ids else -1

    def search(self, text: str, status: Status | None) -> None:
        self.text, self.status = text, status
        self.refresh()

    def refresh(self) -> None:
        self._searching.start(self._query, self._show, self._session.fail)

    def open(self, row: int) -> None:
        if 0 <= row < len(self.studies):
            self._session.open_study(self.studies[row].study_id)

    def open_first_match(self) -> None:
        def show(studies: list[StudySummary]) -> None:
            self._show(studies)
            self.open(0)

        self._station.worker.run(self._query, show, self._session.fail)

    def _query(self) -> list[StudySummary]:
        from stn_viewer.studies.worklist import search

        with self._station.workspace.transaction() as session:
            return search(session, self.text, self.status)

    def _show(self, studies: list[StudySummary]) -> None:
        self.studies = studies
        self.changed.emit()
