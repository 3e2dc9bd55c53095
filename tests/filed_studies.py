"""Tiny studies with any header, for tests of how they are filed."""

import hashlib
from datetime import UTC, date, datetime

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from stn_viewer.reading.signing import Weight, checks
from stn_viewer.reading.store.reads import ReadingStore
from stn_viewer.studies import worklist
from stn_viewer.studies.intake import Delivery, Intake
from stn_viewer.studies.notices import notices_of
from stn_viewer.studies.patients import near_matches
from stn_viewer.studies.records import Listing, Origin
from stn_viewer.workspace.people import events
from stn_viewer.workspace.tables.studies import StudyRow

JANE = {"PatientID": "H1", "PatientName": "DOE^JANE", "PatientBirthDate": "19700304"}


def tiny_dicom(name, study="1.2.1", day="20260101", **elements):
    """One `name` always has the same pixels and instance UID."""
    number = int(hashlib.sha256(name.encode()).hexdigest()[:12], 16)
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.set_pixel_data(np.random.default_rng(number).integers(256, size=(24, 32), dtype=np.uint8), "MONOCHROME2", 8)
    dataset.SpecificCharacterSet, dataset.SOPClassUID, dataset.Modality = "ISO_IR 192", uid.UltrasoundImageStorage, "US"
    dataset.SOPInstanceUID, dataset.StudyInstanceUID, dataset.SeriesInstanceUID = f"2.25.{number}", study, f"{study}.1"
    dataset.StudyDate = day
    dataset.update(elements)
    return dataset


def write_study(folder, names, *facts, **elements):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        tiny_dicom(name, *facts, **elements).save_as(folder / name, enforce_file_format=True)
    return folder


def bring(workspace, *paths, origin=Origin.FILES):
    """Gives the ids of the studies."""
    result = Intake(workspace).studies(paths, delivery=Delivery(origin))
    assert not result.failures
    return result.study_ids


def listed(workspace, text="", shown=Listing.ALL, today=date(2027, 1, 1)):
    with workspace.transaction() as session:
        return worklist.entries(session, text, shown, today)


def opened(workspace, study_id):
    return ReadingStore(workspace).open(study_id)


def names_in(workspace, study_id):
    return [image.name for image in opened(workspace, study_id).images.values()]


def priors_of(workspace, study_id):
    return [each.study_id for each in opened(workspace, study_id).other_studies]


def matches_of(workspace, study_id):
    with workspace.transaction() as session:
        return near_matches(session, session.get_one(StudyRow, study_id))


def notices(workspace, study_id):
    with workspace.transaction() as session:
        return [each.text for each in notices_of(session, session.get_one(StudyRow, study_id))]


def actions(workspace, study_id):
    with workspace.transaction() as session:
        return [each.action for each in events(session, study_id)]


def sign_empty(workspace, study_id, due=None):
    """With no findings, and a document that nothing reads."""
    study = opened(workspace, study_id)
    confirmed = [check.text for check in checks(study) if check.weight is Weight.CONFIRM]
    return ReadingStore(workspace).sign(study, "{}", datetime.now(UTC), due, confirmed)
