"""The app's session with the PACS and the RIS. It works in the background, so no server ever blocks reading."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakSet

from engine.errors import UserError
from engine.imaging.scan import Identity
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reporting.ris.settings import RisSettings, load_ris_settings, save_ris_settings
from stn_viewer.studies.pacs.settings import PacsSettings, Unreachable, load_settings, save_settings
from stn_viewer.studies.records import CarryOn, Imported
from stn_viewer.tasks import Task, Worker
from stn_viewer.workflow.importer import Importer

if TYPE_CHECKING:  # pydicom and pynetdicom are slow to import, and most windows never need them
    from stn_viewer.studies.pacs.client import Found, FoundStudy, Pacs

Result = TypeVar("Result")
Failed = Callable[[str], object]

_RETRY_SECONDS = 60


class PacsLink:
    def __init__(self, session: ReadingSession, importer: Importer) -> None:
        self._session, self._station, self._importer = session, session.station, importer
        self._asker, self._sender = Worker(self._station.loop), Worker(self._station.loop)
        self._asking, self._waiting = Task(self._asker), Task(self._sender, delay=_RETRY_SECONDS)
        self._sending_new = Task(self._sender, finish_started=True)
        self._connections: WeakSet[Pacs] = WeakSet()
        self._closing = False
        self._told = ""
        self.settings, self.ris_settings = self._loaded(load_settings), self._loaded(load_ris_settings)
        self._station.ready.connect(self.retry)
        self._station.studies_changed.connect(self._send_new)

    def close(self) -> None:
        self._closing = True
        for connection in list(self._connections):
            connection.abort()
        self._asker.close()
        self._sender.close()

    def set_up(self, settings: PacsSettings | None) -> None:
        save_settings(self._station.home, settings)
        self.settings = settings
        self.retry()

    def set_up_ris(self, settings: RisSettings | None) -> None:
        save_ris_settings(self._station.home, settings)
        self.ris_settings = settings
        self.retry()

    def test(self, settings: PacsSettings, done: Callable[[None], object], failed: Failed) -> None:
        self._asking.start(lambda: self._connect(settings).echo(), done, failed)

    def test_ris(self, settings: RisSettings, done: Callable[[None], object], failed: Failed) -> None:
        def work() -> None:
            from stn_viewer.reporting.ris.mllp import check_connection

            check_connection(settings)

        self._asking.start(work, done, failed)

    def search(
        self,
        patient_id: str,
        name: str,
        days: Sequence[date],
        accession: str,
        done: Callable[["Found"], object],
        failed: Failed,
    ) -> None:
        if settings := self._required_settings():
            self._asking.start(lambda: self._connect(settings).find(patient_id, name, days, accession), done, failed)

    def fetch(self, studies: Sequence["FoundStudy"], *, priors: bool = True) -> None:
        """All of them before any of their priors."""
        if not (settings := self._required_settings()):
            return

        def job(carry_on: CarryOn) -> Imported:
            from stn_viewer.studies.pacs.transfers import fetch_priors, fetch_study

            pacs, workspace, total = self._connect(settings), self._station.workspace, Imported(0)
            for study in studies:
                total.absorb(fetch_study(pacs, workspace, study, carry_on))
            for study in studies if priors else ():
                try:
                    total.absorb(fetch_priors(pacs, workspace, study.identity, lambda _: not self._closing))
                except UserError as error:
                    total.failures.append(f"The priors: {error}")
            return total

        self._importer.run(job, remote=True)

    def fetch_priors(self, study: Identity) -> None:
        if not (settings := self._required_settings()):
            return

        def job(_carry_on: CarryOn) -> Imported:
            from stn_viewer.studies.pacs.transfers import fetch_priors

            if not (study.patient_id and study.study_date):
                raise UserError("This study needs a patient ID and a date first. Give them from the Study menu.")
            result = fetch_priors(self._connect(settings), self._station.workspace, study, lambda _: not self._closing)
            if not result.total:
                raise UserError("The PACS has no earlier ultrasound of this patient's neck.")
            return result

        self._importer.run(job, remote=True)

    def retry(self) -> None:
        """Send all that waits in the outbox, now and every minute."""
        if self.settings or self.ris_settings:
            self._sender.run(partial(self._send, retrying=True), self._sent, self._tell)
            self._waiting.start(bool, lambda _: self.retry(), bool)

    def _send_new(self) -> None:
        if self.settings or self.ris_settings:
            self._sending_new.start(partial(self._send, retrying=False), self._sent, self._tell)

    def _send(self, *, retrying: bool) -> list[str]:
        from stn_viewer.workflow.sending import send_waiting

        return send_waiting(self._station.workspace, self._connect, retrying=retrying)

    def _sent(self, failures: list[str]) -> None:
        if failures:
            self._station.studies_changed.emit()
            self._tell(next(filter(None, failures), ""))

    def _tell(self, reason: str) -> None:
        if reason and reason != self._told:
            self._session.problem.emit(f"A report has not been sent: {reason}. It is kept, and will be tried again.")
        self._told = reason

    def _loaded(self, load: Callable[[Path], Result]) -> Result | None:
        try:
            return load(self._station.home)
        except UserError as error:
            self._station.loop.post(partial(self._session.problem.emit, str(error)))
            return None

    def _required_settings(self) -> PacsSettings | None:
        if not self.settings:
            self._session.problem.emit("No PACS is set up. Choose PACS, then Settings.")
        return self.settings

    def _connect(self, settings: PacsSettings) -> "Pacs":
        from stn_viewer.studies.pacs.client import connect

        if self._closing:
            raise Unreachable("the app was closing")
        self._connections.add(pacs := connect(settings))
        return pacs
