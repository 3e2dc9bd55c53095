"""Finding studies, and a patient's earlier nodules."""

from typing import Any

from sqlalchemy import ColumnElement, Select, case, exists, select
from sqlalchemy.orm import Session

from stn_viewer.review.records import Prior, Status, StudySummary
from stn_viewer.store.reads import is_signed, load_read
from stn_viewer.store.studies import identity_of
from stn_viewer.store.tables import NoduleRow, ReadRow, ReportRow, StudyRow

MOST_LISTED = 200


def _status(reader_id: int) -> ColumnElement[Any]:
    report = ReportRow.study_id == StudyRow.id, ReportRow.reader_id == reader_id
    edited = NoduleRow.study_id == StudyRow.id, ReadRow.nodule_id == NoduleRow.id, ReadRow.reader_id == reader_id
    return case(
        (exists().where(*report, ReportRow.signed.is_not(None)), Status.SIGNED.value),
        (exists().where(*report) | exists().where(*edited, ReadRow.revision > 0), Status.STARTED.value),
        else_=Status.UNREAD.value,
    )


def _summaries(session: Session, query: Select[StudyRow, Any]) -> list[StudySummary]:
    return [
        StudySummary(study.id, identity_of(study), study.first_file, study.synthetic, Status(status))
        for study, status in session.execute(query)
    ]


def summary_of(session: Session, study_id: int, reader_id: int) -> StudySummary:
    return _summaries(session, select(StudyRow, _status(reader_id)).where(StudyRow.id == study_id))[0]


def search(session: Session, reader_id: int, text: str, status: Status | None) -> list[StudySummary]:
    """The latest arrivals that have every word in their name, ID or date."""
    query = select(StudyRow, _status(reader_id)).order_by(StudyRow.id.desc()).limit(MOST_LISTED)
    for word in text.casefold().replace(",", " ").split():
        query = query.where(StudyRow.search_text.contains(word, autoescape=True))
    return _summaries(session, query.where(_status(reader_id) == status.value) if status else query)


def priors_of(session: Session, study_id: int, reader_id: int) -> dict[int, Prior]:
    """Nodules in the patient's earlier studies, the latest first: as signed by anyone, or as this reader left them."""
    study = session.get_one(StudyRow, study_id)
    if study.study_date is None:
        return {}
    earlier = StudyRow.patient_id == study.patient_id, StudyRow.study_date < study.study_date
    query = select(ReadRow).join(ReadRow.nodule).join(NoduleRow.study).where(*earlier, ~ReadRow.removed)
    priors = {}
    for row in session.scalars(query.order_by(StudyRow.study_date.desc(), NoduleRow.number)):
        nodule, read = row.nodule, load_read(session, row)
        assert nodule.study.study_date
        if read.findings.known() and (row.reader_id == reader_id or is_signed(session, nodule.study_id, row.reader_id)):
            priors[nodule.id] = Prior(nodule.id, nodule.study_id, nodule.number, nodule.study.study_date, read)
    return priors
