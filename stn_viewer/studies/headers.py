"""What is taken from DICOM files besides their images: scanners' reports, and the details of older studies."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.imaging.formats.files import has_dicom_signature
from engine.imaging.scan import Identity, StudyDetails
from stn_viewer.studies import filing
from stn_viewer.studies.identity import name_words, names_its_study, study_key
from stn_viewer.studies.notices import NoticeKind, add_notice
from stn_viewer.studies.patients import identity_of, index_for_search
from stn_viewer.studies.records import SIGNED, described
from stn_viewer.workspace.layout import WORDS_FILE
from stn_viewer.workspace.tables.studies import ScannerReportRow, StudyRow
from stn_viewer.workspace.workspace import Workspace

if TYPE_CHECKING:  # slow to import, and a folder of PNGs never needs them
    from pydicom import Dataset

    from engine.assembly.text.labels import Words

_STUDIES_AT_ONCE = 25


def read_header(path: Path) -> "Dataset | None":
    """None unless it is DICOM, and sound as far as its pixels."""
    try:
        with path.open("rb") as file:
            if not has_dicom_signature(file.read(132)):
                return None
        from pydicom import dcmread

        return dcmread(path, stop_before_pixels=True, force=True)
    except Exception:  # pydicom raises almost anything on damaged bytes
        return None


def facts_in(path: Path) -> tuple[Identity, StudyDetails] | None:
    if (header := read_header(path)) is None:
        return None
    from engine.imaging.formats.dicom_header import read_details, read_identity

    try:
        return read_identity(header), read_details(header)
    except Exception:  # an element is parsed only when it is asked for
        return None


def key_in(path: Path) -> str | None:
    facts = facts_in(path)
    return study_key(*facts) if facts and names_its_study(facts[0]) else None


def is_other_object(path: Path) -> bool:
    """Whether it is DICOM of a kind that has no image: a report, an index, raw data, or a maker's own."""
    if (header := read_header(path)) is None or "Rows" in header:
        return False
    try:
        kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
        return bool(kind and kind.is_valid and "Image" not in kind.name and (kind.keyword or "Modality" in header))
    except Exception:
        return False


def site_words(home: Path) -> "Words":
    from engine.assembly.text.labels import Words

    return Words(home / WORDS_FILE if (home / WORDS_FILE).exists() else None)


def scanner_report(path: Path, home: Path) -> tuple[str, str] | None:
    """The key of its study, and its sizes as JSON."""
    from engine.assembly.report import read_report

    reading, key = read_report(path, site_words(home)), key_in(path)
    return (key, reading.model_dump_json()) if reading and key else None


def keep_scanner_report(session: Session, key: str, body: str) -> None:
    if not session.scalar(select(ScannerReportRow.id).filter_by(key=key, body=body)):
        session.add(ScannerReportRow(key=key, body=body))
        if study := filing.study_with_key(session, key):
            study.unprepared += 1


def fill_in_details(workspace: Workspace) -> bool:
    """Give a few of the first release's studies what their archived headers say. False once none is left."""
    with workspace.transaction() as session:
        lacking = select(StudyRow.id).filter_by(details="").order_by(StudyRow.id.desc()).limit(_STUDIES_AT_ONCE)
        images = {each: filing.load_images(session, workspace.archive, each) for each in session.scalars(lacking).all()}
    found = {
        study_id: next(filter(None, (facts_in(image.path) for image in own.values())), None)
        for study_id, own in images.items()
    }
    if found:
        with workspace.transaction(writing=True) as session:
            for study_id, facts in found.items():
                _fill_in(session, session.get_one(StudyRow, study_id), *(facts or (Identity(), StudyDetails())))
    return bool(found)


def _fill_in(session: Session, study: StudyRow, header: Identity, details: StudyDetails) -> None:
    filing.set_details(session, study, details, details)
    index_for_search(session, study)
    study.unprepared += study.status not in SIGNED
    if names_its_study(header) and not study.header_key:
        study.header_key = study_key(header, details)
        filing.add_key(session, study, study.header_key)
    # That release took anyone with the ID of a nameless patient for that patient.
    if name_words(header.name) and name_words(header.name) != name_words(identity_of(study).name):
        text = f"Its images name another patient than it is filed under: {described(header)}."
        add_notice(session, study.id, NoticeKind.IDENTITY, text)
