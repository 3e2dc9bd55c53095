"""Identity and scale from a DICOM header."""

import math
from datetime import date, time
from statistics import median

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.uid import SecondaryCaptureImageStorage

from engine.imaging.geometry import Box
from engine.imaging.scale import Region, Scale, is_a_shape, is_plausible
from engine.imaging.scan import Identity, StudyDetails, playable_ms

_INDICATIONS = (
    "ReasonForTheRequestedProcedure",
    "ReasonForStudy",
    "ReasonForVisit",
    "AdmittingDiagnosesDescription",
    "AdditionalPatientHistory",
)
_TISSUE_2D = 1
_CENTIMETRES = 3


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
    gaps = [gap for gap in numbers_of(header, "FrameTimeVector") if gap > 0]
    rate = _number(header, "RecommendedDisplayFrameRate") or _number(header, "CineRate")
    return playable_ms(_number(header, "FrameTime") or (median(gaps) if gaps else 1000 / (rate or 30)))


def numbers_of(header: Dataset, keyword: str) -> list[float]:
    """Empty where the element is absent or malformed."""
    try:
        value = header.get(keyword, [])
        numbers = [float(each) for each in (value if isinstance(value, MultiValue | list) else [value])]
    except (ValueError, TypeError, OverflowError):
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def _number(header: Dataset, keyword: str) -> float:
    return next(iter(numbers_of(header, keyword)), 0)


def functional_groups(header: Dataset, keyword: str) -> list[Dataset]:
    """Where an enhanced image keeps what others have at the top level: shared, or for each frame."""
    groups = [header.get(f"{kind}FunctionalGroupsSequence") or () for kind in ("Shared", "PerFrame")]
    return [item for frames in groups for group in frames for item in group.get(keyword) or ()]


def _spacings(header: Dataset) -> list[tuple[float, float]]:
    """The distinct values of PixelSpacing, each as (y, x)."""
    sources = functional_groups(header, "PixelMeasuresSequence") or [header]
    return list(dict.fromkeys(pair for source in sources if (pair := _pair(source, "PixelSpacing"))))


def read_scale(header: Dataset, image: Box) -> Scale:
    if items := header.get("SequenceOfUltrasoundRegions"):
        return Scale.checked([region for item in items if (region := _tissue_region(item))], image)
    # A screen grab's spacing describes the screen. The multi-frame classes extend the plain one's UID.
    is_capture = f"{header.get('SOPClassUID')}.".startswith(f"{SecondaryCaptureImageStorage}.")
    if is_capture or not (spacings := _spacings(header)):
        return Scale()
    if len(spacings) > 1:
        return Scale(why_none="its frames have different scales")
    return Scale.of_spacing(spacings[0][1], spacings[0][0], image)


def read_aspect(header: Dataset) -> float:
    """A pixel's height over its width. A region that cannot give millimetres still gives this."""
    if pair := _pair(header, "PixelAspectRatio") or next(iter(_spacings(header)), None):
        return pair[0] / pair[1]
    regions = filter(None, map(_tissue_region, header.get("SequenceOfUltrasoundRegions") or ()))
    return next((region.mm_per_px[1] / region.mm_per_px[0] for region in regions), 1.0)


def _pair(header: Dataset, keyword: str) -> tuple[float, float] | None:
    numbers = numbers_of(header, keyword)
    return (numbers[0], numbers[1]) if len(numbers) == 2 and is_a_shape(*numbers) else None


def _tissue_region(item: Dataset) -> Region | None:
    units = item.get("PhysicalUnitsXDirection"), item.get("PhysicalUnitsYDirection")
    if item.get("RegionSpatialFormat") != _TISSUE_2D or units != (_CENTIMETRES, _CENTIMETRES):
        return None
    corners = [item.get(f"RegionLocation{corner}") for corner in ("MinX0", "MinY0", "MaxX1", "MaxY1")]
    mm_x, mm_y = (abs(item.get(f"PhysicalDelta{axis}") or 0) * 10 for axis in "XY")
    if None in corners or not is_plausible(mm_x, mm_y):
        return None
    x0, y0, x1, y1 = corners
    box = Box(x0, y0, x1 + 1, y1 + 1)  # DICOM's last row and column are inclusive
    return None if box.is_empty else Region(box, (mm_x, mm_y))
