"""What the scanner's labels and calipers propose, as findings that the reader can take. None is saved until then."""

from collections.abc import Iterator
from dataclasses import dataclass

from engine.assembly.matching import Earlier, match_earlier
from engine.assembly.records import Assembly, ProposedSize, Source, Structure
from engine.imaging.geometry import Box, Plane
from engine.tirads import Location, Size
from engine.tirads.lymph_nodes import NODE_LEVELS
from stn_viewer.reading.finding import NODE_LEVEL, Finding, FindingView, Kind
from stn_viewer.reading.measurement import DOWN, Axis, Calibration, Caliper, Measurement, SizeSource
from stn_viewer.reading.study import OpenStudy, Visit

_SAME_BOX_IOU = 0.3


@dataclass(frozen=True)
class Proposal:
    findings: tuple[Finding, ...]  # one lesion, or the lobes together. A lesion has no tracking UID yet
    views: tuple[FindingView, ...]  # to show it by
    earlier: Visit | None = None  # the lesion that it seems to be
    unchecked: tuple[str, ...] = ()  # the sizes that no read-out and calipers agree on
    conflicts: tuple[str, ...] = ()
    calibrations: tuple[Calibration, ...] = ()


def proposals_for(study: OpenStudy) -> list[Proposal]:
    """Those that the reader has neither entered nor skipped: nodules, then nodes, then the gland."""
    assembly = study.assembly or Assembly()
    lesions = [(each, _finding(study, each, Kind.NODULE)) for each in assembly.nodules]
    lesions += [(each, _finding(study, each, Kind.NODE)) for each in assembly.nodes]
    lesions = [(each, finding) for each, finding in lesions if finding.views and not _is_in_read(study, finding)]
    nodules = [each for each, finding in lesions if finding.kind is Kind.NODULE]
    awaited = dict(enumerate(visit for visit in study.awaited if visit.finding.kind is Kind.NODULE))
    matches = match_earlier(nodules, {key: _earlier(visit.finding) for key, visit in awaited.items()})
    earlier = {place: awaited[key] for place, key in enumerate(matches) if key is not None}
    found = [
        Proposal(
            (finding,),
            tuple(finding.views.values()),
            earlier.get(place),
            tuple(_unchecked(structure)),
            tuple(conflict.message for conflict in structure.conflicts),
            tuple(_calibrations(study, assembly, finding)),
        )
        for place, (structure, finding) in enumerate(lesions)
    ]
    return [each for each in (*found, *_gland(study, assembly)) if each.views not in study.skipped]


def unmeasured(study: OpenStudy) -> list[FindingView]:
    """Where the finder sees a nodule that neither the sonographer nor the reader has measured."""
    images = study.assembly.images if study.assembly else ()
    views = (FindingView(int(image.image), image.frame, each.box) for image in images for each in image.unmeasured[:1])
    return [view for view in views if view not in study.skipped and not _is_in_read(study, Finding(transverse=view))]


def labelled_sides(study: OpenStudy, finding: Finding) -> set[Location]:
    """The sides that are burned into the finding's images."""
    own = {str(view.image_id) for view in finding.views.values()}
    images = (each for each in (study.assembly.images if study.assembly else ()) if each.image in own)
    return {each.side for each in images if each.side and each.side_source is Source.LABEL}


def _gland(study: OpenStudy, assembly: Assembly) -> Iterator[Proposal]:
    parts = {Location.RIGHT: assembly.right_lobe, Location.LEFT: assembly.left_lobe, Location.ISTHMUS: assembly.isthmus}
    entered = {each.location for each in study.read.findings.values() if each.kind is Kind.LOBE}
    wanted = {place: part for place, part in parts.items() if part and part.sizes and place not in entered}
    if wanted:
        lobes = (Finding(str(place), kind=Kind.LOBE, location=place) for place in wanted)
        sizes = [size for part in wanted.values() for size in part.sizes.values()]
        images = dict.fromkeys(FindingView(int(size.image), size.frame) for size in sizes if size.image)
        yield Proposal(
            tuple(lobe.with_sizes(*_sizes(part)) for lobe, part in zip(lobes, wanted.values(), strict=True)),
            tuple(view for view in images if view.image_id in study.images),
            unchecked=tuple(f"{place.phrase} {axis}" for place, part in wanted.items() for axis in _unchecked(part)),
            conflicts=tuple(conflict.message for part in wanted.values() for conflict in part.conflicts),
        )


