"""The session for the open study's filing: its notices, its near matches, and putting right whose it is."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from psygnal import Signal

from engine.imaging.scan import Identity
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.studies.records import SIGNED, Notice, Patient, StudySummary
from stn_viewer.tasks import Task
from stn_viewer.workspace.users import Permission

if TYPE_CHECKING:  # the window shows before SQLAlchemy has been imported
    from stn_viewer.studies.rearranging import PastImport, Rearranger

Result = TypeVar("Result")
Done = Callable[[], object]
Failed = Callable[[str], object]


@dataclass(frozen=True)
class Filing:
    study_id: int = 0
    notices: tuple[Notice, ...] = ()
    near_matches: tuple[Patient, ...] = ()
    merged: tuple[Patient, ...] = ()  # every part of its patient, if there are several
    spellings: tuple[str, ...] = ()
    is_removed: bool = False


class Organiser:
    """Each command takes the id of the study that the user was looking at, since another may be open by then."""

    changed = Signal()

    def __init__(self, session: ReadingSession) -> None:
        self._session, self._station = session, session.station
        self._loading, self._searching = Task(self._station.worker), Task(self._station.worker)
        self.filing = Filing()
        session.changed.connect(self._follow_study)
        self._station.studies_changed.connect(self._load)

    @cached_property
    def _rearranger(self) -> "Rearranger":
        from stn_viewer.studies.rearranging import Rearranger

        return Rearranger(self._station.workspace)

    def why_not(self) -> str:
        """Why the open study cannot be rearranged."""
        if not (study := self._session.study) or self._session.is_opening:
            return "No study is open."
        user = self._station.workspace.user
        if not user.may(Permission.READ):
            return f"As {user.role}, you may look at a study but not change it."
        if study.summary.status in SIGNED and not user.may(Permission.ADMINISTER):
            return "This study is signed, so that needs an administrator."
        return ""

    def find_patients(self, text: str, done: Callable[[list[Patient]], object]) -> None:
        def work() -> list[Patient]:
            from stn_viewer.studies.worklist import find_patients

            with self._station.workspace.transaction() as session:
                return find_patients(session, text) if text.strip() else []

        self._searching.start(work, done, self._session.problem.emit)

    def find_studies(self, text: str, done: Callable[[list[StudySummary]], object]) -> None:
        def work() -> list[StudySummary]:
            from stn_viewer.studies.worklist import search

            with self._station.workspace.transaction() as session:
                return search(session, text)

        self._searching.start(work, done, self._session.problem.emit)

    def last_import(self, done: Callable[["PastImport | None"], object]) -> None:
        self._station.worker.run(lambda: self._rearranger.last_import(), done, self._session.problem.emit)

    def change_identity(self, study_id: int, identity: Identity, done: Done, failed: Failed) -> None:
        self._run(lambda: self._rearranger.change_identity(study_id, identity), lambda _: done(), failed)

    def move(self, study_id: int, patient: Patient, day: date | None, done: Done, failed: Failed) -> None:
        self._run(lambda: self._rearranger.move(study_id, patient.patient_row, day), lambda _: done(), failed)

    def split(self, study_id: int, image_ids: Collection[int], done: Done, failed: Failed) -> None:
        self._run(lambda: self._rearranger.split(study_id, image_ids), self._then_open(done), failed)

    def merge(self, study_id: int, other_id: int, done: Done, failed: Failed) -> None:
        self._run(lambda: self._rearranger.merge(study_id, other_id), self._then_open(done), failed)

    def remove(self, study_id: int, done: Done, failed: Failed) -> None:
        self._run(lambda: self._rearranger.remove(study_id), lambda _: self._close_any([study_id], done), failed)

    def put_back(self, study_id: int) -> None:
        self._run(lambda: self._rearranger.put_back(study_id))

    def undo_import(self, import_id: int, done: Done, failed: Failed) -> None:
        self._run(lambda: self._rearranger.undo_import(import_id), lambda ids: self._close_any(ids, done), failed)

    def merge_patients(self, study_id: int, other: Patient, done: Done = bool, failed: Failed | None = None) -> None:
        self._run(lambda: self._rearranger.merge_patients(study_id, other.patient_row), lambda _: done(), failed)

    def part_patient(self, patient: Patient, done: Done, failed: Failed) -> None:
        self._run(lambda: self._rearranger.part_patient(patient.patient_row), lambda _: done(), failed)

    def mark_distinct(self, study_id: int, other: Patient) -> None:
        self._run(lambda: self._rearranger.mark_distinct(study_id, other.patient_row))

    def dismiss(self, notice: Notice) -> None:
        self._run(lambda: self._rearranger.dismiss(notice.notice_id))

    def _run(
        self, work: Callable[[], Result], done: Callable[[Result], object] = bool, failed: Failed | None = None
    ) -> None:
        def finish(result: Result) -> None:
            done(result)
            self._station.studies_changed.emit()

        refuse = failed or (lambda why: self._session.problem.emit(f"That was not done: {why}."))
        if self._session.finish_typing():
            self._station.worker.run(work, finish, refuse)
        else:
            refuse("first correct what was being typed in the window")

    def _then_open(self, done: Done) -> Callable[[int], None]:
        def open_study(study_id: int) -> None:
            done()
            self._session.open_study(study_id)

        return open_study

    def _close_any(self, study_ids: Collection[int], done: Done) -> None:
        if self._session.study and self._session.study.study_id in study_ids:
            self._session.close_study()
        done()

    def _follow_study(self) -> None:
        if (study_id := self._session.study.study_id if self._session.study else 0) != self.filing.study_id:
            self._show(Filing(study_id))
            self._load()

    def _load(self) -> None:
        if study_id := self.filing.study_id:
            self._loading.start(lambda: self._read(study_id), self._show, self._session.problem.emit)
        else:
            self._loading.cancel()

    def _read(self, study_id: int) -> Filing:
        from stn_viewer.studies import patients
        from stn_viewer.studies.notices import notices_of
        from stn_viewer.studies.records import Purpose
        from stn_viewer.workspace.tables.studies import StudyRow

        with self._station.workspace.transaction() as session:
            study = session.get_one(StudyRow, study_id)
            rows = patients.rows_of_person(session, study.patient)
            return Filing(
                study_id,
                tuple(notices_of(session, study)),
                tuple(patients.near_matches(session, study)),
                tuple(patients.patient_of(session, row) for row in rows) if len(rows) > 1 else (),
                tuple(dict.fromkeys(name for row in rows for name in (row.name, *row.spellings) if name)),
                study.purpose == Purpose.REMOVED,
            )

    def _show(self, filing: Filing) -> None:
        if filing != self.filing:
            self.filing = filing
            self.changed.emit()
