"""Checking that a workspace still holds what was saved in it. Faults name rows and hashes, never patients."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import select, text
from sqlalchemy.orm import Session

from engine.errors import Problems, UserError
from engine.files import sha256
from engine.model_folder.manifest import checked_weights, read_manifest
from engine.progress import progress
from stn_viewer.workspace.archive import Archive
from stn_viewer.workspace.layout import MODELS_FOLDER
from stn_viewer.workspace.tables.base import EventRow
from stn_viewer.workspace.tables.labelling import ModelRow, PromotionRow
from stn_viewer.workspace.tables.reading import ChangeRow, ReadRow, ReportRow, report_hash
from stn_viewer.workspace.tables.studies import ImageRow, StudyRow
from stn_viewer.workspace.workspace import Workspace

Json = dict[str, Any]
_DEFAULTS = (("kind", "nodule"), ("presence", "seen"), ("system", "acr"))


@dataclass
class Checked:
    counts: dict[str, int] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)


def verify(workspace: Workspace) -> Checked:
    """The rows are read as of one moment, so readers can carry on meanwhile."""
    result, hashes = Checked(), {}
    with result.problems.noted("the database"), workspace.transaction() as session:
        check_structure(session)
        hashes = image_hashes(session)
        result.counts = {"reads": _check_reads(session, result), "signed_reports": _check_reports(session, result)}
    for digest, study_id in progress("Checking images", hashes.items()):
        with checking_image(workspace.archive, digest, study_id, result.problems) as path:
            check_hash(path, sha256(path))
    with result.problems.noted("the models"):
        result.counts |= {"images": len(hashes), "models": check_models(workspace, result.problems)}
    return result


def check_models(workspace: Workspace, problems: Problems) -> int:
    """How many there are. Each that is missing or has changed is noted."""
    with workspace.transaction() as session:
        recorded = session.scalars(select(ModelRow.identity).union(select(PromotionRow.identity))).all()
    folder = workspace.shared / MODELS_FOLDER
    names = sorted({*recorded, *(each.name for each in folder.glob("[!.]*/"))})
    for name in names:
        with problems.noted(f"the model {name}"):
            manifest, identity = read_manifest(folder / name)
            if identity != name:
                raise UserError("its manifest has changed")
            checked_weights(folder / name, manifest)
    return len(names)


def image_hashes(session: Session) -> dict[str, int]:
    """Every archived image, with one study that refers to it."""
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
        except (ValueError, TypeError, LookupError, AttributeError):  # their messages quote the row
            raise UserError("what is stored cannot be read") from None


def _check_reads(session: Session, result: Checked) -> int:
    read_ids = session.scalars(select(ReadRow.id).order_by(ReadRow.id)).all()
    for read_id in progress("Checking reads", read_ids):
        with _checking_row(f"read {read_id}", result):
            row = session.get_one(ReadRow, read_id)
            replayed, revision = _replayed(session, read_id)
            if revision != row.revision or replayed != _normal(row.value):
                raise UserError(f"the findings of study {row.study_id} differ from their log")
            latest = select(ReportRow).filter_by(read_id=read_id).order_by(ReportRow.version.desc())
            if row.locked and (report := session.scalar(latest)) and _is_intact(report):  # noqa: SIM102
                if _normal(json.loads(report.record)["read"]) != replayed:
                    raise UserError(f"the findings of study {row.study_id} have changed since it was signed")
    return len(read_ids)


def _replayed(session: Session, read_id: int) -> tuple[Any, int]:
    """The value and the revision that the log ends at."""
    value: Json = {"findings": {}}
    revision = 0
    log = select(ChangeRow.after, ChangeRow.revision).filter_by(read_id=read_id).order_by(ChangeRow.id)
    for change in session.execute(log):
        value |= change.after | {"findings": value["findings"] | change.after.get("findings", {})}
        revision = change.revision
    return _normal(value), revision


def _normal(value: Any) -> Any:
    """JSON without its empty members, which one writer spells out and another leaves out."""
    if isinstance(value, list):
        return list(map(_normal, value))
    if not isinstance(value, dict):
        return value
    members = {name: _normal(each) for name, each in value.items()}
    return {name: each for name, each in members.items() if each and (name, each) not in _DEFAULTS}


def _is_intact(report: ReportRow) -> bool:
    return report_hash(report.record, report.document) == report.sha256


def _check_reports(session: Session, result: Checked) -> int:
    """Counts the signed reports, each with all its versions."""
    query = select(ReportRow.id, ReportRow.sha256, ReportRow.read_id, ReadRow.study_id).join(ReadRow)
    found = session.execute(query.order_by(ReportRow.id)).all()
    for each in progress("Checking reports", found):
        with _checking_row(f"study {each.study_id}: signed report {each.id}", result):
            _check_report(session, session.get_one(ReportRow, each.id), session.get_one(StudyRow, each.study_id))
    # A report that was deleted whole leaves its mark in three other places.
    stored, signings = {each.sha256 for each in found}, EventRow.action.in_(("signed", "amended"))
    lost = {
        each.study_id
        for each in session.scalars(select(EventRow).where(signings))
        if each.details["sha256"] not in stored
    }
    lost |= set(
        session.scalars(select(ReadRow.study_id).where(ReadRow.locked, ReadRow.id.not_in(select(ReportRow.read_id))))
    )
    signed = session.scalars(select(StudyRow.id).where(StudyRow.status.in_(("signed", "amended"))))
    lost |= set(signed) - {each.study_id for each in found}
    result.problems.found += [f"study {study_id}: a signed report is gone" for study_id in lost]
    return len({each.read_id for each in found})


def _check_report(session: Session, row: ReportRow, study: StudyRow) -> None:
    if not _is_intact(row):
        raise UserError("it no longer matches its signature")
    record = json.loads(row.record)
    images = session.execute(
        select(ImageRow.id, ImageRow.sha256).where(ImageRow.id.in_(map(int, record["image_hashes"])))
    )
    if {str(image_id): digest for image_id, digest in images} != record["image_hashes"]:
        raise UserError("its images are not those that were signed")
    now = {"patient_id": study.patient.identifier, "name": study.patient.name}
    now |= {
        name: str(day) for name, day in (("birth_date", study.patient.birth_date), ("study_date", study.study_date))
    }
    if any(record["identity"][name] and record["identity"][name] != fact for name, fact in now.items()):
        logged = select(EventRow.id).filter_by(study_id=study.id, action="changed patient or date")
        if not session.scalar(logged):
            raise UserError("its patient or date has changed since it was signed")
