"""Finding studies, and a patient's earlier nodules."""

from typing import Any

from sqlalchemy import ColumnElement, Select, case, column, select, table
from sqlalchemy.orm import Session

from stn_viewer.reading.store import is_signed, load_read
from stn_viewer.studies.filing import identity_of
from stn_viewer.studies.records import MOST_LISTED, Prior, Status, StudySummary
from stn_viewer.workspace.tables import NoduleRow, ReadRow, ReportRow, StudyRow

_TRIGRAMS = table("study_trigrams", column("rowid"), column("search_text"))


def _listing(reader_id: int) -> Select[StudyRow, Any]:
    status = case(
        (ReportRow.id.is_(None), Status.UNREAD.value),
        (ReportRow.signed_sha256.is_(None), Status.STARTED.value),
        else_=Status.SIGNED.value,
    )
    own = (ReportRow.study_id == StudyRow.id) & (ReportRow.reader_id == reader_id)
    return select(StudyRow, status).outerjoin(ReportRow, own)


def _summaries(session: Session, query: Select[StudyRow, Any]) -> list[StudySummary]:
    return [
        StudySummary(study.id, identity_of(study), study.first_file, study.synthetic, Status(status))
        for study, status in session.execute(query)
    ]


def summary_of(session: Session, study_id: int, reader_id: int) -> StudySummary:
    return _summaries(session, _listing(reader_id).where(StudyRow.id == study_id))[0]


def search(session: Session, reader_id: int, text: str, status: Status | None) -> list[StudySummary]:
    """The latest arrivals that have every word in their name, ID or date."""
    query, words = _listing(reader_id), text.casefold().replace(",", " ").replace("\0", " ").split()
    newest: ColumnElement[Any] = StudyRow.id.expression
    if status is Status.UNREAD:
        query = query.where(ReportRow.study_id.is_(None))  # on the joined column, PostgreSQL plans it well
    elif status:
        unsigned, newest = ReportRow.signed_sha256.is_(None), ReportRow.study_id.expression
        query = query.where(ReportRow.reader_id == reader_id, unsigned if status is Status.STARTED else ~unsigned)
    for word in words:  # PostgreSQL has a trigram index for this
        query = query.where(StudyRow.search_text.contains(word, autoescape=True))
    # Every ID starts alike, so the index is asked only for its end.
    telling = (word if word.isalpha() else word[-5:] for word in words if len(word) >= 3)
    phrases = ['"' + word.replace('"', '""') + '"' for word in telling]
    if phrases and session.get_bind().dialect.name == "sqlite":
        newest = _TRIGRAMS.c.rowid
        query = query.join(_TRIGRAMS, newest == StudyRow.id).where(_TRIGRAMS.c.search_text.match(" ".join(phrases)))
    return _summaries(session, query.order_by(newest.desc()).limit(MOST_LISTED))


def priors_of(session: Session, study_id: int, reader_id: int, *, blind: bool) -> dict[int, Prior]:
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
        shown = row.reader_id == reader_id or (not blind and is_signed(session, nodule.study_id, row.reader_id))
        if read.findings.known() and shown:
            priors[nodule.id] = Prior(nodule.id, nodule.study_id, nodule.number, nodule.study.study_date, read)
    return priors
