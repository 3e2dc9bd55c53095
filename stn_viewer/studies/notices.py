"""What a study's readers must know of how it arrived: whether it is still arriving, incomplete or corrected."""

from datetime import timedelta
from enum import StrEnum

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from stn_viewer.studies.records import SIGNED, Notice, Purpose, Status
from stn_viewer.workspace.tables.base import now
from stn_viewer.workspace.tables.reading import ReadRow
from stn_viewer.workspace.tables.studies import NoticeRow, StudyRow
from stn_viewer.workspace.workspace import Workspace


class NoticeKind(StrEnum):
    INTERRUPTED = "interrupted"  # added as an import begins and withdrawn as it ends, so that a kill leaves it there
    INCOMPLETE = "incomplete"
    PRIORS = "priors"
    IDENTITY = "identity"


def add_notice(session: Session, study_id: int, kind: NoticeKind, text: str) -> None:
    fields = {"study_id": study_id, "kind": kind.value, "text": text}
    if not session.scalar(select(NoticeRow.id).filter_by(**fields)):
        session.add(NoticeRow(**fields))


def withdraw_notices(session: Session, study_id: int, kind: NoticeKind) -> None:
    session.execute(delete(NoticeRow).filter_by(study_id=study_id, kind=kind.value))


def notices_of(session: Session, study: StudyRow) -> list[Notice]:
    rows = session.scalars(select(NoticeRow).filter_by(study_id=study.id).order_by(NoticeRow.id))
    hidden = NoticeKind.INTERRUPTED if study.status == Status.RECEIVING else None
    return [Notice(row.id, row.text) for row in rows if row.kind != hidden]


def mark_receiving(study: StudyRow, seconds: float) -> None:
    """It cannot be signed until its import ends, or until that long has passed without another image."""
    if study.status not in SIGNED:
        study.status, study.receiving_until = Status.RECEIVING.value, now() + timedelta(seconds=seconds)


def mark_received(session: Session, study: StudyRow) -> None:
    if study.status == Status.RECEIVING:
        begun = session.scalar(select(ReadRow.id).filter_by(study_id=study.id, second_reader_id=None))
        study.status, study.receiving_until = (Status.IN_PROGRESS if begun else Status.UNREAD).value, None


def settle_quiet_studies(workspace: Workspace) -> bool:
    """End the "receiving" of studies whose images have stopped coming. Gives whether there were any."""
    receiving = select(StudyRow).filter_by(purpose=Purpose.READING.value, status=Status.RECEIVING.value)
    quiet = receiving.where(StudyRow.receiving_until <= now())
    with workspace.transaction() as session:
        if not session.scalar(quiet.limit(1)):
            return False
    with workspace.transaction(writing=True) as session:
        for study in session.scalars(quiet).all():
            mark_received(session, study)
    return True
