"""Each thing that was measured on an image: where it is, what its label says, and its sizes by axis."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from engine.assembly.calipers import length_px, scale_range
from engine.assembly.records import (
    Axis,
    Caliper,
    Conflict,
    ImageReading,
    Label,
    Measurement,
    PaneReading,
    ProposedScale,
    ProposedSize,
    ProposedView,
    Source,
    Subject,
)
from engine.imaging.geometry import Box, Plane
from engine.tirads import Location

_SIDE_FROM = 0.7  # the chance from which the anatomy proposes a side
_CONTRADICTS_FROM = 0.9  # and from which it questions a label
_SAME_BOX = 0.4  # overlap at which the finder and the calipers mean one thing
_USUAL_DEPTH = 0.7  # of a nodule's one measured diameter, for a box where nothing better is known


@dataclass
class Place:
    """A pane's label, filled in from its anatomy."""

    label: Label
    plane_source: Source | None = None
    side_source: Source | None = None
    conflicts: list[Conflict] = field(default_factory=list)


@dataclass
class Sighting:
    place: Place
    order: int
    image: str | None = None  # None in a structured report
    view: ProposedView | None = None
    sizes: list[ProposedSize] = field(default_factory=list)
    disputes: list[Conflict] = field(default_factory=list)
    diameters: int = 0  # pairs of calipers

    @property
    def label(self) -> Label:
        return self.place.label

    def mm(self, axis: Axis) -> float | None:
        return max((size.mm for size in self.sizes if size.axis is axis), default=None)

    @property
    def found(self) -> bool:
        return self.view is not None and self.view.box_source is Source.FINDER


def place_of(image: str, pane: PaneReading, name: Label | None = None) -> Place:
    """A read-out's own name comes before the pane's label, and that before the anatomy."""
    said = name.model_dump(exclude_none=True, exclude={"axis"}) if name else {}
    conflicts = [
        Conflict(about=about, message=f"The image's label gives more than one {about}.", images=(image,))
        for about in pane.contradicted
        if about not in said
    ]
    if said.get("subject") is Subject.LOBE and pane.label.subject is Subject.NODULE:
        said |= {"number": None, "pole": None}
    if pane.label.side and said.get("side") not in (None, pane.label.side, Location.ISTHMUS):
        message = f"The label says {pane.label.side}, but a read-out says {said['side']}."
        conflicts.append(Conflict(about="side", message=message, images=(image,)))
    label = pane.label.model_copy(update=said)
    place = Place(label, Source.LABEL if label.plane else None, Source.LABEL if label.side else None, conflicts)
    if not (anatomy := pane.anatomy) or label.subject is Subject.NODE:
        return place
    if not label.plane:
        place.label, place.plane_source = label.model_copy(update={"plane": anatomy.plane}), Source.ANATOMY
    elif anatomy.plane is not label.plane and anatomy.plane_chance >= _CONTRADICTS_FROM:
        message = f"The label says {label.plane}, but the image looks {anatomy.plane}."
        conflicts.append(Conflict(about="plane", message=message, images=(image,)))
    if not anatomy.side or place.label.plane is not Plane.TRANSVERSE:
        return place
    if not label.side and "side" not in pane.contradicted and anatomy.side_chance >= _SIDE_FROM:
        place.label, place.side_source = place.label.model_copy(update={"side": anatomy.side}), Source.ANATOMY
    elif label.side not in (None, anatomy.side, Location.ISTHMUS) and anatomy.side_chance >= _CONTRADICTS_FROM:
        message = f"The label says {label.side}, but the image looks like the {anatomy.side} lobe."
        conflicts.append(Conflict(about="side", message=message, images=(image,)))
    return place


def _range_of(measurement: Measurement, reading: ImageReading) -> tuple[float, float] | None:
    if reading.has_scale or measurement.disputed or not (measurement.caliper and measurement.readout_mm):
        return None
    px = length_px(measurement.caliper, reading.pixel_aspect)
    return scale_range(measurement.readout_mm, measurement.step_mm, px)


