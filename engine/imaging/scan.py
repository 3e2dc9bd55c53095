"""What the rest of the program knows about an image file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.errors import UserError
from engine.imaging.geometry import Box
from engine.imaging.scale import Scale
from engine.tirads import shape_of

Pixels = NDArray[np.uint8]  # rows x columns x RGB

MOST_PIXELS = 25_000_000
MOST_FRAMES = 10_000
SYNTHETIC_MARK = "STN Viewer synthetic phantom"


@dataclass(frozen=True)
class Identity:
    """Whose image it is. All blank outside DICOM."""

    patient_id: str = ""
    issuer: str = ""
    name: str = ""
    birth_date: date | None = None
    study_uid: str = ""
    study_date: date | None = None

    @property
    def is_blank(self) -> bool:
        return not (self.patient_id or self.name or self.study_uid)

    def same_patient(self, other: "Identity") -> bool:
        """Nothing may disagree, and an ID or a study must agree: two blank IDs are not one patient."""
        pairs = (
            (self.patient_id, other.patient_id),
            (self.issuer, other.issuer),
            (self.name.casefold(), other.name.casefold()),
            (self.birth_date, other.birth_date),
        )
        if any(mine and theirs and mine != theirs for mine, theirs in pairs):
            return False
        return self.patient_id == other.patient_id != "" or self.study_uid == other.study_uid != ""


@dataclass(frozen=True)
class StudyDetails:
    """What a DICOM header says of the examination. Blank where it says nothing."""

    sex: str = ""  # F, M or O
    accession: str = ""
    referrer: str = ""  # as DICOM writes a name: Family^Given
    institution: str = ""
    indication: str = ""
    description: str = ""
    study_time: time | None = None


class NoImage(UserError):
    """A sound DICOM file of another kind, such as a report."""


def check_one_nodule(first: Identity, second: Identity) -> None:
    """Refuse two images as views of one nodule where their headers say that they are not."""
    if first.is_blank or second.is_blank:
        return
    if not first.same_patient(second):
        if first.patient_id and second.patient_id:
            raise UserError("the views are of two different patients, so they cannot show one nodule")
        raise UserError("the views are from two studies and lack a patient ID, so they may be of two patients")
    if first.study_date and second.study_date and first.study_date != second.study_date:
        raise UserError("the views are from studies on different days, so they cannot be read as one scan")


@dataclass(frozen=True)
class Scan:
    rows: int
    cols: int
    decode: Callable[[int], Pixels] = field(repr=False, compare=False)
    frames: int = 1
    scale: Scale = field(default_factory=Scale)
    header_aspect: float = 1.0
    identity: Identity = field(default_factory=Identity)
    details: StudyDetails = field(default_factory=StudyDetails)
    modality: str = ""
    device: str = ""  # maker and model
    description: str = ""
    synthetic: bool = False
    instance_uid: str = ""  # blank outside DICOM
    order: str = ""  # sorts a study's images as they were acquired
    frame_ms: float = 1000 / 30

    def __post_init__(self) -> None:
        check_extent(self.rows, self.cols, self.frames)

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.cols, self.rows)

    @property
    def pixel_aspect(self) -> float:
        """A pixel's height over its width."""
        region = self.scale.main
        return region.mm_per_px[1] / region.mm_per_px[0] if region else self.header_aspect

    def proportions(self, box: Box) -> tuple[float, float]:
        """A box's width and height in one unit, even where pixels are not square."""
        return self.scale.measure(box) or (box.width, box.height * self.pixel_aspect)

    def shape_of(self, box: Box) -> str:
        return shape_of(*self.proportions(box))

    def fit(self, box: Box) -> Box:
        return fit_box(box, self.bounds)


def fit_box(box: Box, image: Box) -> Box:
    """Trim a box that strays a little over the edge; refuse one that belongs to some other image."""
    inside = box.clipped(image)
    if box.is_empty:
        raise UserError(f"the box {box} is empty")
    if inside.is_empty or inside.width * inside.height < 0.8 * box.width * box.height:
        raise UserError(f"the box {box} lies outside the {image.width} x {image.height} image")
    return inside


def check_extent(rows: int, cols: int, frames: int) -> None:
    if rows * cols > MOST_PIXELS:
        raise UserError(f"the image is {cols} x {rows}; the limit is {MOST_PIXELS // 10**6} megapixels")
    if frames > MOST_FRAMES:
        raise UserError(f"the file has {frames} frames; the limit is {MOST_FRAMES}")


def playable_ms(frame_ms: float) -> float:
    return min(max(frame_ms, 10), 2000)


def spread_frames(frames: int) -> list[int]:
    """Enough of a loop's frames to judge its brightness."""
    return np.linspace(0, frames - 1, min(frames, 16)).round().astype(int).tolist()


def grey_range(samples: Sequence[NDArray[Any]]) -> tuple[float, float]:
    """The values to show as black and white. A file may claim 16 bits for data that uses 8, 10 or 12."""
    low, high = min(float(np.nanmin(each)) for each in samples), max(float(np.nanmax(each)) for each in samples)
    if low < 0 or (samples[0].dtype.kind == "f" and high <= 1):
        return low, high
    return 0, 2 ** max(8, int(high).bit_length()) - 1


def to_8_bits(values: NDArray[np.generic], low: float, high: float) -> NDArray[np.uint8]:
    stretched = (values.astype(np.float32) - low) * (255 / max(high - low, 1e-6))
    return np.rint(np.clip(stretched, 0, 255)).astype(np.uint8)


def grey_to_rgb(grey: NDArray[np.uint8]) -> Pixels:
    return np.repeat(grey[..., None], 3, axis=2)
