"""Calipers, and calibrating an image on its ruler."""

import math
from collections.abc import Sequence
from dataclasses import replace

from engine.errors import UserError
from engine.imaging.geometry import Box, Point
from engine.imaging.scale import Region, Scale
from engine.tirads import Size
from engine.tirads.size import LARGEST_MM
from stn_viewer.reading.finding import Finding
from stn_viewer.reading.measurement import ACROSS, DOWN, Axis, Calibration, Caliper, Measurement, SizeSource
from stn_viewer.reading.read import Read
from stn_viewer.studies.records import Picture

SHORTEST_RULER_PX = 30
_PLAUSIBLE_MM_PER_PX = (0.005, 1.0)
_SAME_LINE_DEGREES = 20
_SAME_SCALE = 0.03


def scale_of(calibrations: Sequence[Calibration], picture: Picture) -> Scale:
    scan = picture.scan
    regions = tuple(
        Region(each.pane or scan.bounds, (each.mm_per_px, each.mm_per_px * scan.pixel_aspect))
        for each in calibrations
        if each.image_id == picture.image_id
    )
    return Scale(regions) if regions else scan.scale


def measured(scale: Scale, start: Point, end: Point) -> Size:
    if (mm := scale.length(start, end)) is None:
        advice = "" if scale.regions else ". Calibrate it on its ruler, or type the size"
        raise UserError(f"that cannot be measured: {scale.why_unmeasured}{advice}")
    if not 0 < (size := Size.from_mm(mm)).tenths <= 10 * LARGEST_MM:
        raise UserError(f"that measures {size} mm, which is outside 0.1 to {LARGEST_MM} mm")
    return size


def with_caliper(
    finding: Finding, caliper: Caliper, size: Size, pixel_aspect: float, moved: Measurement | None = None
) -> Finding:
    """A new line replaces only the one that was `moved`, or one that runs the same way. Others are kept."""

    def angle(each: Measurement) -> float:
        assert each.caliper
        return each.caliper.angle(pixel_aspect)

    def steepness(each: Measurement) -> float:
        return _degrees_apart(angle(each), 0)

    new, there = Measurement(Axis.OBLIQUE, size, SizeSource.CALIPER, caliper), finding.calipers_on(caliper.plane)
    parallel = [each for each in there if _degrees_apart(angle(each), angle(new)) < _SAME_LINE_DEGREES]
    lines = sorted([*(each for each in there if each not in ([moved] if moved else parallel)), new], key=steepness)
    flattest, steepest = lines[0], lines[-1]
    if steepness(steepest) <= 45 and _degrees_apart(angle(flattest), angle(steepest)) < 60:
        axes = {max(lines, key=lambda each: each.size): ACROSS[caliper.plane]}  # all run across
    elif steepness(flattest) > 45 and steepness(steepest) - steepness(flattest) < _SAME_LINE_DEGREES:
        axes = {steepest: DOWN[caliper.plane]}  # all run down
    else:
        axes = {flattest: ACROSS[caliper.plane], steepest: DOWN[caliper.plane]}
    named = [replace(each, axis=axes.get(each, Axis.OBLIQUE)) for each in lines]
    return finding.without_sizes(there).with_sizes(*named)


def _degrees_apart(first: float, second: float) -> float:
    return min(abs(first - second), 180 - abs(first - second))


def ruler_scale(picture: Picture, start: Point, end: Point, known: Size) -> float:
    """Millimetres a pixel, across."""
    if picture.scan.scale.regions:
        raise UserError("this image has the scanner's own scale, which is not replaced")
    pixels = math.hypot(end[0] - start[0], (end[1] - start[1]) * picture.scan.pixel_aspect)
    if pixels < SHORTEST_RULER_PX:
        raise UserError("that is too short to calibrate on; drag along as much of the ruler as you can")
    low, high = _PLAUSIBLE_MM_PER_PX
    if not low <= (mm_per_px := known.tenths / 10 / pixels) <= high:
        raise UserError(f"that would make the image {picture.scan.cols * mm_per_px:.0f} mm wide; check the unit")
    return mm_per_px


def calibrated(read: Read, picture: Picture, frame: int, ruler_x: float, mm_per_px: float) -> Read:
    """For the ruler's own half of a split screen. Every caliper there, of whichever finding, is measured again."""
    image_id = picture.image_id
    own = [each for each in read.calibrations if each.image_id == image_id]
    new = Calibration(image_id, mm_per_px, ruler_x=ruler_x)
    if (seam := _seam(picture, frame, own, new)) is None:
        kept = []
    else:
        halves = picture.scan.bounds._replace(x1=seam), picture.scan.bounds._replace(x0=seam)
        near, far = halves if ruler_x < seam else reversed(halves)
        new = replace(new, pane=near)
        kept = [replace(each, pane=far) for each in own if each.pane in (None, far)]
    others = (each for each in read.calibrations if each.image_id != image_id)
    read = replace(read, calibrations=(*others, *kept, new))
    scale, changed = scale_of(read.calibrations, picture), new.pane or picture.scan.bounds
    findings = {key: _measured_again(each, image_id, scale, changed) for key, each in read.findings.items()}
    return replace(read, findings=findings)


def _seam(picture: Picture, frame: int, own: list[Calibration], new: Calibration) -> int | None:
    """Where two pictures meet: as found before, as the speckle shows, or between two rulers that disagree."""
    from engine.imaging.crop import Frame  # SciPy is slow to import
    from engine.imaging.panes import find_panes

    for each in own:
        if each.pane:
            return each.pane.x0 or each.pane.x1
    if len(panes := find_panes(Frame(picture.scan, frame))) == 2:
        return panes[0].x1
    middle = picture.scan.cols // 2
    for each in own:
        opposite = None not in (each.ruler_x, new.ruler_x) and _is_left(each, middle) != _is_left(new, middle)
        if opposite and not math.isclose(each.mm_per_px, new.mm_per_px, rel_tol=_SAME_SCALE):
            return middle
    return None


def _is_left(calibration: Calibration, middle: int) -> bool:
    return (calibration.ruler_x or 0) < middle


def _measured_again(finding: Finding, image_id: int, scale: Scale, changed: Box) -> Finding:
    if any(view.image_id == image_id and view.box and view.box.overlaps(changed) for view in finding.views.values()):
        finding = finding.without_box_sizes()
    sizes = tuple(
        replace(each, size=measured(scale, line.start, line.end))
        if each.source is SizeSource.CALIPER and (line := each.caliper) and line.image_id == image_id
        else each
        for each in finding.sizes
    )
    return replace(finding, sizes=sizes)
