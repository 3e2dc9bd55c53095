"""The images and the PDF that a structured report refers to or comes with, under one clean patient and study header."""

import contextlib
import copy
import re
from importlib.metadata import version

import numpy as np
from highdicom.sc import SCImage
from highdicom.sr import CodedConcept
from pydicom import DataElement, Dataset, FileMetaDataset, dcmread
from pydicom.uid import (
    UID,
    EncapsulatedPDFStorage,
    ExplicitVRLittleEndian,
    UltrasoundImageStorage,
    UltrasoundMultiFrameImageStorage,
    generate_uid,
)
from pydicom.valuerep import TM

from engine.imaging.formats.dicom_header import text_of
from engine.imaging.scan import Pixels
from stn_viewer.reporting.dicom import codes
from stn_viewer.reporting.documents import KeyImage
from stn_viewer.reporting.report import TITLE, SignedReport
from stn_viewer.studies.records import Picture

MANUFACTURER = "STN Viewer"
# Looser than the standard. A scanner's faulty UID is still the one that the PACS files the study under.
_UID = re.compile(r"[0-9.]{1,64}")
_LATERALITY = {"right": "R", "left": "L"}


class Instances:
    def __init__(self, report: SignedReport, first: Picture) -> None:
        self._report = report
        self._study = self._study_header(first)
        self.made: dict[str, Dataset] = {}  # new objects, by UID
        self._real_classes: dict[str, str] = {}

    def uid(self, *parts: object) -> UID:
        """The same for the same report, so that sending it twice stores it once."""
        return generate_uid(entropy_srcs=[repr((self._report.uid_seed, parts))])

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
        version = self._report.version
        series = f"{key.lesion.title} key images" + (f", version {version}" if version > 1 else "")
        image = self._capture(np.asarray(key.drawn), series, key.lesion.views.index(key.view), key.lesion.side)
        image.ImageComments = key.title
        return image

    def identify(self, instance: Dataset) -> None:
        """highdicom does not copy the whole header: the issuer of the patient's ID would be lost."""
        instance.update(copy.deepcopy(self._study))

    def encapsulated(self, pdf: bytes) -> Dataset:
        report, instance = self._report, Dataset()
        self.identify(instance)
        elements = {
            "SOPClassUID": EncapsulatedPDFStorage,
            "SOPInstanceUID": self.uid("pdf", report.version),
            "SeriesInstanceUID": self.uid("pdf"),
            "SeriesNumber": 902,
            "SeriesDescription": TITLE,
            "InstanceNumber": report.version,
            "Modality": "DOC",
            "Manufacturer": MANUFACTURER,
            "SoftwareVersions": version("stn-viewer"),
            "ConversionType": "WSD",
            "ContentDate": f"{report.signed_at:%Y%m%d}",
            "ContentTime": f"{report.signed_at:%H%M%S}",
            "AcquisitionDateTime": "",
            "BurnedInAnnotation": "YES",
            "DocumentTitle": TITLE + (f", version {report.version}" if report.version > 1 else ""),
            "ConceptNameCodeSequence": [CodedConcept.from_code(codes.THYROID_REPORT)],
            "VerificationFlag": "VERIFIED",
            "MIMETypeOfEncapsulatedDocument": "application/pdf",
            "EncapsulatedDocument": pdf + b"\0" * (len(pdf) % 2),
            "EncapsulatedDocumentLength": len(pdf),
        }
        for keyword, value in elements.items():
            setattr(instance, keyword, value)
        instance.file_meta = FileMetaDataset()
        instance.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        return instance

    def _capture(self, pixels: Pixels, series: str, name: object, side: str | None) -> Dataset:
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
            self.identify(image)
            if side and side in _LATERALITY:
                image.Laterality = _LATERALITY[side]
            else:
                image.BodyPartExamined = "THYROID"
            self.made[uid] = image
        return self.made[uid]

    def _study_header(self, first: Picture) -> Dataset:
        """Real headers lack required elements and hold malformed ones, which highdicom refuses."""
        identity, details = self._report.identity, self._report.details
        original = dcmread(first.path, force=True, stop_before_pixels=True) if first.scan.instance_uid else Dataset()
        study = Dataset()
        study.SpecificCharacterSet = "ISO_IR 192"
        study.PatientID, study.PatientName = identity.patient_id, _as_name(identity.name)
        if identity.issuer:
            study.IssuerOfPatientID = identity.issuer
        study.PatientBirthDate, study.StudyDate = (
            day.strftime("%Y%m%d") if day else "" for day in (identity.birth_date, identity.study_date)
        )
        study.PatientSex = sex if (sex := details.sex or text_of(original, "PatientSex")) in ("M", "F", "O") else ""
        study.StudyInstanceUID = identity.study_uid if _UID.fullmatch(identity.study_uid) else self.uid("study")
        study.AccessionNumber = (details.accession or text_of(original, "AccessionNumber"))[:16]
        study.ReferringPhysicianName = _as_name(details.referrer or text_of(original, "ReferringPhysicianName"))
        study.StudyID, study.StudyTime = text_of(original, "StudyID")[:16], ""
        with contextlib.suppress(ValueError):
            study.StudyTime = str(TM(text_of(original, "StudyTime").replace(":", "")) or "")
        return study


def _as_name(name: str) -> str:
    """With no separator, a name would be in DICOM's retired form."""
    return f"{name}^" if name and "^" not in name and "=" not in name else name
