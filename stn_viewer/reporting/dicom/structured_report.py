"""A signed version as a Comprehensive SR on TID 1500, with its key images and its PDF."""

import warnings
from importlib.metadata import version
from typing import Any

import numpy as np
from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import ComprehensiveSRStorage

from engine.imaging.geometry import Plane
from engine.tirads import Feature, parts
from stn_viewer.reporting.dicom import codes as sr_codes
from stn_viewer.reporting.dicom.codes import private
from stn_viewer.reporting.dicom.images import MANUFACTURER, Instances
from stn_viewer.reporting.documents import Document, KeyImage
from stn_viewer.reporting.pdf import report_pdf
from stn_viewer.reporting.report import ReportedLesion, SignedReport

# It warns of one-word names, and quotes them.
warnings.filterwarnings("ignore", module=r"highdicom\b")

_SEEN_IN = {"width": Plane.TRANSVERSE, "depth": Plane.TRANSVERSE, "length": Plane.LONGITUDINAL}


def dicom_objects(document: Document) -> list[Dataset]:
    """The images that the report needs, the Encapsulated PDF, and last the SR. The PDF needs a QGuiApplication."""
    report, keys = document.report, list(document.key_images())
    first = keys[0].picture if keys else document.picture(next(iter(document.images or report.image_hashes)))
    instances = Instances(report, first)
    evidence, groups = [instances.reference(first)], []
    for lesion in report.lesions:
        own = [key for key in keys if key.lesion is lesion]
        boxed = [key for key in own if key.view.box]
        evidence += [instances.source_of(key)[0] for key in boxed] + [instances.key_image(key) for key in own]
        groups += [_group(instances, lesion, key, boxed) for key in boxed] or [_group(instances, lesion, None, [])]
    structured = _structured_report(report, instances, evidence, groups or [_whole_gland(instances)])
    return [*instances.made.values(), instances.encapsulated(report_pdf(document)), structured]


def _structured_report(
    report: SignedReport, instances: Instances, evidence: list[Dataset], groups: list[Any]
) -> Dataset:
    signer = _value(report.signer.replace("=", " ").replace("^", " "), 63) + "^"
    observer = sr.ObserverContext(codes.DCM.Person, sr.PersonObserverIdentifyingAttributes(signer))
    (content,) = sr.MeasurementReport(
        sr.ObservationContext(observer), sr_codes.THYROID_REPORT, groups, codes.DCM.ImagingMeasurementReport
    )
    words = report.text.replace("\t", " ").replace("\n", "\r\n")
    content.ContentSequence.append(sr.TextContentItem(codes.DCM.Comment, words, "CONTAINS"))
    organisation = next(filter(None, (*report.letterhead, report.details.institution)), "Not recorded")
    structured = sr.ComprehensiveSR(
        evidence=list({each.SOPInstanceUID: each for each in evidence}.values()),
        content=content,
        series_instance_uid=instances.uid("report"),
        series_number=900,
        sop_instance_uid=instances.uid("report", report.version - 1),
        instance_number=report.version,
        previous_versions=[_earlier(instances, evidence[0], index) for index in range(report.version - 1)] or None,
        manufacturer=MANUFACTURER,
        is_complete=True,
        is_final=True,
        is_verified=True,
        verifying_observer_name=signer,
        verifying_organization=_value(organisation, 64),
        series_description="Thyroid TI-RADS report",
        software_versions=version("stn-viewer"),
        content_date=report.signed_at.date(),
        content_time=report.signed_at.time(),
        specific_character_set="ISO_IR 192",
        coding_schemes=[CodingSchemeIdentificationItem(sr_codes.PRIVATE_SCHEME, "STN Viewer TI-RADS terms")],
    )
    structured.VerifyingObserverSequence[0].VerificationDateTime = f"{report.signed_at:%Y%m%d%H%M%S%z}"
    instances.identify(structured)
    instances.restore_classes(structured)
    return structured


def _value(text: str, most_bytes: int) -> str:
    """People's text as one DICOM value, in which a backslash would start another."""
    return " ".join(text.replace("\\", " ").split()).encode()[:most_bytes].decode(errors="ignore")


