"""Reads to rows and back."""

from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from engine.errors import UserError
from engine.imaging.geometry import Box, Plane
from engine.tirads import Feature, Findings, Location, Size
from stn_viewer.review.history import Change, ChangeKind
from stn_viewer.review.read import Read, ReadView, SizeSource
from stn_viewer.review.records import ReadSummary
from stn_viewer.store.studies import identity_of
from stn_viewer.store.tables import ChangeRow, NoduleRow, ReadRow, ViewRow

_SNAPSHOT = TypeAdapter(Read)


class ChangedElsewhere(UserError):
    """Another window saved this read first."""


def summary_of(row: ReadRow) -> ReadSummary:
    study = row.nodule.study
    return ReadSummary(
        row.id, study.id, row.nodule.number, identity_of(study), study.first_file, study.synthetic, _findings(row)
    )


def _findings(row: ReadRow) -> Findings:
    return Findings(*(getattr(row, feature) for feature in Feature))


def load_read(session: Session, row: ReadRow) -> Read:
    read = Read(
        findings=_findings(row),
        location=Location(row.location) if row.location else None,
        size=Size(row.size_tenths_mm) if row.size_tenths_mm else None,
        size_source=SizeSource(row.size_source) if row.size_source else None,
    )
    for view in session.scalars(select(ViewRow).filter_by(read_id=row.id)):
        corners = [corner for corner in (view.x0, view.y0, view.x1, view.y1) if corner is not None]
        read = read.with_view(
            Plane(view.plane), ReadView(view.image_id, view.frame, Box(*corners) if corners else None)
        )
    return read


def load_log(session: Session, read_id: int) -> list[Change]:
    rows = session.scalars(select(ChangeRow).filter_by(read_id=read_id).order_by(ChangeRow.id))
    return [
        Change(ChangeKind(row.kind), row.label, *map(_SNAPSHOT.validate_python, (row.before, row.after)))
        for row in rows
    ]


def create_read(session: Session, nodule: NoduleRow, reader_id: int, read: Read) -> int:
    session.add(row := ReadRow(nodule=nodule, reader_id=reader_id))
    session.flush()
    _write(session, row, read)
    return row.id


def save_change(session: Session, read_id: int, revision: int, change: Change) -> None:
    row = session.get_one(ReadRow, read_id)
    if row.revision != revision:
        raise ChangedElsewhere("this read was changed in another window, and now shows those changes")
    row.revision += 1
    _write(session, row, change.after)
    before, after = (_SNAPSHOT.dump_python(read, mode="json") for read in (change.before, change.after))
    session.add(
        ChangeRow(
            read_id=read_id, reader_id=row.reader_id, kind=change.kind, label=change.label, before=before, after=after
        )
    )


def _write(session: Session, row: ReadRow, read: Read) -> None:
    for feature in Feature:
        setattr(row, feature, read.findings[feature])
    row.location, row.size_source = read.location, read.size_source
    row.size_tenths_mm = read.size.tenths if read.size else None
    session.execute(delete(ViewRow).filter_by(read_id=row.id))
    for plane, view in read.views.items():
        corners: dict[str, Any] = view.box._asdict() if view.box else {}
        session.add(ViewRow(read_id=row.id, plane=plane, image_id=view.image_id, frame=view.frame, **corners))
