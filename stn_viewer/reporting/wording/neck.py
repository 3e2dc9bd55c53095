"""The rest of the neck: the gland, lymph nodes, the thyroid bed, parathyroids and the trachea."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from engine.tirads import Location
from engine.tirads.growth import Scan, compare
from engine.tirads.lymph_nodes import NodeFeature, NodeSuspicion
from stn_viewer.reading.assessment import earlier_scans, suspicion_of
from stn_viewer.reading.finding import NODE_FEATURES, Finding, Kind, Presence
from stn_viewer.reading.read import Read
from stn_viewer.reading.study import OpenStudy
from stn_viewer.reporting.report import ReportedLesion
from stn_viewer.reporting.settings import GLAND, ReportSettings, Template
from stn_viewer.reporting.wording import lesions
from stn_viewer.reporting.wording.impression import Line, Urgency, mark
from stn_viewer.reporting.wording.measures import SizeStyle, day_text, listed, sentence, volume

# Keys of `Neck.answers`.
PATTERN, NODES, RETROSTERNAL, TRACHEA = "gland", "nodes", "retrosternal", "trachea"
NODES_SURVEYED = "surveyed"
RETROSTERNAL_SENTENCES = {
    "none": "No retrosternal extension.",
    "right": "The right lobe extends behind the sternum.",
    "left": "The left lobe extends behind the sternum.",
    "both": "Both lobes extend behind the sternum.",
}
TRACHEA_SENTENCES = {
    "none": "The trachea is central.",
    "right": "The trachea is deviated to the right.",
    "left": "The trachea is deviated to the left.",
}
SURGERY = {
    "thyroidectomy": (Location.RIGHT, Location.ISTHMUS, Location.LEFT),
    "right_lobectomy": (Location.RIGHT,),
    "left_lobectomy": (Location.LEFT,),
}
_NODE_RANKS = {NodeSuspicion.PROBABLY_BENIGN: 1, NodeSuspicion.INDETERMINATE: 3, NodeSuspicion.SUSPICIOUS: 5}


@dataclass(frozen=True)
class Described:
    """A lesion other than a nodule."""

    findings: str
    impression: Line | None
    reported: ReportedLesion


def lobes_of(read: Read) -> dict[Location, Finding]:
    return {each.location: each for each in read.findings.values() if each.kind is Kind.LOBE and each.location}


def lobe_volume(lobe: Finding) -> float | None:
    return volume(lesions.sizes_of(lobe))


def absent_lobes(read: Read) -> list[Location]:
    absent = [location for location, lobe in lobes_of(read).items() if lobe.presence is Presence.REMOVED]
    return list(Location) if {Location.RIGHT, Location.LEFT} <= set(absent) else absent


def template_keys(read: Read) -> list[str]:
    """The templates that apply: any surgery, and the pattern of what is left."""
    absent = absent_lobes(read)
    surgery = next((key for key, lobes in SURGERY.items() if set(lobes) <= set(absent)), None)
    pattern = None if surgery == "thyroidectomy" else read.neck.answers.get(PATTERN)
    return [key for key in (surgery, pattern) if key]


def templates(read: Read, settings: ReportSettings) -> list[Template]:
    gland = "The remaining thyroid" if absent_lobes(read) else "The thyroid"
    return [
        Template.model_construct(**{name: text.replace(GLAND, gland) for name, text in settings.template(key)})
        for key in template_keys(read)
    ]


def gland_lines(study: OpenStudy, settings: ReportSettings) -> list[str]:
    read, style = study.read, settings.style
    lines = [" ".join(template.findings for template in templates(read, settings))]
    lobes, absent = lobes_of(read), absent_lobes(read)
    for location in (Location.RIGHT, Location.LEFT, Location.ISTHMUS):
        if location in lobes and location not in absent and lobes[location].sizes:
            lines.append(_lobe(study, lobes[location], style))
    if Location.ISTHMUS in absent and len(absent) < len(Location):
        lines.append("The isthmus has been removed.")
    sides = [side for side in (Location.RIGHT, Location.LEFT) if side in lobes and side not in absent]
    volumes = [millilitres for side in sides if (millilitres := lobe_volume(lobes[side]))]
    if len(volumes) == 2:
        lines.append(f"Volume of both lobes: {sum(round(each, 1) for each in volumes):.1f} mL.")
    return [line for line in lines if line]


def surroundings(read: Read) -> Iterator[tuple[str, bool]]:
    """Each sentence on the sternum and the trachea, and whether it is abnormal."""
    for key, sentences in ((RETROSTERNAL, RETROSTERNAL_SENTENCES), (TRACHEA, TRACHEA_SENTENCES)):
        if answer := read.neck.answers.get(key):
            yield sentences[answer], answer != "none"


def described(study: OpenStudy, style: SizeStyle, *kinds: Kind) -> list[Described]:
    """The most suspicious first."""
    found = [_describe(study, key, finding, style) for key, finding in study.findings(*kinds).items()]
    return sorted(found, key=lambda each: -each.reported.rank)


def _lobe(study: OpenStudy, lobe: Finding, style: SizeStyle) -> str:
    text = f"{study.title(lobe)}: {style.with_volume(lesions.sizes_of(lobe))}"
    if lobe.location is Location.ISTHMUS and len(lobe.sizes) == 1 and lobe.largest:
        text = f"Isthmus: {style.one(lobe.largest)}"
    before = [(scan.day, millilitres) for scan in earlier_scans(study, lobe) if (millilitres := volume(scan.sizes))]
    if before:
        text += f", previously {before[-1][1]:.1f} mL on {day_text(before[-1][0])}"
    return " ".join(filter(None, (f"{text}.", sentence(lobe.note))))


def _describe(study: OpenStudy, key: int, finding: Finding, style: SizeStyle) -> Described:
    sizes, earlier = lesions.sizes_of(finding), earlier_scans(study, finding)
    biopsies, name = lesions.biopsies_of(study, key, finding), lesions.named(study, finding)
    comparisons = [compare(scan, Scan(study.day, sizes)) for scan in reversed(earlier)] if study.day else []
    growth, cytology = lesions.growth_sentence(comparisons, style), lesions.cytology_sentences(biopsies)
    grown = any(each.growth.significant for each in comparisons)
    lesion = lesions.reported(study, finding, sizes, style)
    size = style.all(sizes) or "not measured"
    brief = f"{style.one(finding.largest) if finding.largest else 'not measured'}{lesions.previously(earlier, style)}"
    appearance, urgency, noun = "", Urgency.NECK, "parathyroid"
    if finding.kind is Kind.NODE:
        suspicion, (appearance, urgency) = suspicion_of(finding), _node(study, finding)
        lesion = replace(lesion, category=suspicion.value, category_label=suspicion.value, rank=_NODE_RANKS[suspicion])
        if len(sizes) > 1:
            size += f", short axis {style.one(min(sizes.values()))}"
        noun = "nod(?:e|al)|adenopath"
    elif finding.kind is Kind.BED:
        urgency, noun = Urgency.SPREAD, f"{mark('bed')}|recurren|remnant|residual"
    if lesions.has_abnormal_cytology(biopsies):
        urgency = Urgency.CANCER
    elif grown or biopsies:
        urgency = min(urgency, Urgency.CHANGE)

    details = [appearance, *lesions.earlier_sentences(earlier, style), growth, *cytology, sentence(finding.note)]
    findings = " ".join(filter(None, [f"{name}: {size}.", *details]))
    summary = " ".join(filter(None, [f"{name}: {brief}.", appearance, growth, *cytology]))
    marks = (noun, *([mark(lesion.side)] if lesion.side in ("right", "left") and lesion.side else []))
    line = Line(summary, urgency, marks if urgency <= Urgency.CHANGE else ())
    return Described(findings, None if urgency is Urgency.NOTHING else line, lesion)


def _node(study: OpenStudy, node: Finding) -> tuple[str, Urgency]:
    suspicion, seen = suspicion_of(node), node.descriptors.get(NODE_FEATURES, "").split("+")
    features = [feature.phrase for feature in NodeFeature if feature in seen]
    text = sentence(f"{suspicion} node" + (f", with {listed(features)}" if features else ""))
    if suspicion is NodeSuspicion.SUSPICIOUS:
        return text, Urgency.SPREAD
    for visit in reversed(study.earlier_visits(node.lesion)):
        if visit.day and suspicion_of(visit.finding) is NodeSuspicion.SUSPICIOUS:
            return f"{text} It was suspicious on {day_text(visit.day)}.", Urgency.CHANGE
    return text, Urgency.NECK if suspicion is NodeSuspicion.INDETERMINATE else Urgency.NOTHING