def cross_checked(readings: Mapping[str, ImageReading]) -> dict[str, ImageReading]:
    """A still with one read-out has nothing to check it by, unless the study's other stills give the same scale."""
    ranges = [
        (image, reading, span)
        for image, reading in readings.items()
        for pane in reading.panes
        for each in pane.measurements
        if each.checked and (span := _range_of(each, reading))
    ]

    def checked(measurement: Measurement, reading: ImageReading) -> Measurement:
        if measurement.checked or not (own := _range_of(measurement, reading)):
            return measurement
        theirs = [span for _, other, span in ranges if (other.cols, other.rows) == (reading.cols, reading.rows)]
        if not theirs:
            return measurement
        # Only where the whole study is at one depth: among several scales, one might fit by chance.
        low, high = max(span[0] for span in theirs), min(span[1] for span in theirs)
        return measurement.model_copy(update={"checked": low <= high and own[0] <= (low + high) / 2 <= own[1]})

    def revised(reading: ImageReading) -> ImageReading:
        panes = tuple(
            pane.model_copy(update={"measurements": tuple(checked(each, reading) for each in pane.measurements)})
            for pane in reading.panes
        )
        return reading.model_copy(update={"panes": panes})

    return {image: revised(reading) for image, reading in readings.items()}


def proposed_scale(reading: ImageReading, pane: PaneReading) -> ProposedScale | None:
    usable = [each for each in pane.measurements if _range_of(each, reading)]
    if not usable:
        return None
    px = sum(length_px(each.caliper, reading.pixel_aspect) for each in usable if each.caliper)
    across = sum(each.readout_mm or 0 for each in usable) / px
    mm_per_px = round(across, 5), round(across * reading.pixel_aspect, 5)
    return ProposedScale(pane=pane.box, mm_per_px=mm_per_px, checked=all(each.checked for each in usable))


def sightings_in(image: str, order: int, reading: ImageReading, pane: PaneReading) -> Iterator[Sighting]:
    clusters = _clusters(pane)
    for cluster in clusters:
        name = next((each.name for each in cluster if each.name.subject or each.name.side), None)
        place = place_of(image, pane, name)
        if not name and len(clusters) > 1 and place.label.subject is Subject.NODULE:
            place.label = place.label.model_copy(update={"number": None, "pole": None})
            message = "Several things are measured on one image, and its label does not say which is which."
            place.conflicts.append(Conflict(about="subject", message=message, images=(image,)))
        calipers = [each.caliper for each in cluster if each.caliper]
        sighting = Sighting(place, order, image, diameters=len(calipers))
        if calipers:
            sighting.view = _view(image, reading, pane, place, calipers)
        for measurement, axis in zip(cluster, _axes(cluster, place, reading.pixel_aspect), strict=True):
            _add_size(sighting, reading, measurement, axis)
        yield sighting


def _clusters(pane: PaneReading) -> list[list[Measurement]]:
    """The measurements of one thing lie across each other, or bear one name."""
    clusters: list[list[Measurement]] = []
    for each in pane.measurements:
        if not each.caliper and not (each.name.axis and (each.name.subject or each.name.side)):
            continue  # a bare number says nothing of what was measured
        if home := next((cluster for cluster in clusters if any(_together(each, other) for other in cluster)), None):
            home.append(each)
        else:
            clusters.append([each])
    return clusters


def _together(one: Measurement, other: Measurement) -> bool:
    first, second = ((each.name.side, each.name.subject, each.name.number) for each in (one, other))
    if any(first) and any(second):
        return first == second
    if not (one.caliper and other.caliper):
        return False
    (a, b), (c, d) = np.reshape(one.caliper, (2, 2)), np.reshape(other.caliper, (2, 2))
    return math.dist((a + b) / 2, (c + d) / 2) < 0.5 * max(math.dist(a, b), math.dist(c, d))


