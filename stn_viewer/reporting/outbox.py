"""Versions of reports on their way to the PACS and the RIS. Each stays here until it has arrived."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from engine.errors import UserError
from stn_viewer.reading.store.rows import load_version
from stn_viewer.reporting.ris.settings import load_ris_settings
from stn_viewer.studies.pacs.settings import load_settings
from stn_viewer.studies.patients import identity_of
from stn_viewer.studies.records import Purpose
from stn_viewer.workspace.people import log_event
from stn_viewer.workspace.tables.base import now
from stn_viewer.workspace.tables.reading import ReadRow, ReportRow
from stn_viewer.workspace.tables.studies import ClaimRow, SendingRow, StudyRow
from stn_viewer.workspace.workspace import Workspace

_CLAIM_LASTS = timedelta(minutes=2)


class Destination(StrEnum):
    PACS = "pacs"
    RIS = "ris"


@dataclass(frozen=True)
class Sending:
    sending_id: int
    report_id: int
    destination: Destination
    last_error: str
    sent: bool

    @property
    def state(self) -> str:
        where = f"the {self.destination.upper()}"
        if self.sent:
            return f"Sent to {where}."
        if self.last_error:
            return f"Not sent to {where} yet: {self.last_error}. It is tried again every minute."
        return f"Waiting to be sent to {where}."


class Outbox:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def queue_signed(self, session: Session, report_id: int) -> None:
        """Inside the signing transaction. An amendment always follows an earlier version to wherever that went."""
        if _why_unsendable(session, report_id):
            return
        read_id = session.get_one(ReportRow, report_id).read_id
        earlier = select(SendingRow.destination).join(ReportRow).where(ReportRow.read_id == read_id)
        automatic = {destination for destination, on_signing in self._set_up().items() if on_signing}
        for destination in sorted(automatic | set(map(Destination, session.scalars(earlier)))):
            _queue(session, report_id, destination)

    def send(self, report_id: int) -> None:
        """By hand, to wherever is set up. Sending again sends the same objects again."""
        if not (destinations := self._set_up()):
            raise UserError("no PACS or RIS is set up; choose PACS, then Settings")
        with self._workspace.transaction(writing=True) as session:
            if reason := _why_unsendable(session, report_id):
                raise UserError(reason)
            for destination in destinations:
                _queue(session, report_id, destination)

    def state_of(self, report_id: int) -> str:
        return " ".join(each.state for each in self._list(report_id=report_id)) or "Not sent."

    def waiting(self) -> list[Sending]:
        return self._list(sent_at=None)

    def claim(self, sending: Sending) -> bool:
        """Whether this seat should send it now. No other may be sending any version of that report there."""
        with self._workspace.transaction(writing=True) as session:
            session.execute(delete(ClaimRow).where(ClaimRow.until < now()))
            if not (row := session.get(SendingRow, sending.sending_id)) or row.sent_at:
                return False
            versions = _versions_to(session, row)
            if any(each.sent_at and each.report_id > row.report_id for each in versions):
                session.delete(row)  # it would overwrite its own correction
                return False
            if session.scalar(select(ClaimRow.id).where(ClaimRow.sending_id.in_([each.id for each in versions]))):
                return False
            session.add(ClaimRow(sending_id=row.id, until=now() + _CLAIM_LASTS))
            return True

    def record(self, sending: Sending, error: str) -> None:
        with self._workspace.transaction(writing=True) as session:
            session.execute(delete(ClaimRow).filter_by(sending_id=sending.sending_id))
            if not (row := session.get(SendingRow, sending.sending_id)):  # its study was removed meanwhile
                return
            row.last_error, row.sent_at = error, None if error else now()
            if not error:
                study_id, details = _read_of(session, row.report_id).study_id, {"report": row.report_id}
                log_event(session, self._workspace.user, "sent a report", study_id, to=row.destination, **details)

    def _set_up(self) -> dict[Destination, bool]:
        """Each destination that has settings, and whether it gets every report on signing."""
        found = {}
        for destination, load in ((Destination.PACS, load_settings), (Destination.RIS, load_ris_settings)):
            with suppress(UserError):  # damaged settings must not stop a signature, and the window has said so
                if settings := load(self._workspace.home):
                    found[destination] = settings.send_on_signing
        return found

    def _list(self, **where: object) -> list[Sending]:
        with self._workspace.transaction() as session:
            rows = session.scalars(select(SendingRow).filter_by(**where).order_by(SendingRow.report_id, SendingRow.id))
            return [
                Sending(row.id, row.report_id, Destination(row.destination), row.last_error, row.sent_at is not None)
                for row in rows
            ]


def _read_of(session: Session, report_id: int) -> ReadRow:
    return session.get_one(ReadRow, session.get_one(ReportRow, report_id).read_id)


def _versions_to(session: Session, row: SendingRow) -> list[SendingRow]:
    """Every version of its report that has been queued for its destination."""
    query = select(SendingRow).filter_by(destination=row.destination).join(ReportRow)
    return list(session.scalars(query.where(ReportRow.read_id == _read_of(session, row.report_id).id)))


def _why_unsendable(session: Session, report_id: int) -> str:
    read = _read_of(session, report_id)
    if read.second_reader_id:
        return "an independent second read is never sent"
    if (study := session.get_one(StudyRow, read.study_id)).purpose == Purpose.REMOVED:
        return "this study has been removed"
    # A version goes out under the identity that it was signed with.
    signed_for = load_version(session.get_one(ReportRow, report_id)).signature.identity
    if signed_for != identity_of(study):
        return "this study's patient or date has changed since it was signed; amend the report first"
    if not signed_for.patient_id:
        return "this study has no patient ID, so its report could not be filed"
    return ""


def _queue(session: Session, report_id: int, destination: Destination) -> None:
    key = {"report_id": report_id, "destination": destination.value}
    row = session.scalar(select(SendingRow).filter_by(**key)) or SendingRow(**key)
    row.sent_at, row.last_error = None, ""
    session.add(row)
