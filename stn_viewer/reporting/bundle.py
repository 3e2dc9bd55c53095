"""A signed report in every form, as files."""

import re
from pathlib import Path

from engine.files import publish
from stn_viewer.reporting.dicom.structured_report import dicom_objects
from stn_viewer.reporting.documents import Document
from stn_viewer.reporting.pdf import report_pdf
from stn_viewer.reporting.text import report_text
from stn_viewer.workspace.folders import scratch_in, writing_to


def folder_name(document: Document) -> str:
    """Safe on any system, and different for each report and each addendum."""
    patient = re.sub(r"[^\w-]+", "_", document.identity.patient_id)[:40].strip("_-") or "unidentified"
    day = document.identity.study_date or document.signed.signed_at.date()
    return f"{patient}_{day}_{document.signature[:8]}" + (
        f"_addendum-{len(document.addenda)}" if document.addenda else ""
    )


def write_bundle(document: Document, parent: Path) -> Path:
    """The folder appears whole. One that is there already holds this same report, and is left alone."""
    folder = parent / folder_name(document)
    if folder.exists():
        return folder
    with writing_to(parent):
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with scratch_in(parent) as scratch:
            (staged := scratch / "report").mkdir(mode=0o700)
            (staged / "report.txt").write_text(report_text(document.signed, document.addenda), encoding="utf-8")
            (staged / "report.pdf").write_bytes(report_pdf(document))
            *images, report = dicom_objects(document)
            report.save_as(staged / "report.dcm")
            for number, image in enumerate(images, 1):
                image.save_as(staged / f"image-{number}.dcm")
            publish(staged, folder)
    return folder
