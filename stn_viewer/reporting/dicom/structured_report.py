"""The report as a Comprehensive SR on TID 1500, with its key images."""

import warnings
from importlib.metadata import version
from typing import Any

import numpy as np
from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import ComprehensiveSRStorage

from engine.tirads import DESCRIPTORS, Advice, parts, score
from stn_viewer.reading.measurement import ACROSS
from stn_viewer.reading.study import ReportedNodule
from stn_viewer.reporting.dicom import codes as sr_codes
from stn_viewer.reporting.dicom.codes import private
from stn_viewer.reporting.dicom.images import MANUFACTURER, Instances
from stn_viewer.reporting.documents import Document
from stn_viewer.reporting.key_images import KeyImage, key_images, signed_picture
from stn_viewer.reporting.text import report_text
from stn_viewer.reporting.wording import OVERRIDES

# It warns of one-word names, and quotes them.
warnings.filterwarnings("ignore", module=r"highdicom\b")

_ADVICE = OVERRIDES | {Advice.CYTOLOGY: "Manage by cytology"}


def dicom_objects(document: Document) -> list[Dataset]:
    """The images that the report needs, and then the report."""
    keys = list(key_images(document))
    first = keys[0].picture if keys else signed_picture(document, next(iter(document.images)))
    instances = Instances(document, first)
    evidence, groups = [instances.reference(first)], []
    for nodule in document.signed.nodules:
        own = [key for key in keys if key.nodule is nodule]
        boxed = [key for key in own if key.view.box]
        evidence += [instances.source_of(key)[0] for key in boxed] + [instances.key_image(key) for key in own]
        groups += [_group(instances, nodule, key, boxed) for key in boxed] or [_group(instances, nodule, None, [])]
    if not groups:
        tracking = sr.TrackingIdentifier(instances.uid("gland"), "Thyroid")
        nothing = sr.QualitativeEvaluation(codes.DCM.AssessmentCategory, private("no_nodule", "No thyroid nodule"))
        groups.append(
            sr.MeasurementsAndQualitativeEvaluations(
                tracking, finding_sites=[sr.FindingSite(sr_codes.THYROID)], qualitative_evaluations=[nothing]
            )
        )

    signed, addenda = document.signed, document.addenda
    signer = signed.reader.replace("\\", " ").replace("=", " ")[:63] + "^"
    observer = sr.ObserverContext(codes.DCM.Person, sr.PersonObserverIdentifyingAttributes(signer))
    content = sr.MeasurementReport(
        sr.ObservationContext(observer), sr_codes.THYROID_REPORT, groups, codes.DCM.ImagingMeasurementReport
    )
    words = sr.TextContentItem(
        codes.DCM.Comment, report_text(signed, addenda).replace("\t", " ").replace("\n", "\r\n"), "CONTAINS"
    )
    content[0].ContentSequence.append(words)
    issued = (addenda[-1].added_at if addenda else signed.signed_at).astimezone()
    report = sr.ComprehensiveSR(
        evidence=list({each.SOPInstanceUID: each for each in evidence}.values()),
        content=content[0],
        series_instance_uid=instances.uid("report"),
        series_number=900,
        sop_instance_uid=instances.uid("report", len(addenda)),
        instance_number=len(addenda) + 1,
        previous_versions=[_version(instances, evidence[0], count) for count in range(len(addenda))] or None,
        manufacturer=MANUFACTURER,
        is_complete=True,
        is_final=True,
        series_description="Thyroid TI-RADS report",
        software_versions=version("stn-viewer"),
        content_date=issued.date(),
        content_time=issued.time(),
        specific_character_set="ISO_IR 192",
        coding_schemes=[CodingSchemeIdentificationItem(sr_codes.PRIVATE_SCHEME, "STN Viewer TI-RADS terms")],
    )
    instances.restore_classes(report)
    return [*instances.made.values(), report]


def _version(instances: Instances, image: Dataset, addenda: int) -> Dataset:
    """The report as it was with that many addenda. A viewer can then tell that it has been replaced."""
    earlier = Dataset()
    earlier.StudyInstanceUID, earlier.SeriesInstanceUID = image.StudyInstanceUID, instances.uid("report")
    earlier.SOPClassUID, earlier.SOPInstanceUID = ComprehensiveSRStorage, instances.uid("report", addenda)
    return earlier


def _group(instances: Instances, nodule: ReportedNodule, key: KeyImage | None, boxed: list[KeyImage]) -> Any:
    """One for each boxed view, under the nodule's tracking UID. The first carries whatever is not one view's."""
    read, is_first = nodule.read, key is None or key is boxed[0]
    assert read.location
    elsewhere = {ACROSS[other.plane] for other in boxed if other is not key}
    sizes = [
        each
        for each in read.sizes
        if (each.axis not in elsewhere if is_first else key and each.axis is ACROSS[key.plane])
    ]
    measurements = [
        sr.Measurement(sr_codes.AXES[each.axis], each.size.tenths / 10, codes.UCUM.Millimeter) for each in sizes
    ]
    evaluations = _evaluations(nodule) if is_first else []
    common: dict[str, Any] = {
        "tracking_identifier": sr.TrackingIdentifier(instances.uid("nodule", nodule.number), f"Nodule {nodule.number}"),
        "finding_type": sr_codes.NODULE,
        "finding_sites": [sr.FindingSite(sr_codes.SITES[read.location])],
        "measurements": measurements or None,
    }
    if key is None or key.view.box is None:
        return sr.MeasurementsAndQualitativeEvaluations(**common, qualitative_evaluations=evaluations)
    source, frame = instances.source_of(key)
    x0, y0, x1, y1 = key.view.box
    region = sr.ImageRegion(
        sr.GraphicTypeValues.POLYLINE,
        np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)], float),
        sr.SourceImageForRegion(source.SOPClassUID, source.SOPInstanceUID, [frame] if frame else None),
    )
    evaluations.append(sr.QualitativeEvaluation(codes.DCM.ImageView, sr_codes.PLANES[key.plane]))
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        **common, referenced_region=region, qualitative_evaluations=evaluations
    )


def _evaluations(nodule: ReportedNodule) -> list[sr.QualitativeEvaluation]:
    findings, level = nodule.read.findings, score(nodule.read.findings).level
    assert level
    pairs = [
        (sr_codes.FEATURES[feature], private(part, DESCRIPTORS[feature][part].phrase))
        for feature, value in findings.known().items()
        for part in parts(value)
    ]
    pairs.append((codes.DCM.AssessmentCategory, private(level, f"ACR TI-RADS {level}, {level.meaning}")))
    pairs.append((codes.DCM.RecommendedFollowUp, private(f"advice_{nodule.advice}", _ADVICE[nodule.advice])))
    return [sr.QualitativeEvaluation(name, value) for name, value in pairs]
