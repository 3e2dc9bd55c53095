"""Calipers, and calibrating an image on its ruler."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.errors import UserError
from engine.imaging.geometry import Box, Plane, Point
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
_DEPTH_DEGREES = 45  # at least, from the line across
_CROSSING_DEGREES = 60
# Shape is judged along the beam and across it. A long axis may slope far more, and is still the length.
_STEEPEST_ACROSS = {Plane.TRANSVERSE: 45, Plane.LONGITUDINAL: 65}
_SAME_PLACE = 0.6  # between two lines' middles, as a part of the longer one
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
    """A new line replaces the one that was `moved`, or else those that run the same way.

    The finding's longest line is replaced only by moving it, or by one that is at least as long.
    """
    there = finding.calipers_on(caliper.plane)
    angles = {each: each.caliper.angle(pixel_aspect) for each in there if each.caliper}
    for each in there:
        is_longest = each.size == finding.largest and each.size > size
        if each == moved or (moved is None and runs_along(caliper, each, pixel_aspect) and not is_longest):
            del angles[each]
    angles[Measurement(Axis.OBLIQUE, size, SizeSource.CALIPER, caliper)] = caliper.angle(pixel_aspect)
    axes = _axes(angles, caliper.plane)
    return finding.without_sizes(there).with_sizes(
        *(replace(each, axis=axes.get(each, Axis.OBLIQUE)) for each in angles)
    )


def runs_along(caliper: Caliper, size: Measurement, pixel_aspect: float) -> bool:
    """Whether the new line could be that size drawn again."""
    if not (line := size.caliper) or (line.source, line.plane) != (caliper.source, caliper.plane):
        return False
    return _degrees_apart(line.angle(pixel_aspect), caliper.angle(pixel_aspect)) < _SAME_LINE_DEGREES


def lies_on(finding: Finding, plane: Plane, caliper: Caliper, moved: Measurement | None = None) -> bool:
    """Whether a line is on what that view shows: inside its box or, if it has none, crossing the lines there."""
    view = finding.views.get(plane)
    if not (view and view.holds(caliper)):
        return False
    lines = [each.caliper for each in finding.calipers_on(plane) if each.caliper]
    if view.box or moved or not lines:
        return True
    return any(
        math.dist(line.middle, caliper.middle) <= _SAME_PLACE * max(line.length_px, caliper.length_px) for line in lines
    )


def _axes(angles: Mapping[Measurement, float], plane: Plane) -> dict[Measurement, Axis]:
    """The longest line that runs across is the width or the length. The one most nearly square to it is the depth."""

    def steepness(line: Measurement) -> float:
        return _degrees_apart(angles[line], 0)

    def apart(first: Measurement, second: Measurement) -> float:
        return _degrees_apart(angles[first], angles[second])

    lines = sorted(angles, key=lambda line: line.size, reverse=True)
    across = next((line for line in lines if steepness(line) <= _STEEPEST_ACROSS[plane]), None)
    flattest = min(lines, key=steepness)
    if across is None and any(apart(flattest, line) >= _CROSSING_DEGREES for line in lines):
        across = flattest
    if across is None:
        squareness = {line: steepness(line) for line in lines}
    else:
        squareness = {line: apart(across, line) for line in lines if apart(across, line) >= _DEPTH_DEGREES}
    best = max(squareness.values(), default=0)
    down = next((line for line, degrees in squareness.items() if best - degrees < _SAME_LINE_DEGREES), None)
    return {line: axis for line, axis in ((across, ACROSS[plane]), (down, DOWN[plane])) if line}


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


def calibrated(read: Read, picture: Picture, new: Calibration) -> Read:
    """For the whole image, or for `new.pane` alone. Every caliper there, of whichever finding, is measured again."""
    image_id, bounds, kept = picture.image_id, picture.scan.bounds, []
    if near := new.pane:
        far = bounds._replace(x0=near.x1) if near.x0 == bounds.x0 else bounds._replace(x1=near.x0)
        kept = [replace(each, pane=far) for each in _calibrations_of(read, picture) if each.pane in (None, far)]
    others = (each for each in read.calibrations if each.image_id != image_id)
    read = replace(read, calibrations=(*others, *kept, new))
    scale, changed = scale_of(read.calibrations, picture), near or bounds
    findings = {key: _measured_again(each, image_id, scale, changed) for key, each in read.findings.items()}
    return replace(read, findings=findings)


def half_with_ruler(read: Read, picture: Picture, frame: int, new: Calibration) -> Box | None:
    """None unless the image seems to be a split screen."""
    bounds = picture.scan.bounds
    if (seam := _seam(read, picture, frame, new)) is None:
        return None
    return bounds._replace(x1=seam) if _is_left(new, seam) else bounds._replace(x0=seam)


def _calibrations_of(read: Read, picture: Picture) -> list[Calibration]:
    return [each for each in read.calibrations if each.image_id == picture.image_id]


def _seam(read: Read, picture: Picture, frame: int, new: Calibration) -> int | None:
    """Where two pictures meet: as found before, or as the speckle shows.

    Failing that it is the middle, if the image serves for both planes or has two rulers that disagree.
    """
    from engine.imaging.crop import Frame  # SciPy is slow to import
    from engine.imaging.panes import find_panes

    own, middle = _calibrations_of(read, picture), picture.scan.cols // 2
    for each in own:
        if each.pane:
            return each.pane.x0 or each.pane.x1
    if len(panes := find_panes(Frame(picture.scan, frame))) == 2:
        return panes[0].x1
    for finding in read.findings.values():
        if [view.source for view in finding.views.values()] == [(picture.image_id, frame)] * 2:
            return middle
    for each in own:
        opposite = each.ruler_x is not None and _is_left(each, middle) != _is_left(new, middle)
        if opposite and not math.isclose(each.mm_per_px, new.mm_per_px, rel_tol=_SAME_SCALE):
            return middle
    return None


def _is_left(calibration: Calibration, seam: int) -> bool:
    return (calibration.ruler_x or 0) < seam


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
