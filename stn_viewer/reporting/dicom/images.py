"""The images that a structured report refers to or comes with, under one clean patient and study header."""

import contextlib
import copy
import re
from importlib.metadata import version

import numpy as np
from highdicom.sc import SCImage
from pydicom import DataElement, Dataset, dcmread
from pydicom.uid import UID, UltrasoundImageStorage, UltrasoundMultiFrameImageStorage, generate_uid
from pydicom.valuerep import TM

from engine.imaging.formats.dicom_header import text_of
from engine.imaging.scan import Pixels
from engine.tirads import Location
from stn_viewer.reporting.documents import Document
from stn_viewer.reporting.key_images import KeyImage
from stn_viewer.studies.records import Picture

MANUFACTURER = "STN Viewer"
# Looser than the standard. A scanner's faulty UID is still the one that the PACS files the study under.
_UID = re.compile(r"[0-9.]{1,64}")
_LATERALITY = {Location.RIGHT: "R", Location.LEFT: "L"}


class Instances:
    def __init__(self, document: Document, first: Picture) -> None:
        self._document = document
        self._study = self._study_header(first)
        self.made: dict[str, Dataset] = {}  # new objects, by UID
        self._real_classes: dict[str, str] = {}

    def uid(self, *parts: object) -> UID:
        """The same for the same report, so that sending it twice stores it once."""
        return generate_uid(entropy_srcs=[repr((self._document.signature, parts))])

    def reference(self, picture: Picture) -> Dataset:
        """The image's own identifiers. One that has none in this study, such as a PNG, is wrapped first."""
        if picture.scan.identity.study_uid == self._study.StudyInstanceUID:
            header = dcmread(picture.path, force=True, stop_before_pixels=True)
            own = {name: text_of(header, name) for name in ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID")}
            if all(map(_UID.fullmatch, own.values())):
                reference = copy.deepcopy(self._study)
                for keyword, value in own.items():
                    setattr(reference, keyword, value)
                # highdicom knows no retired class, so a current one stands in until the report is built.
                self._real_classes[reference.SOPInstanceUID] = reference.SOPClassUID
                is_cine = picture.scan.frames > 1
                reference.SOPClassUID = UltrasoundMultiFrameImageStorage if is_cine else UltrasoundImageStorage
                return reference
        return self._capture(picture.scan.decode(0), "Source image", picture.image_id, None)

    def restore_classes(self, report: Dataset) -> None:
        def restore(item: Dataset, element: DataElement) -> None:
            if element.keyword == "ReferencedSOPClassUID":
                element.value = self._real_classes.get(item.ReferencedSOPInstanceUID, element.value)

        report.walk(restore)

    def source_of(self, key: KeyImage) -> tuple[Dataset, int | None]:
        """And the frame's number in it, if it has frames."""
        reference = self.reference(key.picture)
        if reference.SOPInstanceUID not in self.made:
            return reference, key.view.frame + 1 if key.picture.scan.frames > 1 else None
        if key.view.frame:
            return self._capture(
                key.picture.scan.decode(key.view.frame), "Source image", (key.view.image_id, key.view.frame), None
            ), None
        return reference, None

    def key_image(self, key: KeyImage) -> Dataset:
        """Some viewers do not draw an SR's boxes."""
        nodule = key.nodule
        image = self._capture(
            np.asarray(key.drawn), f"Nodule {nodule.number} key images", key.plane.value, nodule.read.location
        )
        image.ImageComments = key.title
        return image

    def _capture(self, pixels: Pixels, series: str, name: object, location: Location | None) -> Dataset:
        if (uid := self.uid(series, name)) not in self.made:
            image = SCImage.from_ref_dataset(
                self._study,
                pixels,
                "RGB",
                8,
                "PATIENT",
                series_instance_uid=self.uid(series),
                series_number=901,
                sop_instance_uid=uid,
                instance_number=len(self.made) + 1,
                manufacturer=MANUFACTURER,
                patient_orientation=("L", "P"),
                series_description=series,
                software_versions=version("stn-viewer"),
                specific_character_set="ISO_IR 192",
            )
            # The probe's orientation is not known, and the required attribute may say so by being empty.
            image.PatientOrientation = []
            image.BurnedInAnnotation = "YES"
            if location in _LATERALITY:
                image.Laterality = _LATERALITY[location]
            else:
                image.BodyPartExamined = "THYROID"
            self.made[uid] = image
        return self.made[uid]

    def _study_header(self, first: Picture) -> Dataset:
        """Real headers lack required elements and hold malformed ones, which highdicom refuses."""
        identity = self._document.identity
        original = dcmread(first.path, force=True, stop_before_pixels=True) if first.scan.instance_uid else Dataset()
        study = Dataset()
        study.SpecificCharacterSet = "ISO_IR 192"
        study.PatientID, study.PatientName = (
            identity.patient_id,
            identity.name + ("^" if identity.name and "^" not in identity.name and "=" not in identity.name else ""),
        )
        if identity.issuer:
            study.IssuerOfPatientID = identity.issuer
        study.PatientBirthDate, study.StudyDate = (
            day.strftime("%Y%m%d") if day else "" for day in (identity.birth_date, identity.study_date)
        )
        study.PatientSex = sex if (sex := text_of(original, "PatientSex")) in ("M", "F", "O") else ""
        study.StudyInstanceUID = identity.study_uid if _UID.fullmatch(identity.study_uid) else self.uid("study")
        study.AccessionNumber, study.StudyID = (text_of(original, name)[:16] for name in ("AccessionNumber", "StudyID"))
        study.StudyTime = study.ReferringPhysicianName = ""
        with contextlib.suppress(ValueError):
            study.StudyTime = str(TM(text_of(original, "StudyTime").replace(":", "")) or "")
        return study
