"""Identity and scale from a DICOM header."""

import math
from datetime import date, time
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.uid import SecondaryCaptureImageStorage

from engine.imaging.geometry import Box
from engine.imaging.scale import Region, Scale
from engine.imaging.scan import Identity, StudyDetails

_INDICATIONS = (
    "ReasonForTheRequestedProcedure",
    "ReasonForStudy",
    "ReasonForVisit",
    "AdmittingDiagnosesDescription",
    "AdditionalPatientHistory",
)
_TISSUE_2D = 1
_CENTIMETRES = 3
_PLAUSIBLE_MM_PER_PX = (0.001, 5.0)
_MOST_STRETCH = 10  # a pixel's long side over its short one


def text_of(header: Dataset, keyword: str) -> str:
    value = header.get(keyword) or ""
    return (", ".join(map(str, value)) if isinstance(value, MultiValue) else str(value)).strip()


def read_identity(header: Dataset) -> Identity:
    return Identity(
        patient_id=text_of(header, "PatientID"),
        issuer=text_of(header, "IssuerOfPatientID"),
        name=text_of(header, "PatientName").rstrip("^= "),
        birth_date=_date(text_of(header, "PatientBirthDate")),
        study_uid=text_of(header, "StudyInstanceUID"),
        study_date=_date(text_of(header, "StudyDate")),
    )


def read_details(header: Dataset) -> StudyDetails:
    sources = [header, *(header.get("RequestAttributesSequence") or ())]

    def first(*keywords: str) -> str:
        return next((text for keyword in keywords for source in sources if (text := text_of(source, keyword))), "")

    sex = text_of(header, "PatientSex").upper()[:1]
    return StudyDetails(
        sex=sex if sex in ("F", "M", "O") else "",
        accession=first("AccessionNumber"),
        referrer=first("ReferringPhysicianName").rstrip("^= ") or first("RequestingPhysician").rstrip("^= "),
        institution=text_of(header, "InstitutionName"),
        indication=first(*_INDICATIONS),
        description=first("StudyDescription", "RequestedProcedureDescription"),
        study_time=_time(text_of(header, "StudyTime")),
    )


def _time(text: str) -> time | None:
    try:
        return time.fromisoformat(text.replace(":", "").partition(".")[0])
    except ValueError:
        return None


def _date(text: str) -> date | None:
    try:
        return date.fromisoformat(text.replace(".", ""))
    except ValueError:
        return None


def read_order(header: Dataset) -> str:
    """By series, then instance, then time. Numbers come first because times are often malformed or absent."""
    series, instance = (int(_number(header, keyword)) % 10**9 for keyword in ("SeriesNumber", "InstanceNumber"))
    times = (text_of(header, keyword).replace(":", "") for keyword in ("AcquisitionTime", "ContentTime"))
    return f"{series:09} {instance:09} {next(filter(None, times), '')}"


def read_frame_ms(header: Dataset) -> float:
    rate = _number(header, "RecommendedDisplayFrameRate") or _number(header, "CineRate")
    return min(max(_number(header, "FrameTime") or 1000 / (rate or 30), 10), 2000)


def _number(header: Dataset, keyword: str) -> float:
    try:
        value = float(header.get(keyword) or 0)
    except (ValueError, TypeError, OverflowError):
        return 0
    return value if math.isfinite(value) else 0


def read_scale(header: Dataset, image: Box) -> Scale:
    if items := header.get("SequenceOfUltrasoundRegions"):
        return Scale.checked([region for item in items if (region := _tissue_region(item))], image)
    spacing = _pair(header.get("PixelSpacing"))
    # Screen grabs and converters fill in a spacing that describes the screen, or just 1.
    is_capture = header.get("SOPClassUID") == SecondaryCaptureImageStorage
    if spacing and _is_plausible(*spacing) and max(spacing) < 1 and not is_capture:
        return Scale((Region(image, (spacing[1], spacing[0])),))
    return Scale()


def read_aspect(header: Dataset) -> float:
    """A pixel's height over its width. A region that cannot give millimetres still gives this."""
    if pair := _pair(header.get("PixelAspectRatio")) or _pair(header.get("PixelSpacing")):
        return pair[0] / pair[1]
    regions = filter(None, map(_tissue_region, header.get("SequenceOfUltrasoundRegions") or ()))
    return next((region.mm_per_px[1] / region.mm_per_px[0] for region in regions), 1.0)


def _pair(value: Any) -> tuple[float, float] | None:
    if not isinstance(value, MultiValue) or len(value) != 2:
        return None
    first, second = (float(number or 0) for number in value)
    return (first, second) if _is_a_shape(first, second) else None


def _is_a_shape(first: float, second: float) -> bool:
    """A damaged ratio would stretch the image until it filled the memory."""
    return 0 < first < math.inf and first / _MOST_STRETCH <= second <= first * _MOST_STRETCH


def _is_plausible(first_mm: float, second_mm: float) -> bool:
    low, high = _PLAUSIBLE_MM_PER_PX
    return low <= first_mm <= high and low <= second_mm <= high and _is_a_shape(first_mm, second_mm)


def _tissue_region(item: Dataset) -> Region | None:
    units = item.get("PhysicalUnitsXDirection"), item.get("PhysicalUnitsYDirection")
    if item.get("RegionSpatialFormat") != _TISSUE_2D or units != (_CENTIMETRES, _CENTIMETRES):
        return None
    corners = [item.get(f"RegionLocation{corner}") for corner in ("MinX0", "MinY0", "MaxX1", "MaxY1")]
    mm_x, mm_y = (abs(item.get(f"PhysicalDelta{axis}") or 0) * 10 for axis in "XY")
    if None in corners or not _is_plausible(mm_x, mm_y):
        return None
    x0, y0, x1, y1 = corners
    box = Box(x0, y0, x1 + 1, y1 + 1)  # DICOM's last row and column are inclusive
    return None if box.is_empty else Region(box, (mm_x, mm_y))
