"""A study's readings, grouped into nodules, lobes, the isthmus and nodes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from engine.assembly.records import (
    Assembly,
    Axis,
    Conflict,
    ImageReading,
    ImageSummary,
    Pole,
    ProposedSize,
    ProposedView,
    ReportReading,
    Source,
    Structure,
    Subject,
)
from engine.assembly.sightings import Place, Sighting, cross_checked, place_of, proposed_scale, sightings_in
from engine.assembly.structures import is_repeat, merged
from engine.imaging.geometry import Plane
from engine.tirads import Location

_SHORTEST_LOBE_MM = 28  # where no word says that it is a lobe
_THINNEST_LOBE_MM = 7
_THICKEST_ISTHMUS_MM = 20
_DEPTHS_DIFFER = 1.5  # the ratio beyond which two planes cannot show one nodule

Group = list[Sighting]


def assemble(readings: Mapping[str, ImageReading], reports: Iterable[ReportReading] = ()) -> Assembly:
    """`readings` are of one study, in the order of acquisition, under whatever names the caller knows them by."""
    readings, reports = cross_checked(readings), list(reports)
    seen = [
        sighting
        for order, (image, reading) in enumerate(readings.items())
        for pane in reading.panes
        for sighting in sightings_in(image, order, reading, pane)
    ]
    seen += _reported(reports, len(readings))
    nodes = [each for each in seen if each.label.subject is Subject.NODE]
    named = [each for each in seen if each.label.subject is Subject.NODULE]
    unnamed = [each for each in seen if each.label.subject in (None, Subject.LOBE)]
    gland = _gland(unnamed, nodules_are_named=any(each.image is not None for each in named))
    rest = [each for each in unnamed if not any(each is part for parts in gland.values() for part in parts)]
    nodules, unassigned = [], []
    for group in _grouped(named + rest + _labelled_views(readings)):
        if any(each.label.subject is Subject.NODULE for each in group):
            nodules.append(merged(group, readings))
        elif _looks_like_a_nodule(group, gland):
            message = "No label calls this a nodule; it is taken for one from how it was measured."
            group[0].place.conflicts.append(Conflict(about="subject", message=message))
            nodules.append(merged(group, readings))
        else:
            unassigned.append(merged(group, readings))
    parts = {side: merged(group, readings).model_copy(update={"pole": None}) for side, group in gland.items() if group}
    return Assembly(
        images=tuple(_summary(image, reading, seen, nodules) for image, reading in readings.items()),
        nodules=tuple(nodules),
        right_lobe=parts.get(Location.RIGHT),
        left_lobe=parts.get(Location.LEFT),
        isthmus=parts.get(Location.ISTHMUS),
        nodes=tuple(merged(group, readings) for group in _grouped(nodes)),
        unassigned=tuple(unassigned),
        not_understood=tuple(dict.fromkeys(name for report in reports for name in report.not_understood)),
    )


def _reported(reports: Sequence[ReportReading], order: int) -> list[Sighting]:
    sightings: dict[object, Sighting] = {}
    for each in (size for report in reports for size in report.sizes):
        label = each.name.model_copy(update={"axis": None, "plane": None})
        sighting = sightings.setdefault(
            label, Sighting(Place(label, None, Source.REPORT if label.side else None), order)
        )
        assert each.name.axis
        sighting.sizes.append(ProposedSize(mm=each.mm, axis=each.name.axis, checked=False, source=Source.REPORT))
    return list(sightings.values())


def _labelled_views(readings: Mapping[str, ImageReading]) -> list[Sighting]:
    """Images that name a nodule by its number and do not measure it. The finder gives their box."""
    sightings = []
    for order, (image, reading) in enumerate(readings.items()):
        for pane in reading.panes:
            if pane.label.subject is Subject.NODULE and pane.label.number and not pane.measurements:
                sighting = Sighting(place := place_of(image, pane), order, image)
                if pane.found and not pane.marked:
                    sighting.view = ProposedView(
                        image=image,
                        frame=reading.frame,
                        plane=place.label.plane,
                        plane_source=place.plane_source,
                        box=max(pane.found, key=lambda each: each.score).box,
                        box_source=Source.FINDER,
                    )
                sightings.append(sighting)
    return sightings


def _gland(unnamed: list[Sighting], nodules_are_named: bool) -> dict[Location, Group]:
    """The measurements of each lobe and of the isthmus. They are made with the same calipers as a nodule's."""
    by_side = defaultdict(list)
    for each in unnamed:
        a_nodule = each.label.pole in (Pole.UPPER, Pole.LOWER) or (each.found and not nodules_are_named)
        if not a_nodule:
            by_side[each.label.side].append(each)
    isthmus = [
        each
        for each in by_side[Location.ISTHMUS]
        if each.diameters <= 1 and (each.disputes or 0 < (each.mm(Axis.DEPTH) or 0) <= _THICKEST_ISTHMUS_MM)
    ]
    lobes = {side: _lobe(by_side[side], nodules_are_named) for side in (Location.RIGHT, Location.LEFT)}
    return {Location.ISTHMUS: isthmus, **lobes}


