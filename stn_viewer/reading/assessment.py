"""What follows from the reader's own answers and each nodule's history. The model has no part in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.imaging.geometry import Plane
from engine.tirads import Size
from engine.tirads.growth import Scan
from engine.tirads.lymph_nodes import NodeSuspicion, node_suspicion
from engine.tirads.management import NoduleHistory, Plan, plan_study
from engine.tirads.special_cases import SpecialCase, is_child
from engine.tirads.systems import YES, Assessment
from stn_viewer.reading.finding import NODE_FEATURES, Finding, Kind, Presence
from stn_viewer.reading.measurement import ACROSS, AXES, Axis, Measurement, SizeSource, by_axis
from stn_viewer.reading.measuring import scale_of
from stn_viewer.reading.study import OpenStudy


@dataclass(frozen=True)
class Sizing:
    size: Size | None  # the largest diameter, which the advice rests on
    estimates: tuple[Measurement, ...]  # from the boxes, for the axes that are not measured
    unmeasured: tuple[Axis, ...]
    from_boxes: Mapping[Axis, Size]

    @property
    def is_estimate(self) -> bool:
        return self.size is not None and bool(self.unmeasured)


@dataclass(frozen=True)
class AssessedNodule:
    finding: Finding
    sizing: Sizing
    history: NoduleHistory
    plan: Plan

    @property
    def assessment(self) -> Assessment:
        return self.history.assessment

    @property
    def grounds(self) -> str:
        """What the rules advise, and why they leave it to the reader: all that a decision is made on."""
        return " ".join([str(self.plan.by_rules), *self.plan.to_decide])

    @property
    def decision_is_outdated(self) -> bool:
        return bool(self.finding.override) and self.finding.overridden not in ("", self.grounds)


def assess_nodules(study: OpenStudy, on_screen: Mapping[int, Finding] | None = None) -> dict[int, AssessedNodule]:
    """Every nodule that was seen, in order of rank. `on_screen` stands for saved findings, as in mid-drag."""
    nodules = {
        key: finding
        for key, finding in {**study.read.findings, **(on_screen or {})}.items()
        if finding.kind is Kind.NODULE and finding.presence is Presence.SEEN
    }
    sizings = {key: sizing_of(study, finding) for key, finding in nodules.items()}
    histories = {key: _history(study, key, finding, sizings[key]) for key, finding in nodules.items()}
    return {
        key: AssessedNodule(nodules[key], sizings[key], histories[key], plan)
        for key, plan in plan_study(histories).items()
    }


def sizing_of(study: OpenStudy, finding: Finding) -> Sizing:
    unmeasured, from_boxes = unmeasured_axes(finding), _box_sizes(study, finding)
    estimates = tuple(Measurement(axis, from_boxes[axis], SizeSource.BOX) for axis in unmeasured if axis in from_boxes)
    # An axis with no size at all might be the longest.
    size = max(each.size for each in (*finding.sizes, *estimates)) if len(estimates) == len(unmeasured) else None
    return Sizing(size, estimates, unmeasured, from_boxes)


def unmeasured_axes(finding: Finding) -> tuple[Axis, ...]:
    """Of those that the finding's views show. A typed largest diameter needs no others."""
    measured = {each.axis for each in finding.sizes}
    # The longitudinal view's depth stands in only where no transverse box could show a greater one.
    if Axis.LONGITUDINAL_DEPTH in measured and not (finding.transverse and finding.transverse.box):
        measured.add(Axis.DEPTH)
    shown = {Axis.DEPTH, *(ACROSS[plane] for plane in finding.views or Plane)}
    return () if Axis.LARGEST in measured else tuple(axis for axis in AXES if axis in shown - measured)


def confirmed_size(finding: Finding) -> Size | None:
    return None if unmeasured_axes(finding) else finding.largest


def suspicion_of(node: Finding) -> NodeSuspicion:
    return node_suspicion(filter(None, node.descriptors.get(NODE_FEATURES, "").split("+")))


def earlier_scans(study: OpenStudy, finding: Finding) -> list[Scan]:
    """Each time that this lesion was seen before, here or elsewhere, the oldest first."""
    visits = study.earlier_visits(finding.lesion)
    scans = []
    for visit in visits:
        if visit.day and (then := visit.finding).presence is Presence.SEEN:
            assessed = study.system.assess(then.descriptors, then.largest) if then.kind is Kind.NODULE else None
            scans.append(Scan(visit.day, _named(then.sizes), assessed.category if assessed else None))
    # Typed at any visit, even a later one. Where two give the same day, today's entry wins.
    typed = [
        scan for each in (*(v.finding for v in study.visits_of(finding.lesion)), finding) for scan in each.outside_scans
    ]
    for day, scan in {scan.day: scan for scan in typed}.items():
        if study.day and day < study.day:
            comparable = scan.level and scan.system == study.system.key
            scans.append(Scan(day, _named(scan.sizes), study.system.category(scan.level or "") if comparable else None))
    return sorted(scans, key=lambda scan: scan.day)


def special_cases(study: OpenStudy, finding: Finding) -> tuple[SpecialCase, ...]:
    cases = set(study.read.neck.special_cases)
    if finding.descriptors.get(SpecialCase.FDG_AVID) == YES:
        cases.add(SpecialCase.FDG_AVID)
    if is_child(study.summary.identity.birth_date, study.day):
        cases.add(SpecialCase.CHILD)
    if any(suspicion_of(node) is NodeSuspicion.SUSPICIOUS for node in study.findings(Kind.NODE).values()):
        cases.add(SpecialCase.SUSPICIOUS_NODES)
    return tuple(case for case in SpecialCase if case in cases)


def _history(study: OpenStudy, key: int, finding: Finding, sizing: Sizing) -> NoduleHistory:
    return NoduleHistory(
        study.system.assess(finding.descriptors, sizing.size),
        study.day,
        _named([*finding.sizes, *sizing.estimates]),
        tuple(earlier_scans(study, finding)),
        tuple(each.biopsy for each in study.biopsies_of(key, finding)),
        special_cases(study, finding),
        finding.override,
    )


def _named(sizes: Sequence[Measurement]) -> dict[str, Size]:
    return {axis.value: size for axis, size in by_axis(sizes).items()}


def _box_sizes(study: OpenStudy, finding: Finding) -> dict[Axis, Size]:
    sizes: dict[Axis, Size] = {}
    for plane, view in finding.views.items():
        if view.box and (sides := scale_of(study.read.calibrations, study.picture(view.image_id)).measure(view.box)):
            sizes[ACROSS[plane]] = Size.from_mm(sides[0])
            sizes.setdefault(Axis.DEPTH, Size.from_mm(sides[1]))  # the transverse one, where there are both
    return sizes
