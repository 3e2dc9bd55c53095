"""Reads, versions and a patient's visits, from their rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.errors import UserError
from engine.tirads.cytology import Bethesda, Biopsy
from stn_viewer.reading.read import Change, ChangeKind, History, Patch, Read
from stn_viewer.reading.study import RecordedBiopsy, Signature, Version, Visit
from stn_viewer.workspace.people import printed_name
from stn_viewer.workspace.tables.base import ReaderRow
from stn_viewer.workspace.tables.reading import BiopsyRow, ChangeRow, ReadRow, ReportRow, report_hash
from stn_viewer.workspace.tables.studies import StudyRow

READ, PATCH, SIGNATURE = TypeAdapter(Read), TypeAdapter(Patch), TypeAdapter(Signature)
UNKNOWN_RESULT = "unknown"


def read_row(session: Session, study_id: int, second_reader_id: int | None = None) -> ReadRow | None:
    return session.scalar(select(ReadRow).filter_by(study_id=study_id, second_reader_id=second_reader_id))


def dump_patch(patch: Patch) -> dict[str, Any]:
    return PATCH.dump_python(patch, mode="json", exclude_defaults=True)


def load_log(session: Session, read_id: int) -> Iterator[tuple[int, Change]]:
    """Each change, with the revision that it made."""
    for row in session.scalars(select(ChangeRow).filter_by(read_id=read_id).order_by(ChangeRow.id)):
        before, after = PATCH.validate_python(row.before), PATCH.validate_python(row.after)
        yield row.revision, Change(ChangeKind(row.kind), row.label, before, after, printed_name(row.reader))


def load_history(session: Session, read_id: int) -> History:
    signed = set(session.scalars(select(ReportRow.revision).filter_by(read_id=read_id)))
    history = History()
    for revision, change in load_log(session, read_id):
        history.record(change)
        if revision in signed:
            history.settle()
    return history


def load_version(row: ReportRow) -> Version:
    if report_hash(row.record, row.document) != row.sha256:
        raise UserError("a signed report of this patient no longer matches its signature; restore a backup")
    return Version(row.id, row.version, SIGNATURE.validate_json(row.record), row.document)


def load_versions(session: Session, read_id: int) -> tuple[Version, ...]:
    rows = session.scalars(select(ReportRow).filter_by(read_id=read_id).order_by(ReportRow.version))
    return tuple(map(load_version, rows))


def load_biopsies(session: Session, read_id: int) -> dict[int, tuple[RecordedBiopsy, ...]]:
    """By the key of the finding."""
    query = select(BiopsyRow, ReaderRow).join(ReaderRow).where(BiopsyRow.read_id == read_id, ~BiopsyRow.withdrawn)
    found = defaultdict[int, tuple[RecordedBiopsy, ...]](tuple)
    for row, reader in session.execute(query.order_by(BiopsyRow.id)):
        biopsy = Biopsy(row.day, None if row.result == UNKNOWN_RESULT else Bethesda(row.result))
        found[row.finding] += (RecordedBiopsy(row.id, biopsy, printed_name(reader)),)
    return dict(found)


def load_visits(session: Session, studies: Sequence[StudyRow]) -> tuple[Visit, ...]:
    """The findings of those studies' shared reads, the oldest first. An amendment counts once it is signed."""
    visits = []
    for study in in_date_order(studies):
        if row := read_row(session, study.id):
            signed = versions[-1].signature if (versions := load_versions(session, row.id)) else None
            read, biopsies = signed.read if signed else READ.validate_python(row.value), load_biopsies(session, row.id)
            signer, addenda = (signed.signer, signed.addenda) if signed else (None, ())
            visits += [
                Visit(study.id, study.study_date, finding, signer, read.calibrations, biopsies.get(key, ()), addenda)
                for key, finding in read.findings.items()
            ]
    return tuple(visits)


def in_date_order(studies: Sequence[StudyRow]) -> list[StudyRow]:
    return sorted(studies, key=lambda study: (study.study_date or date.max, study.id))