def _axes(cluster: list[Measurement], place: Place, pixel_aspect: float) -> list[Axis | None]:
    """The flatter of two diameters runs across the image, and the steeper is the depth."""
    across = {Plane.TRANSVERSE: Axis.WIDTH, Plane.LONGITUDINAL: Axis.LENGTH, None: Axis.LENGTH}[place.label.plane]
    calipers = [each.caliper for each in cluster if each.caliper]
    slope = {
        each: math.degrees(math.atan2(abs(each[3] - each[1]) * pixel_aspect, each[2] - each[0])) for each in calipers
    }
    steep = {each for each in calipers if slope[each] > (45 if across is Axis.WIDTH else 60)}
    if len(calipers) == 2 and max(slope.values()) > 30 and min(slope.values()) < 60:
        steep = {max(calipers, key=lambda each: slope[each])}
        if across is Axis.LENGTH and all(30 < degrees < 60 for degrees in slope.values()):
            steep = {min(calipers, key=lambda each: length_px(each, pixel_aspect))}  # an oblique long axis
    return [
        each.name.axis
        if not each.caliper or (each.name.axis and place.plane_source is not Source.LABEL)
        else Axis.DEPTH
        if each.caliper in steep
        else across
        for each in cluster
    ]


def _add_size(sighting: Sighting, reading: ImageReading, measurement: Measurement, axis: Axis | None) -> None:
    assert sighting.image is not None
    if axis and measurement.disputed:
        message = f"The read-out of the {axis} says {measurement.readout_mm:g} mm, but "
        message += f"its calipers are {mm:.1f} mm apart." if (mm := measurement.caliper_mm) else _OUT_OF_PROPORTION
        choices = tuple(round(each, 1) for each in (measurement.readout_mm, mm) if each)
        sighting.disputes.append(Conflict(about=axis, message=message, images=(sighting.image,), choices_mm=choices))
    elif axis and measurement.mm:
        # A width and a length differ only by their plane, so that must be certain too.
        placed = axis is Axis.DEPTH or sighting.place.plane_source is Source.LABEL or measurement.name.axis is axis
        sighting.sizes.append(
            ProposedSize(
                mm=measurement.readout_mm or round(measurement.mm, 1),
                axis=axis,
                checked=measurement.checked and placed,
                source=Source.READOUT if measurement.readout_mm else Source.CALIPERS,
                plane=sighting.label.plane if measurement.caliper else None,
                image=sighting.image,
                frame=reading.frame,
                caliper=measurement.caliper,
            )
        )


_OUT_OF_PROPORTION = "that does not fit the length of its calipers."


def _view(image: str, reading: ImageReading, pane: PaneReading, place: Place, calipers: list[Caliper]) -> ProposedView:
    box, source = _box_around(calipers).clipped(Box(0, 0, reading.cols, reading.rows)), Source.CALIPERS
    best = max((each.box for each in pane.found), key=box.iou, default=None)
    if best and box.iou(best) >= _SAME_BOX:
        box, source = best, Source.FINDER
    return ProposedView(
        image=image,
        frame=reading.frame,
        plane=place.label.plane,
        plane_source=place.plane_source,
        box=box,
        box_source=source,
        measured_on=image,
    )


def _box_around(calipers: list[Caliper]) -> Box:
    """Of the ellipse that has these diameters, and of their ends."""
    ends = np.reshape(calipers, (-1, 2, 2))
    radii = (ends[:, 1] - ends[:, 0]) / 2
    if len(radii) == 1:
        radii = np.array([radii[0], radii[0, ::-1] * _USUAL_DEPTH])
    points = ends.reshape(-1, 2)
    centre, reach = (points.min(axis=0) + points.max(axis=0)) / 2, np.hypot(*radii[:2])
    return Box.around([*points.tolist(), (centre - reach).tolist(), (centre + reach).tolist()])
