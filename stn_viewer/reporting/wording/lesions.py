"""What the sentences about nodules, nodes and other lesions share: place, size, earlier scans and cytology."""

from collections.abc import Iterator, Mapping, Sequence

from engine.tirads import Location, Size
from engine.tirads.cytology import Biopsy, in_order, standing_biopsy
from engine.tirads.growth import AXES, Comparison, Growth, Scan
from engine.tirads.lymph_nodes import NodeSuspicion
from stn_viewer.reading.assessment import earlier_scans, suspicion_of
from stn_viewer.reading.finding import NODE_LEVEL, Finding, Kind, Presence
from stn_viewer.reading.measurement import by_axis
from stn_viewer.reading.study import OpenStudy
from stn_viewer.reporting.report import ReportedCaliper, ReportedLesion, ReportedView
from stn_viewer.reporting.wording.impression import Line, Urgency, mark
from stn_viewer.reporting.wording.measures import SizeStyle, day_text, months_text

_NOTABLE_PERCENT = 20


def place(finding: Finding) -> str:
    if finding.location is None:
        return ""
    if finding.kind is Kind.NODULE:
        return " ".join(filter(None, (finding.pole, finding.location.phrase)))
    side = "midline" if finding.location is Location.ISTHMUS else finding.location.value
    if level := finding.descriptors.get(NODE_LEVEL):
        return f"{side} level {level}"
    return " ".join(filter(None, (side, finding.pole)))


def named(study: OpenStudy, finding: Finding) -> str:
    return ", ".join(filter(None, (study.title(finding), place(finding))))


def sizes_of(finding: Finding) -> dict[str, Size]:
    return {axis.value: size for axis, size in by_axis(finding.sizes).items()}


def size_then(scan: Scan, style: SizeStyle) -> str:
    """Its largest diameter, unless it had so few axes measured that the largest may be another."""
    is_partial = scan.sizes.keys() < set(AXES)
    return style.all(scan.sizes) if is_partial or scan.largest is None else style.one(scan.largest)


def previously(scans: Sequence[Scan], style: SizeStyle) -> str:
    """`scans` has the oldest first."""
    measured = [scan for scan in scans if scan.sizes]
    return f", previously {size_then(measured[-1], style)}" if measured else ""


def earlier_lines(scans: Sequence[Scan], style: SizeStyle) -> tuple[str, ...]:
    """The latest first."""

    def line(scan: Scan) -> str:
        facts = filter(None, (style.all(scan.sizes) or "not measured", scan.category.label if scan.category else ""))
        return f"{day_text(scan.day)}: {', '.join(facts)}"

    return tuple(map(line, reversed(scans)))


def earlier_sentences(scans: Sequence[Scan], style: SizeStyle) -> list[str]:
    return [f"On {line}." for line in earlier_lines(scans, style)]


def growth_sentence(comparisons: Sequence[Comparison], style: SizeStyle) -> str:
    """True of every earlier scan. `comparisons` has the latest first."""
    judged = [each for each in comparisons if each.growth is not Growth.UNKNOWN]
    if grown := next((each for each in judged if each.growth.significant), None):
        since = f"in {months_text(grown.months)}"
        if grown is not judged[0]:
            since += f", from {size_then(grown.earlier, style)} on {day_text(grown.earlier.day)}"
        if grown.volume_percent is not None and grown.volume_percent >= _NOTABLE_PERCENT:
            return f"Volume has increased by {grown.volume_percent}% {since}."
        return f"It has grown {since}."
    if uncertain := next((each for each in judged if each.growth is Growth.UNCERTAIN), None):
        return f"Growth since {day_text(uncertain.earlier.day)} is not ruled out, as few diameters can be compared."
    return f"No significant growth in {months_text(judged[-1].months)}." if judged else ""


def cytology_sentences(biopsies: Sequence[Biopsy]) -> list[str]:
    def sentence(biopsy: Biopsy) -> str:
        when = f" on {day_text(biopsy.day)}" if biopsy.day else ""
        if biopsy.result is None:
            return f"It was biopsied{when}, and the result is not known here."
        return f"Cytology{when} was Bethesda {biopsy.result} ({biopsy.result.meaning})."

    return [sentence(biopsy) for biopsy in in_order(biopsies)]


def biopsies_of(study: OpenStudy, key: int, finding: Finding) -> list[Biopsy]:
    return [each.biopsy for each in study.biopsies_of(key, finding)]


def has_abnormal_cytology(biopsies: Sequence[Biopsy]) -> bool:
    standing = standing_biopsy(biopsies)
    return bool(standing and standing.result and standing.result.abnormal)


def lost_lines(study: OpenStudy, style: SizeStyle) -> Iterator[tuple[Kind, Line]]:
    """The patient's earlier lesions that are not seen today."""
    for key, finding in study.read.findings.items():
        if finding.kind is not Kind.LOBE and finding.presence is not Presence.SEEN:
            fate = "has been removed" if finding.presence is Presence.REMOVED else "is not seen today"
            yield finding.kind, _lost(study, finding, biopsies_of(study, key, finding), fate, style)
    awaited = {visit.finding.lesion for visit in study.awaited}
    for then in (visit.finding for visit in study.unlinked):
        biopsies = [each.biopsy for visit in study.visits_of(then.lesion) for each in visit.biopsies]
        if then.lesion in awaited:
            yield then.kind, _lost(study, then, biopsies, "is still to be looked for", style)
        elif then.presence is Presence.NOT_SEEN and has_abnormal_cytology(biopsies):
            yield then.kind, _lost(study, then, biopsies, "has not been seen since", style)


def _lost(study: OpenStudy, finding: Finding, biopsies: Sequence[Biopsy], fate: str, style: SizeStyle) -> Line:
    scans, was = earlier_scans(study, finding), ""
    seen = [each.finding for each in study.earlier_visits(finding.lesion) if each.finding.presence is Presence.SEEN]
    suspicion = suspicion_of(seen[-1]) if seen and finding.kind is Kind.NODE else None
    if scans:
        last = scans[-1]
        facts = [size_then(last, style), last.category.label if last.category else suspicion]
        was = f" ({', '.join(filter(None, facts)) or 'seen'} on {day_text(last.day)})"
    text = " ".join([f"{named(study, finding)}{was}, {fate}.", *cytology_sentences(biopsies)])
    worrying = (
        any(scan.category and scan.category.suspicious for scan in scans)
        or has_abnormal_cytology(biopsies)
        or suspicion is NodeSuspicion.SUSPICIOUS
        or finding.kind is Kind.BED
    )
    if not worrying:
        return Line(text, Urgency.REMARK)
    urgency = Urgency.REMARK if finding.presence is Presence.REMOVED else Urgency.CHANGE
    return Line(text, urgency, (mark(study.title(finding)),))


def reported(study: OpenStudy, finding: Finding, sizes: Mapping[str, Size], style: SizeStyle) -> ReportedLesion:
    """As far as every kind of lesion goes."""
    views = []
    for plane, view in finding.views.items():
        drawn = ((each.caliper, each.size) for each in finding.calipers_on(plane))
        calipers = tuple(ReportedCaliper(line.start, line.end, size) for line, size in drawn if line)
        views.append(ReportedView(view.image_id, view.frame, plane, view.box, calipers))
    return ReportedLesion(
        finding.kind.value,
        study.number(finding),
        study.title(finding),
        finding.lesion,
        place(finding),
        finding.location and finding.location.value,
        finding.pole and finding.pole.value,
        dict(sizes),
        style.all(sizes),
        earlier_lines(earlier_scans(study, finding), style),
        dict(finding.descriptors),
        views=tuple(views),
    )