def _lobe(candidates: list[Sighting], nodules_are_named: bool) -> Group:
    """In each plane, the largest thing that could be the lobe."""
    listed = [each for each in candidates if not each.view]  # by name, in a read-out or a report
    along, across = ([each for each in candidates if each.view and each.label.plane is p] for p in reversed(Plane))

    def said(each: Sighting) -> bool:
        return each.label.subject is Subject.LOBE and (nodules_are_named or not each.label.pole)

    along = [each for each in along if _extent(each) >= (_SHORTEST_LOBE_MM * 0.7 if said(each) else _SHORTEST_LOBE_MM)]
    across = [each for each in across if _extent(each) >= _THINNEST_LOBE_MM]
    if not along and not nodules_are_named:
        across = [each for each in across if said(each)]  # by its size alone, it could as well be a nodule
    measured = _largest(along) + _largest(across)
    if not nodules_are_named and measured and all(each.label.pole for each in measured):
        message = "No label calls this the lobe; it is taken for that from its length, and could be a nodule."
        measured[0].place.conflicts.append(Conflict(about="subject", message=message))
    return listed + measured


def _largest(sightings: list[Sighting]) -> Group:
    """With its repeats, and with a diameter that was measured on an image of its own."""
    sightings = [each for each in sightings if not each.label.pole] or sightings
    if not sightings:
        return []
    first = max(sightings, key=_extent)

    def fits(other: Sighting) -> bool:
        both = [(first.mm(axis), other.mm(axis)) for axis in Axis]
        return all(is_repeat(mine, theirs) for mine, theirs in both if mine and theirs)

    return [each for each in sightings if fits(each)]


def _extent(sighting: Sighting) -> float:
    disputed = (mm for dispute in sighting.disputes for mm in dispute.choices_mm)
    return max([*(size.mm for size in sighting.sizes), *disputed], default=0)


def _looks_like_a_nodule(group: Group, gland: Mapping[Location, Group]) -> bool:
    lobe_known = any(each.label.side and gland[each.label.side] for each in group)
    not_the_lobe = lobe_known or max(map(_extent, group)) < _SHORTEST_LOBE_MM
    both_planes = {each.label.plane for each in group if each.diameters} >= set(Plane)
    pole = any(each.label.pole in (Pole.UPPER, Pole.LOWER) for each in group)
    small = all(each.diameters == 2 and 0 < _extent(each) < _THINNEST_LOBE_MM for each in group)
    return pole or small or any(each.found for each in group) or (both_planes and not_the_lobe)


def _grouped(sightings: list[Sighting]) -> list[Group]:
    """A side and a number identify a nodule. The rest join the one group that they can belong to, or stand alone."""
    numbered: dict[tuple[Location | None, int, int | None], Group] = {}
    loose = []
    for each in sorted(sightings, key=lambda each: each.order):
        if each.label.number and each.place.side_source in (Source.LABEL, Source.REPORT):
            numbered.setdefault((each.label.side, each.label.number, each.label.level), []).append(each)
        else:
            loose.append(each)
    groups = list(numbered.values())
    for each in loose:
        if home := _home(each, [group for group in groups if all(_may_be_one(each, other) for other in group)]):
            home.append(each)
        else:
            groups.append([each])
    measured = [group for group in groups if any(each.view or each.sizes for each in group)]
    return sorted(measured, key=lambda group: min(each.order for each in group))