def _earlier(instances: Instances, image: Dataset, index: int) -> Dataset:
    """An earlier version, so that a viewer can tell that it has been replaced."""
    earlier = Dataset()
    earlier.StudyInstanceUID, earlier.SeriesInstanceUID = image.StudyInstanceUID, instances.uid("report")
    earlier.SOPClassUID, earlier.SOPInstanceUID = ComprehensiveSRStorage, instances.uid("report", index)
    return earlier


def _whole_gland(instances: Instances) -> Any:
    """TID 1500 needs a group. It claims nothing of the gland, since the text may hold findings that were only typed."""
    remark = sr.QualitativeEvaluation(codes.DCM.AssessmentCategory, private("see_text", "See the report's text"))
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(instances.uid("gland"), "Thyroid"),
        finding_sites=[sr.FindingSite(sr_codes.THYROID)],
        qualitative_evaluations=[remark],
    )


def _group(instances: Instances, lesion: ReportedLesion, key: KeyImage | None, boxed: list[KeyImage]) -> Any:
    """One for each boxed view, under the lesion's tracking UID. The first carries whatever is not one view's."""

    def carrier(axis: str) -> KeyImage | None:
        return next((each for each in boxed if each.view.plane is _SEEN_IN.get(axis)), boxed[0] if boxed else None)

    measurements = [
        sr.Measurement(sr_codes.AXES.get(axis, codes.SCT.Diameter), size.tenths / 10, codes.UCUM.Millimeter)
        for axis, size in lesion.sizes.items()
        if carrier(axis) is key
    ]
    evaluations = _evaluations(lesion) if key is None or key is boxed[0] else []
    common: dict[str, Any] = {
        "tracking_identifier": sr.TrackingIdentifier(lesion.tracking_uid, lesion.title),
        "finding_type": sr_codes.FINDING_TYPES[lesion.kind],
        "finding_sites": [_site(lesion)],
        "measurements": measurements or None,
    }
    if key is None or key.view.box is None:
        return sr.MeasurementsAndQualitativeEvaluations(**common, qualitative_evaluations=evaluations or None)
    source, frame = instances.source_of(key)
    x0, y0, x1, y1 = key.view.box
    region = sr.ImageRegion(
        sr.GraphicTypeValues.POLYLINE,
        np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)], float),
        sr.SourceImageForRegion(source.SOPClassUID, source.SOPInstanceUID, [frame] if frame else None),
    )
    if key.view.plane:
        evaluations.append(sr.QualitativeEvaluation(codes.DCM.ImageView, sr_codes.PLANES[key.view.plane]))
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        **common, referenced_region=region, qualitative_evaluations=evaluations or None
    )


def _site(lesion: ReportedLesion) -> sr.FindingSite:
    side = lesion.side or ""
    if lesion.kind != "nodule":
        return sr.FindingSite(codes.SCT.Neck, laterality=sr_codes.LATERALITY.get(side))
    pole = sr_codes.POLES.get((side, lesion.pole or ""))
    return sr.FindingSite(sr_codes.SITES.get(side, sr_codes.THYROID), topographical_modifier=pole)


def _evaluations(lesion: ReportedLesion) -> list[sr.QualitativeEvaluation]:
    pairs = [
        (sr_codes.FEATURES[feature], sr_codes.descriptor(feature, part))
        for feature in Feature
        if lesion.kind == "nodule" and feature in lesion.descriptors
        for part in parts(lesion.descriptors[feature])
    ]
    if lesion.system == "acr":
        pairs.append((sr_codes.TIRADS_ASSESSMENT, sr_codes.ACR_LEVELS[lesion.category]))
    elif lesion.category:
        name = f"{lesion.system or lesion.kind}_{lesion.category}".replace(" ", "_")
        pairs.append((codes.DCM.AssessmentCategory, private(name, lesion.category_label)))
    if lesion.advice:
        pairs.append((codes.DCM.RecommendedFollowUp, sr_codes.ADVICE[lesion.advice]))
    return [sr.QualitativeEvaluation(name, value) for name, value in pairs]
