"""The app's use of the PACS. All of it is in the background, so a slow or absent server never blocks reading."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakSet

from PySide6.QtCore import QObject, QTimer, Signal

from engine.errors import UserError
from engine.imaging.scan import Identity
from stn_viewer.reading.study import OpenStudy
from stn_viewer.studies.pacs.settings import PacsSettings, load_settings, save_settings
from stn_viewer.studies.records import Imported
from stn_viewer.ui.kit.background import Background
from stn_viewer.ui.reading.desk import Desk
from stn_viewer.ui.studies.importer import CarryOn, Importer

if TYPE_CHECKING:
    from stn_viewer.studies.pacs.client import Pacs

Result = TypeVar("Result")

_RETRY_MS = 60_000


class PacsLink(QObject):
    changed = Signal()

    def __init__(self, desk: Desk, importer: Importer) -> None:
        super().__init__(desk)
        self._desk, self._importer = desk, importer
        self._asking, self._sending = Background(self), Background(self)
        self._connections: WeakSet[Pacs] = WeakSet()
        self._flushing = self._closing = False
        self._told = ""
        self.settings: PacsSettings | None = None
        try:
            self.settings = load_settings(desk.home)
        except UserError as error:
            message = str(error)
            QTimer.singleShot(0, self, lambda: desk.problem.emit(message))
        self.retry = QTimer(self, interval=_RETRY_MS)
        self.retry.timeout.connect(self._flush)
        self.retry.start()
        desk.ready.connect(self._flush)

    def close(self) -> None:
        self._closing = True
        self.retry.stop()
        for connection in list(self._connections):
            connection.abort()
        self._asking.close()
        self._sending.close()

    def set_up(self, settings: PacsSettings | None) -> None:
        save_settings(self._desk.home, settings)
        self.settings = settings
        self.changed.emit()
        self._flush()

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
                fetch_study(self._connect(settings), self._desk.workspace, study, carry_on) if itself else Imported(0)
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
                        self._connect(settings), self._desk.workspace, prior.identity, lambda _: not self._closing
                    )
                )
            return total

        self._importer.run(job, remote=True)

    def after_signing(self, study: OpenStudy) -> None:
        """A report that went to the PACS is always followed by its addenda."""
        if self.settings and study.summary.identity.patient_id:
            report_id = self._desk.workspace.report_id(study)
            if self.settings.send_on_signing or self._desk.workspace.outbox.latest(report_id):
                self.send(study)

    def send(self, study: OpenStudy) -> None:
        if not study.summary.identity.patient_id:
            self._desk.problem.emit("This study has no patient ID, so the PACS could not file its report.")
        elif self._required_settings():
            report_id = self._desk.workspace.report_id(study)
            self._told = ""
            self._desk.save(lambda: self._desk.workspace.outbox.queue(report_id))
            self._flush()

    def state_of(self, study: OpenStudy) -> str:
        sending = self._desk.workspace.outbox.latest(self._desk.workspace.report_id(study))
        if sending is None:
            return "Not sent to a PACS."
        if sending.sent:
            return "Stored in the PACS" + (
                "." if sending.addenda == len(study.addenda) else ", without the latest addendum."
            )
        return (
            f"Not sent yet: {sending.last_error}. It is tried again every minute." if sending.last_error else "Sending…"
        )

    def _required_settings(self) -> PacsSettings | None:
        if not self.settings:
            self._desk.problem.emit("No PACS is set up. Choose PACS, then Settings.")
        return self.settings

    def _connect(self, settings: PacsSettings) -> "Pacs":
        from stn_viewer.studies.pacs.client import Pacs  # pynetdicom is slow to import, and most windows never need it

        if self._closing:
            raise UserError("the app is closing")
        self._connections.add(pacs := Pacs(settings))
        return pacs

    def _flush(self) -> None:
        if not (settings := self.settings) or self._flushing:
            return

        def job() -> None:
            if self._desk.workspace.outbox.waiting():
                from stn_viewer.studies.pacs.transfers import send_waiting

                send_waiting(lambda: self._connect(settings), self._desk.workspace)

        self._flushing = True
        self._sending.run(job, lambda _: self._flushed(), self._flushed)

    def _flushed(self, trouble: str = "") -> None:
        self._flushing = False
        self.changed.emit()
        waiting = self._desk.workspace.outbox.waiting()
        if not trouble and any(not each.last_error for each in waiting):  # queued meanwhile
            self._flush()
        elif waiting and (reason := trouble or waiting[-1].last_error) != self._told:
            self._told = reason
            self._desk.problem.emit(
                f"A report has not reached the PACS: {reason}. It is kept, and will be tried again."
            )
