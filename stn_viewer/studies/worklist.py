"""The worklist's queries."""

import json
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Select, and_, column, func, or_, select, table
from sqlalchemy.orm import Session, aliased

from stn_viewer.studies.filing import summary_of
from stn_viewer.studies.identity import folded
from stn_viewer.studies.notices import NoticeKind
from stn_viewer.studies.patients import patient_of
from stn_viewer.studies.records import (
    MOST_LISTED,
    SIGNED,
    Listing,
    Patient,
    Purpose,
    Status,
    StudySummary,
    WorklistEntry,
)
from stn_viewer.workspace.tables.base import EventRow
from stn_viewer.workspace.tables.reading import ReadRow, ReportRow
from stn_viewer.workspace.tables.studies import ImageRow, NoticeRow, PatientRow, StudyRow

Query = TypeVar("Query", Select[StudyRow], Select[Any, Any])

DUE_WITHIN = timedelta(days=30)
_MOST_PATIENTS = 20
_TRIGRAMS = table("study_trigrams", column("rowid"), column("search_text"))


def search(session: Session, text: str = "", status: Status | None = None) -> list[StudySummary]:
    """The latest arrivals that have every word in their name, ID, accession or date."""
    return list(map(summary_of, _found(session, text, status or Listing.ALL)))


def entries(session: Session, text: str, shown: Status | Listing, today: date) -> list[WorklistEntry]:
    due = _due(session, text, today) if shown is Listing.DUE else {}
    studies = list(due) if shown is Listing.DUE else _found(session, text, shown)
    late = _with_late_images(session, [study.id for study in studies if study.status in SIGNED])
    query = select(NoticeRow.study_id).join(StudyRow).where(NoticeRow.study_id.in_([study.id for study in studies]))
    importing = and_(NoticeRow.kind == NoticeKind.INTERRUPTED.value, StudyRow.status == Status.RECEIVING.value)
    noticed = set(session.scalars(query.where(~importing)))
    return [
        WorklistEntry(summary_of(study), study.id in late, study.id in noticed, study.is_prior, due.get(study))
        for study in studies
    ]


def activity(session: Session) -> object:
    """A value that changes when any seat or service changes what the worklist shows."""
    receiving = select(StudyRow.id).filter_by(purpose=Purpose.READING.value, status=Status.RECEIVING.value)
    last_event = select(EventRow.id).where(EventRow.action != "opened").order_by(EventRow.id.desc()).limit(1)
    newest = (select(func.max(each.id)) for each in (ImageRow, NoticeRow, ReadRow))
    return [session.scalar(query) for query in (last_event, *newest)], set(session.scalars(receiving))


def find_patients(session: Session, text: str) -> list[Patient]:
    rows = dict.fromkeys(study.patient for study in _found(session, text, Listing.ALL))
    named = [row for row in rows if row.identifier or row.name]
    return [patient_of(session, row) for row in named[:_MOST_PATIENTS]]


def _words(text: str) -> list[str]:
    return folded(text).replace(",", " ").replace("\0", " ").split()


def _matching(query: Query, text: str) -> Query:
    # PostgreSQL has a trigram index for this.
    return query.where(*(StudyRow.search_text.contains(word, autoescape=True) for word in _words(text)))


def _found(session: Session, text: str, shown: Status | Listing) -> Sequence[StudyRow]:
    query, words = _matching(select(StudyRow), text), _words(text)
    if shown is Listing.ALL:  # by the purpose's index, SQLite would sort every study
        query = query.where(StudyRow.purpose.not_in((Purpose.LABELLING, Purpose.REMOVED)))
    else:
        query = query.filter_by(purpose=(Purpose.REMOVED if shown is Listing.REMOVED else Purpose.READING).value)
    if isinstance(shown, Status):
        query = query.where(StudyRow.status == shown.value)
    if shown is Listing.REMOVED:  # one that was merged into another has nothing left to show
        query = query.where(select(ImageRow.id).where(ImageRow.study_id == StudyRow.id, ~ImageRow.removed).exists())
    elif not words:
        query = query.where(or_(~StudyRow.is_prior, StudyRow.status.not_in((Status.UNREAD, Status.RECEIVING))))
    # Every ID starts alike, so the index is asked only for its end.
    telling = (word if word.isalpha() else word[-5:] for word in words if len(word) >= 3)
    phrases = ['"' + word.replace('"', '""') + '"' for word in telling]
    newest: ColumnElement[Any] = StudyRow.id.expression
    if phrases and session.get_bind().dialect.name == "sqlite":
        newest = _TRIGRAMS.c.rowid
        query = query.join(_TRIGRAMS, newest == StudyRow.id).where(_TRIGRAMS.c.search_text.match(" ".join(phrases)))
    return session.scalars(query.order_by(newest.desc()).limit(MOST_LISTED)).all()


def _in_force(*columns: Any) -> Select[Any, Any]:
    """From the latest version of each study's report."""
    later = aliased(ReportRow)
    superseded = select(later.id).where(later.read_id == ReportRow.read_id, later.version > ReportRow.version)
    query = select(*columns).select_from(ReportRow).join(ReadRow).join(StudyRow)
    return query.where(ReadRow.second_reader_id.is_(None), ~superseded.exists())


def _with_late_images(session: Session, study_ids: list[int]) -> set[int]:
    present = select(ImageRow.study_id, func.max(ImageRow.id)).where(
        ImageRow.study_id.in_(study_ids), ~ImageRow.removed
    )
    newest = dict(session.execute(present.group_by(ImageRow.study_id)).all())
    signed = session.execute(_in_force(StudyRow.id, ReportRow.record).where(StudyRow.id.in_(newest)))
    return {study_id for study_id, record in signed if str(newest[study_id]) not in json.loads(record)["image_hashes"]}


def _due(session: Session, text: str, today: date) -> dict[StudyRow, date]:
    """Studies whose report asks for a scan soon or already, of patients who have had none since. The earliest first."""
    patient, later, later_patient = aliased(PatientRow), aliased(StudyRow), aliased(PatientRow)
    person = func.coalesce(patient.merged_into, patient.id)
    own_rows = select(later_patient.id).where(or_(later_patient.id == person, later_patient.merged_into == person))
    is_later = or_(later.study_date > StudyRow.study_date, and_(StudyRow.study_date.is_(None), later.id > StudyRow.id))
    # Not by the purpose's index, which would go through every study.
    is_listed = later.purpose.not_in((Purpose.LABELLING, Purpose.REMOVED))
    since = select(later.id).where(later.patient_id.in_(own_rows.correlate(patient)), is_later, is_listed)
    query = _matching(_in_force(StudyRow, ReportRow.due), text).join(patient, patient.id == StudyRow.patient_id)
    query = query.where(StudyRow.purpose == Purpose.READING.value, ReportRow.due <= today + DUE_WITHIN, ~since.exists())
    return dict(session.execute(query.order_by(ReportRow.due, StudyRow.id).limit(MOST_LISTED)).all())
