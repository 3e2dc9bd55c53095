"""Calipers and ruler calibration."""

import math

from engine.errors import UserError
from engine.imaging.geometry import Point
from engine.imaging.scale import Region, Scale
from engine.tirads import Size
from engine.tirads.size import LARGEST_MM
from stn_viewer.reading.measurement import Axis, Calibration, Caliper, Measurement, SizeSource
from stn_viewer.reading.read import Read
from stn_viewer.studies.records import Picture

SHORTEST_RULER_PX = 30
_PLAUSIBLE_MM_PER_PX = (0.005, 1.0)


def scale_of(read: Read, picture: Picture) -> Scale:
    scan = picture.scan
    for calibration in read.calibrations:
        if calibration.image_id == picture.image_id:
            return Scale((Region(scan.bounds, (calibration.mm_per_px, calibration.mm_per_px * scan.pixel_aspect)),))
    return scan.scale


def with_caliper(read: Read, picture: Picture, caliper: Caliper, axis: Axis) -> Read:
    scale = scale_of(read, picture)
    if (mm := scale.length(caliper.start, caliper.end)) is None:
        advice = "" if scale.regions else ". Calibrate it on its ruler, or type the size"
        raise UserError(f"that cannot be measured: {scale.why_unmeasured}{advice}")
    if not 0 < (size := Size.from_mm(mm)).tenths <= 10 * LARGEST_MM:
        raise UserError(f"that measures {size} mm, which is outside 0.1 to {LARGEST_MM} mm")
    return read.with_sizes(Measurement(axis, size, SizeSource.CALIPER, caliper))


def calibrated(read: Read, picture: Picture, start: Point, end: Point, known: Size) -> Read:
    """Calipers already on the image are measured again."""
    if picture.scan.scale.regions:
        raise UserError("this image has the scanner's own scale, which is not replaced")
    pixels = math.hypot(end[0] - start[0], (end[1] - start[1]) * picture.scan.pixel_aspect)
    if pixels < SHORTEST_RULER_PX:
        raise UserError("that is too short to calibrate on; drag along as much of the ruler as you can")
    low, high = _PLAUSIBLE_MM_PER_PX
    if not low <= (mm_per_px := known.tenths / 10 / pixels) <= high:
        raise UserError(f"that would make the image {picture.scan.cols * mm_per_px:.0f} mm wide; check the unit")
    read = read.with_calibration(Calibration(picture.image_id, mm_per_px))
    for each in read.sizes:
        if each.caliper and each.caliper.image_id == picture.image_id:
            read = with_caliper(read, picture, each.caliper, each.axis)
    return read


def calipers_on(read: Read, source: tuple[int, int]) -> list[Measurement]:
    return [each for each in read.sizes if each.caliper and each.caliper.source == source]
