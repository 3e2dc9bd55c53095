"""Signed reports as the exporters take them, whoever signed them."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.imaging.scan import Identity
from stn_viewer.reading.study import Addendum, Signed
from stn_viewer.reporting.store import load_addenda, load_signed
from stn_viewer.studies.filing import identity_of
from stn_viewer.studies.records import ImageEntry
from stn_viewer.workspace.archive import Archive
from stn_viewer.workspace.tables.studies import ImageRow
from stn_viewer.workspace.tables.reading import ReportRow
from stn_viewer.workspace.tables.studies import StudyRow


@dataclass(frozen=True)
class Document:
    report_id: int
    signature: str  # the hash of `signed`
    identity: Identity
    signed: Signed
    addenda: list[Addendum]
    images: dict[int, ImageEntry]


def load_images(session: Session, archive: Archive, study_id: int) -> dict[int, ImageEntry]:
    rows = session.scalars(select(ImageRow).filter_by(study_id=study_id).order_by(ImageRow.position, ImageRow.id))
    return {
        row.id: ImageEntry(row.id, row.file_name, archive.path(row.sha256), row.frames, row.thumbnail) for row in rows
    }


def load_document(session: Session, archive: Archive, report_id: int) -> Document:
    row = session.get_one(ReportRow, report_id)
    signed = load_signed(row)
    assert signed and row.signed_sha256
    images = {
        key: each for key, each in load_images(session, archive, row.study_id).items() if key in signed.image_hashes
    }
    identity = identity_of(session.get_one(StudyRow, row.study_id))
    return Document(row.id, row.signed_sha256, identity, signed, load_addenda(session, row), images)
