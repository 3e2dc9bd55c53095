"""The service's jobs, and the threads that repeat them. All its state is on disk, so it may be killed at any moment."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from datetime import date
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import select

from engine import cli
from engine.errors import UserError
from stn_viewer.studies.notices import NoticeKind, add_notice, settle_quiet_studies
from stn_viewer.studies.pacs.client import connect
from stn_viewer.studies.pacs.settings import load_settings
from stn_viewer.studies.pacs.transfers import fetch_priors
from stn_viewer.studies.patients import identity_of
from stn_viewer.studies.records import Origin, Status
from stn_viewer.workflow.preparation import Preparation
from stn_viewer.workflow.sending import send_waiting
from stn_viewer.workflow.service.settings import ServiceSettings
from stn_viewer.workflow.service.sources import UNATTENDED, Poller, Pushes, WatchedFolder, log_import
from stn_viewer.workflow.waited_model import WaitedModel
from stn_viewer.workspace.folders import writing_to
from stn_viewer.workspace.layout import INCOMING_FOLDER
from stn_viewer.workspace.tables.studies import StudyRow
from stn_viewer.workspace.workspace import Workspace

_BRISK_SECONDS, _STEADY_SECONDS, _RETRY_SECONDS = 0.5, 3, 60


class Service:
    def __init__(
        self,
        workspace: Workspace,
        settings: ServiceSettings,
        model_in_use: Callable[[], Path | None],
        encoder: Path | None = None,
    ) -> None:
        self._workspace, self._settings, self._pacs = workspace, settings, load_settings(workspace.home)
        self._model_in_use, self._encoder = model_in_use, encoder
        self._preparation = Preparation(workspace, WaitedModel(model_in_use(), encoder))
        self._incoming = workspace.home / INCOMING_FOLDER
        if settings.poll and not self._pacs:
            raise UserError("polling needs a PACS; set one up in the app, under PACS, then Settings")
        if settings.watch and workspace.home.is_relative_to(settings.watch.folder.resolve()):
            raise UserError("the watched folder holds the workspace itself; choose another")

    def run(self) -> None:
        """Until the process is ended."""
        workspace, settings = self._workspace, self._settings
        with ExitStack() as stack:
            with writing_to(self._incoming):
                self._incoming.mkdir(mode=0o700, exist_ok=True)
                try:
                    stack.enter_context(FileLock(self._incoming / "lock", mode=0o600, blocking=False))
                except Timeout:
                    raise UserError(f"a service is already running for {workspace.home}") from None
                pushes = Pushes(workspace, self._incoming, settings.quiet_seconds)
            if settings.listen:
                stack.enter_context(pushes.listen(settings.listen))
            if settings.watch:
                watched = WatchedFolder(workspace, settings.watch.folder, self._incoming, settings.quiet_seconds)
                _in_background("Watching", watched.import_new, _STEADY_SECONDS)
            if self._pacs:
                # One thread, since C-MOVE has one port.
                _in_background("The PACS", self._pacs_job(), _STEADY_SECONDS, _RETRY_SECONDS)
            _in_background("Preparing", self.prepare, _BRISK_SECONDS)
            _in_background("Sending", self._sending_job(), _STEADY_SECONDS)
            cli.say("The service is running.")
            _repeat("Importing", lambda: self._file(pushes), _BRISK_SECONDS, _STEADY_SECONDS)

    def prepare(self) -> None:
        if (model := self._model_in_use()) != self._preparation.model.folder:
            self._preparation.model.close()
            self._preparation = Preparation(self._workspace, WaitedModel(model, self._encoder))
        for study_id in self._preparation.prepare_all():
            cli.say(f"Study {study_id} is prepared.")

    def fetch_wanted_priors(self) -> None:
        workspace = self._workspace
        if not (self._pacs and self._settings.priors):
            return
        with workspace.transaction() as session:
            wanting = select(StudyRow).where(StudyRow.wants_priors, StudyRow.status != Status.RECEIVING.value)
            studies = {study.id: identity_of(study) for study in session.scalars(wanting.order_by(StudyRow.id.desc()))}
        for study_id, identity in studies.items():
            delivery = replace(UNATTENDED, origin=Origin.PACS)
            log_import("Priors", result := fetch_priors(connect(self._pacs), workspace, identity, delivery=delivery))
            with workspace.transaction(writing=True) as session:
                session.get_one(StudyRow, study_id).wants_priors = False
                if result.failures:
                    text = f"A prior did not arrive whole; retrieve the priors again. {result.failures[0]}."
                    add_notice(session, study_id, NoticeKind.PRIORS, text)

    def _file(self, pushes: Pushes) -> None:
        pushes.import_waiting()
        if not pushes.has_waiting():
            settle_quiet_studies(self._workspace)

    def _pacs_job(self) -> Callable[[], None]:
        poll, polled_at = self._settings.poll, -float("inf")
        poller = Poller(self._workspace, poll, self._incoming) if poll else None

        def job() -> None:
            nonlocal polled_at
            try:
                if poller and poll and self._pacs and time.monotonic() - polled_at >= poll.every_seconds:
                    polled_at = time.monotonic()
                    poller.fetch_new(connect(self._pacs), date.today())
            finally:
                self.fetch_wanted_priors()

        return job

    def _sending_job(self) -> Callable[[], None]:
        retried_at = -float("inf")

        def job() -> None:
            nonlocal retried_at
            if retrying := time.monotonic() - retried_at >= _RETRY_SECONDS:
                retried_at = time.monotonic()
            failures = send_waiting(self._workspace, connect, retrying=retrying)
            if failures:  # a server's reason may name the patient, so it stays in the outbox
                cli.say(f"Sending: {failures.count('')} of {len(failures)} arrived.")

        return job


def _in_background(name: str, job: Callable[[], None], seconds: float, after_failure: float = _STEADY_SECONDS) -> None:
    threading.Thread(target=_repeat, args=(name, job, seconds, after_failure), name=name, daemon=True).start()


def _repeat(name: str, job: Callable[[], None], seconds: float, after_failure: float) -> None:
    """A failure is said once, and the job is tried again."""
    said = ""
    while True:
        try:
            job()
            failure = ""
        except UserError as error:
            failure = str(error)
        except Exception as error:  # its message may quote a patient's data
            failure = f"it failed unexpectedly ({type(error).__name__})"
        if failure and failure != said:
            cli.say(f"{name}: {failure}")
        said = failure
        time.sleep(after_failure if failure else seconds)
