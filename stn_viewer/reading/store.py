"""Reads to rows and back."""

from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Select, delete, select
from sqlalchemy.orm import Session

from engine.imaging.geometry import Box
from engine.tirads import Feature
from stn_viewer.reading.history import Change, ChangeKind
from stn_viewer.reading.read import Read
from stn_viewer.studies.filing import new_nodule
from stn_viewer.studies.records import ChangedElsewhere
from stn_viewer.workspace.tables import ChangeRow, NoduleRow, ReadRow, ReportRow, ViewRow

SNAPSHOT = TypeAdapter(Read)
_PLAIN_COLUMNS = (
    "location",
    "pole",
    "sizes",
    "calibrations",
    "biopsy",
    "override",
    "override_reason",
    "prior_nodule_id",
    "removed",
)


def reads_of(study_id: int, reader_id: int) -> Select[Any]:
    query = select(ReadRow).join(ReadRow.nodule).where(NoduleRow.study_id == study_id, ReadRow.reader_id == reader_id)
    return query.order_by(NoduleRow.number)


def is_signed(session: Session, study_id: int, reader_id: int) -> bool:
    return bool(session.scalar(select(ReportRow.signed_sha256).filter_by(study_id=study_id, reader_id=reader_id)))


def check_unsigned(session: Session, study_id: int, reader_id: int) -> None:
    if is_signed(session, study_id, reader_id):
        raise ChangedElsewhere("this study is signed, and takes only addenda")


def begin_report(session: Session, study_id: int, reader_id: int) -> ReportRow:
    key = {"study_id": study_id, "reader_id": reader_id}
    session.add(row := session.scalar(select(ReportRow).filter_by(**key)) or ReportRow(**key, revision=0, notes={}))
    return row


def load_read(session: Session, row: ReadRow) -> Read:
    values = {name: getattr(row, name) for name in _PLAIN_COLUMNS}
    values["findings"] = {feature.value: getattr(row, feature) for feature in Feature}
    for view in session.scalars(select(ViewRow).filter_by(read_id=row.id)):
        box = None if view.x0 is None else [getattr(view, corner) for corner in Box._fields]
        values[view.plane] = {"image_id": view.image_id, "frame": view.frame, "box": box}
    return SNAPSHOT.validate_python(values)


def load_log(session: Session, read_id: int) -> list[Change]:
    rows = session.scalars(select(ChangeRow).filter_by(read_id=read_id).order_by(ChangeRow.id))
    return [
        Change(ChangeKind(row.kind), row.label, *map(SNAPSHOT.validate_python, (row.before, row.after))) for row in rows
    ]


def create_read(session: Session, study_id: int, reader_id: int, read: Read) -> int:
    check_unsigned(session, study_id, reader_id)
    row = ReadRow(nodule=new_nodule(session, study_id), reader_id=reader_id)
    _write(session, row, read)
    return row.id


def start_read(session: Session, study_id: int, reader_id: int, read: Read) -> int:
    """In the blank nodule that a study opens with, if that is still untouched."""
    for row in session.scalars(reads_of(study_id, reader_id)):
        if row.revision == 0 and (blank := load_read(session, row)) == Read():
            save_change(session, row.id, 0, Change(ChangeKind.EDIT, "open views", blank, read))
            return row.id
    return create_read(session, study_id, reader_id, read)


def save_change(session: Session, read_id: int, revision: int, change: Change) -> None:
    row = session.get_one(ReadRow, read_id)
    check_unsigned(session, row.nodule.study_id, row.reader_id)
    if row.revision != revision:
        raise ChangedElsewhere
    if row.revision == 0:
        begin_report(session, row.nodule.study_id, row.reader_id)
    row.revision += 1
    _write(session, row, change.after)
    before, after = (SNAPSHOT.dump_python(read, mode="json") for read in (change.before, change.after))
    session.add(
        ChangeRow(
            read_id=read_id, reader_id=row.reader_id, kind=change.kind, label=change.label, before=before, after=after
        )
    )


def _write(session: Session, row: ReadRow, read: Read) -> None:
    values = SNAPSHOT.dump_python(read, mode="json")
    for name, value in ({name: values[name] for name in _PLAIN_COLUMNS} | values["findings"]).items():
        setattr(row, name, value)
    session.add(row)
    session.flush()
    session.execute(delete(ViewRow).filter_by(read_id=row.id))
    for plane, view in read.views.items():
        corners: dict[str, Any] = view.box._asdict() if view.box else {}
        session.add(ViewRow(read_id=row.id, plane=plane, image_id=view.image_id, frame=view.frame, **corners))
