"""Checking that a workspace still holds what was saved in it. Faults name rows and hashes, never patients."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select, text
from sqlalchemy.orm import Session

from engine.errors import Problems, UserError
from engine.files import sha256
from engine.progress import progress
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.reading import store as reads
from stn_viewer.reporting import store as reports
from stn_viewer.studies.filing import identity_of
from stn_viewer.studies.records import display_name
from stn_viewer.workspace.archive import Archive
from stn_viewer.workspace.database import Database
from stn_viewer.workspace.tables.reading import ChangeRow, ReadRow, ReportRow
from stn_viewer.workspace.tables.studies import ImageRow, StudyRow


@dataclass
class Checked:
    counts: dict[str, int] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)


def verify(database: Database, archive: Archive, models: ModelRegistry) -> Checked:
    """The rows are read as of one moment, so readers can carry on meanwhile."""
    result, hashes = Checked(), {}
    with result.problems.noted("the database"), database.transaction() as session:
        check_structure(session)
        hashes = image_hashes(session)
        result.counts = {"reads": _check_reads(session, result), "signed_reports": _check_reports(session, result)}
    for digest, study_id in progress("Checking images", hashes.items()):
        with checking_image(archive, digest, study_id, result.problems) as path:
            check_hash(path, sha256(path))
    with result.problems.noted("the models"):
        result.counts |= {"images": len(hashes), "models": models.check(result.problems)}
    return result


def image_hashes(session: Session) -> dict[str, int]:
    """Each with a study that has it."""
    return {row.sha256: row.study_id for row in session.execute(select(ImageRow.sha256, ImageRow.study_id))}


@contextmanager
def checking_image(archive: Archive, digest: str, study_id: int, problems: Problems) -> Iterator[Path]:
    path = archive.path(digest)
    with problems.noted(f"study {study_id}: the image {path}"):
        try:
            yield path
        except OSError as error:
            raise UserError(f"it cannot be read ({error.strerror}); import the original again") from None


def check_hash(image: Path, found: str) -> None:
    if found != image.name:
        raise UserError("it has changed since it was imported; import the original again")


def check_structure(session: Session) -> None:
    """PostgreSQL guards its own pages and links."""
    if session.get_bind().dialect.name != "sqlite":
        return
    if (verdict := session.scalar(text("PRAGMA integrity_check(1)"))) != "ok":
        raise UserError(f"it is damaged ({' '.join(verdict.split())}); restore a backup")
    if orphan := session.execute(text("PRAGMA foreign_key_check")).first():
        raise UserError(f"row {orphan[1]} of {orphan[0]} refers to a row of {orphan[2]} that is gone")


@contextmanager
def _checking_row(where: str, result: Checked) -> Iterator[None]:
    with result.problems.noted(where):
        try:
            yield
        except (ValueError, TypeError):  # their messages quote the row
            raise UserError("what is stored cannot be read") from None


def _check_reads(session: Session, result: Checked) -> int:
    read_ids = session.scalars(select(ReadRow.id).order_by(ReadRow.id)).all()
    for read_id in progress("Checking reads", read_ids):
        with _checking_row(f"read {read_id}", result):
            read = reads.load_read(session, row := session.get_one(ReadRow, read_id))
            log = select(ChangeRow.after).filter_by(read_id=read_id).order_by(ChangeRow.id)
            states = session.scalars(log).all()
            if len(states) != row.revision or (states and reads.SNAPSHOT.validate_python(states[-1]) != read):
                raise UserError(f"nodule {row.nodule.number} of study {row.nodule.study_id} differs from its log")
    return len(read_ids)


def _check_reports(session: Session, result: Checked) -> int:
    signed = ReportRow.signed.is_not(None) | ReportRow.signed_sha256.is_not(None)
    found = session.execute(select(ReportRow.id, ReportRow.study_id).where(signed).order_by(ReportRow.id)).all()
    for report_id, study_id in progress("Checking reports", found):
        with _checking_row(f"study {study_id}: signed report {report_id}", result):
            _check_report(session, session.get_one(ReportRow, report_id))
    return len(found)


def _check_report(session: Session, row: ReportRow) -> None:
    if not (signed := reports.load_signed(row)):
        raise UserError("its text is gone")
    reports.load_addenda(session, row)
    present = session.scalars(reads.reads_of(row.study_id, row.reader_id).where(~ReadRow.removed))
    now = {each.nodule.number: reads.load_read(session, each) for each in present}
    if now != {nodule.number: nodule.read for nodule in signed.nodules}:
        raise UserError("its nodules have changed since it was signed")
    images = session.execute(select(ImageRow.id, ImageRow.sha256).filter_by(study_id=row.study_id))
    if not set(signed.image_hashes.items()) <= set(map(tuple, images)):
        raise UserError("its images are not those that were signed")
    whose = identity_of(session.get_one(StudyRow, row.study_id))
    for fact in filter(None, (display_name(whose), whose.patient_id, whose.birth_date, whose.study_date)):
        if not any(line.endswith(f": {fact}") for line in signed.patient):
            raise UserError("its patient or date has changed since it was signed")