def _may_be_one(one: Sighting, other: Sighting) -> bool:
    same_number = one.label.number is not None and one.label.number == other.label.number
    guessed = Source.ANATOMY in (one.place.side_source, other.place.side_source)
    for field in ("number", "level") if same_number and guessed else ("side", "pole", "number", "level"):
        mine, theirs = getattr(one.label, field), getattr(other.label, field)
        if mine and theirs and mine != theirs:
            return False
    if same_number:
        return True
    same_plane = one.label.plane is other.label.plane
    if same_plane and one.order == other.order:
        return False
    for axis in Axis:
        if (mine := one.mm(axis)) and (theirs := other.mm(axis)):
            two_depths = axis is Axis.DEPTH and not same_plane
            if max(mine, theirs) > _DEPTHS_DIFFER * min(mine, theirs) if two_depths else not is_repeat(mine, theirs):
                return False
    # Two views in one plane are of one nodule only where their sizes show it.
    return not (same_plane and one.diameters and other.diameters) or bool(one.sizes and other.sizes)


def _home(sighting: Sighting, groups: list[Group]) -> Group | None:
    def distance(group: Group) -> int:
        return min(abs(each.order - sighting.order) for each in group)

    def says_the_same(group: Group, field: str) -> bool:
        mine = getattr(sighting.label, field)
        return mine is not None and any(getattr(each.label, field) == mine for each in group)

    def within_reach(group: Group) -> bool:
        """Far from a nodule's images, only the label can tie another to it."""
        unnumbered = not any(each.label.number for each in group)
        tied = says_the_same(group, "side") and (unnumbered or says_the_same(group, "pole"))
        return tied or says_the_same(group, "number") or distance(group) <= 2

    if sighting.view:
        groups = list(filter(within_reach, groups))
    for field in ("number", "pole"):
        groups = [group for group in groups if says_the_same(group, field)] or groups
    if len(groups) > 1 and (depth := sighting.mm(Axis.DEPTH)):
        close = [g for g in groups if any((theirs := each.mm(Axis.DEPTH)) and is_repeat(depth, theirs) for each in g)]
        groups = close or groups
    # Another plane of a nodule is sought where one is lacking.
    groups = [g for g in groups if all(each.label.plane is not sighting.label.plane for each in g)] or groups
    return groups[0] if len(groups) == 1 else None


def _summary(image: str, reading: ImageReading, seen: list[Sighting], nodules: list[Structure]) -> ImageSummary:
    places = [place_of(image, pane) for pane in reading.panes]

    def shared(values: Iterable[Any]) -> Any:
        distinct = set(values) - {None}
        return distinct.pop() if len(distinct) == 1 else None

    plane, side = shared(place.label.plane for place in places), shared(place.label.side for place in places)
    measurements = tuple(each for pane in reading.panes for each in pane.measurements)
    own = [each for each in seen if each.image == image]
    boxes = [each.view.box for each in own if each.found and each.view]
    boxes += [view.box for nodule in nodules for view in nodule.views if view.image == image]
    named = any(image in nodule.images for nodule in nodules) and not own
    conflicts = [conflict for place in places for conflict in place.conflicts]
    return ImageSummary(
        image=image,
        frame=reading.frame,
        plane=plane,
        plane_source=next(place.plane_source for place in places if place.label.plane) if plane else None,
        side=side,
        side_source=next(place.side_source for place in places if place.label.side) if side else None,
        pole=shared(place.label.pole for place in places),
        number=shared(place.label.number for place in places),
        calipers=tuple(each.caliper for each in measurements if each.caliper),
        measurements=measurements,
        scales=tuple(filter(None, (proposed_scale(reading, pane) for pane in reading.panes))),
        unmeasured=tuple(
            found
            for pane in reading.panes
            for found in pane.found
            if not named and not any(found.box.overlaps(box) for box in boxes)
        ),
        conflicts=tuple(conflicts + [dispute for each in own for dispute in each.disputes]),
    )