def _finding(study: OpenStudy, structure: Structure, kind: Kind) -> Finding:
    """A side or a pole that its sources disagree about is left for the reader."""
    disputed = {conflict.about for conflict in structure.conflicts}
    finding = Finding(
        kind=kind,
        location=None if "side" in disputed else structure.side,
        pole=None if "pole" in disputed or kind is Kind.NODE else structure.pole,
    )
    for view in structure.views:
        plane = view.plane or (Plane.LONGITUDINAL if finding.transverse else Plane.TRANSVERSE)
        if int(view.image) in study.images and plane not in finding.views:
            finding = finding.with_view(plane, FindingView(int(view.image), view.frame, view.box))
    if structure.level and kind is Kind.NODE:
        finding = finding.with_answer(NODE_LEVEL, list(NODE_LEVELS)[structure.level - 1])
    return finding.with_sizes(*_sizes(structure))


def _sizes(structure: Structure) -> Iterator[Measurement]:
    for size in structure.sizes.values():
        yield _measurement(size)
    for size in structure.other_sizes:
        if size.checked and (depth := _measurement(size)).axis is Axis.LONGITUDINAL_DEPTH:
            yield depth


def _measurement(size: ProposedSize) -> Measurement:
    axis, caliper = Axis(size.axis), None
    if size.plane:
        axis = DOWN[size.plane] if axis is Axis.DEPTH else axis
        if size.image and (ends := size.caliper):
            caliper = Caliper(int(size.image), size.frame, ends[:2], ends[2:], size.plane)
    return Measurement(axis, Size.from_mm(size.mm), SizeSource.SCANNER, caliper)


def _unchecked(structure: Structure) -> Iterator[str]:
    return (axis.value for axis, size in structure.sizes.items() if not size.checked)


def _earlier(finding: Finding) -> Earlier:
    return Earlier(finding.location, finding.pole, tuple(each.size.tenths / 10 for each in finding.typable_sizes))


def _calibrations(study: OpenStudy, assembly: Assembly, finding: Finding) -> Iterator[Calibration]:
    """For its images that have no scale yet, where two read-outs give the same one."""
    wanted = {view.image_id for view in finding.views.values()} - {each.image_id for each in study.read.calibrations}
    for image in assembly.images:
        for scale in image.scales if int(image.image) in wanted else ():
            if scale.checked:
                yield Calibration(int(image.image), scale.mm_per_px[0], scale.pane)


def _is_in_read(study: OpenStudy, proposed: Finding) -> bool:
    def same(first: FindingView, second: FindingView) -> bool:
        overlap = first.box and second.box and first.box.iou(second.box) >= _SAME_BOX_IOU
        return first.source == second.source and bool(overlap)

    def shares_a_line(own: Finding) -> bool:
        """Drawn inside the proposed box, or where the sonographer drew theirs."""
        theirs = [each.caliper for each in proposed.sizes if each.caliper]
        boxes = [*proposed.views.values(), *(FindingView(*c.source, Box.around([c.start, c.end])) for c in theirs)]
        return any(view.holds(each.caliper) for each in own.sizes if each.caliper for view in boxes)

    return any(
        shares_a_line(own) or any(same(a, b) for a in own.views.values() for b in proposed.views.values())
        for own in study.read.findings.values()
        if own.kind is not Kind.LOBE
    )
