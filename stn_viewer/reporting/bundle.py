"""A signed report in every form, as files."""

import re
from collections.abc import Iterator
from pathlib import Path

from engine.errors import Problems
from engine.files import publish
from stn_viewer.reporting.dicom.structured_report import dicom_objects
from stn_viewer.reporting.documents import Document, load_document
from stn_viewer.reporting.report import ADDENDUM, SignedReport
from stn_viewer.reporting.ris.fhir import diagnostic_report
from stn_viewer.reporting.store import reports_in_force
from stn_viewer.workspace.folders import scratch_in, writing_to
from stn_viewer.workspace.workspace import Workspace


def folder_name(report: SignedReport) -> str:
    """Safe on any system, and different for each report and each version."""
    patient = re.sub(r"[^\w-]+", "_", report.identity.patient_id)[:40].strip("_-") or "unidentified"
    name = f"{patient}_{report.identity.study_date or report.signed_at.date()}_{report.uid_seed[:8]}"
    if report.version == 1:
        return name
    if any(section.heading == ADDENDUM for section in report.sections):
        return f"{name}_addendum-{report.version - 1}"
    return f"{name}_version-{report.version}"


def write_bundle(document: Document, parent: Path) -> Path:
    """The folder appears whole. One that is there already holds this same report, and is left alone."""
    folder = parent / folder_name(document.report)
    if folder.exists():
        return folder
    with writing_to(parent):
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with scratch_in(parent) as scratch:
            (staged := scratch / "report").mkdir(mode=0o700)
            (staged / "report.txt").write_text(document.report.text, encoding="utf-8")
            *images, pdf, report = dicom_objects(document)
            pages = pdf.EncapsulatedDocument[: pdf.EncapsulatedDocumentLength]
            (staged / "report.pdf").write_bytes(pages)
            (staged / "report.fhir.json").write_text(diagnostic_report(document.report, pages), encoding="utf-8")
            pdf.save_as(staged / "report-pdf.dcm", enforce_file_format=True)
            report.save_as(staged / "report.dcm")
            for number, image in enumerate(images, 1):
                image.save_as(staged / f"image-{number}.dcm")
            publish(staged, folder)
    return folder


def export_report(workspace: Workspace, report_id: int, study_id: int, parent: Path) -> Path:
    with workspace.transaction() as session:
        document = load_document(session, workspace.archive, report_id)
    folder = write_bundle(document, parent)
    workspace.log("exported a report", study_id, report=report_id)
    return folder


def export_all(workspace: Workspace, parent: Path, problems: Problems) -> Iterator[Path]:
    """The version in force of every signed read. One that cannot be written is noted, and the rest go on."""
    for report_id, study_id in reports_in_force(workspace):
        with problems.noted(f"the report of study {study_id}"):
            yield export_report(workspace, report_id, study_id, parent)
