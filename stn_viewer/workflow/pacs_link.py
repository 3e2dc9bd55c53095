"""The app's use of the PACS. All of it is in the background, so a slow or absent server never blocks reading."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakSet

from engine.errors import UserError
from engine.imaging.scan import Identity
from stn_viewer.reading.session import ReadingSession
from stn_viewer.studies.pacs.settings import PacsSettings, load_settings, save_settings
from stn_viewer.studies.records import CarryOn, Imported
from stn_viewer.tasks import Task, Worker
from stn_viewer.workflow.importer import Importer

if TYPE_CHECKING:
    from stn_viewer.studies.pacs.client import Pacs

Result = TypeVar("Result")

_RETRY_SECONDS = 60


class PacsLink:
    def __init__(self, session: ReadingSession, importer: Importer) -> None:
        self._session, self._station, self._importer = session, session.station, importer
        self._asking, self._sending = Worker(self._station.loop), Worker(self._station.loop)
        self._timer = Task(self._sending, delay=_RETRY_SECONDS)
        self._connections: WeakSet[Pacs] = WeakSet()
        self._flushing = self._closing = False
        self._told = ""
        self.settings: PacsSettings | None = None
        try:
            self.settings = load_settings(self._station.home)
        except UserError as error:
            self._station.loop.post(partial(session.problem.emit, str(error)))
        self._station.ready.connect(self._retry)
        self._station.studies_changed.connect(self._flush)

    def close(self) -> None:
        self._closing = True
        for connection in list(self._connections):
            connection.abort()
        self._asking.close()
        self._sending.close()

    def set_up(self, settings: PacsSettings | None) -> None:
        save_settings(self._station.home, settings)
        self.settings = settings
        self._flush(retrying=True)

    def ask(
        self,
        settings: PacsSettings,
        question: Callable[["Pacs"], Result],
        done: Callable[[Result], None],
        failed: Callable[[str], None],
    ) -> None:
        self._asking.run(lambda: question(self._connect(settings)), done, failed)

    def fetch(self, study: Identity, *, itself: bool = True, priors: bool = True) -> None:
        if not (settings := self._required_settings()):
            return

        def job(carry_on: CarryOn) -> Imported:
            from stn_viewer.studies.pacs.transfers import fetch_study

            total = (
                fetch_study(self._connect(settings), self._station.workspace, study, carry_on)
                if itself
                else Imported(0)
            )
            try:
                earlier = self._connect(settings).priors(study) if priors else []
            except UserError as error:
                total.failures.append(f"The priors: {error}")
                return total
            if not (itself or earlier):
                raise UserError("The PACS has no earlier ultrasound of this patient.")
            for prior in earlier:
                total.absorb(
                    fetch_study(
                        self._connect(settings), self._station.workspace, prior.identity, lambda _: not self._closing
                    )
                )
            return total

        self._importer.run(job, remote=True)

    def _required_settings(self) -> PacsSettings | None:
        if not self.settings:
            self._session.problem.emit("No PACS is set up. Choose PACS, then Settings.")
        return self.settings

    def _connect(self, settings: PacsSettings) -> "Pacs":
        from stn_viewer.studies.pacs.client import Pacs  # pynetdicom is slow to import, and most windows never need it

        if self._closing:
            raise UserError("the app is closing")
        self._connections.add(pacs := Pacs(settings))
        return pacs

    def _flush(self, *, retrying: bool = False) -> None:
        if not (settings := self.settings) or self._flushing or not self._station.is_ready:
            return

        def job() -> list[str]:
            from stn_viewer.reporting.outbox import Outbox

            workspace, outcomes = self._station.workspace, []
            for sending in (outbox := Outbox(workspace)).waiting():
                if retrying or not sending.last_error:
                    from stn_viewer.reporting.dicom.structured_report import dicom_objects
                    from stn_viewer.reporting.documents import load_document

                    try:
                        with workspace.transaction() as session:
                            document = load_document(session, workspace.archive, sending.report_id)
                        self._connect(settings).store(dicom_objects(document))
                        outcomes.append("")
                    except UserError as error:
                        outcomes.append(str(error))
                    outbox.record(sending, outcomes[-1])
            return outcomes

        self._flushing = True
        self._sending.run(job, self._flushed, self._failed)

    def _retry(self) -> None:
        self._flush(retrying=True)
        self._timer.start(bool, lambda _: self._retry(), bool)

    def _flushed(self, outcomes: list[str]) -> None:
        self._flushing = False
        if outcomes:
            self._station.studies_changed.emit()
        if reason := next(filter(None, outcomes), ""):
            self._failed(reason)

    def _failed(self, reason: str) -> None:
        self._flushing = False
        if reason != self._told:
            self._told = reason
            self._session.problem.emit(f"A report has not been sent: {reason}. It is kept, and will be tried again.")
