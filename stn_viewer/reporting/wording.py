"""The report's wording, built from confirmed answers alone."""

from collections.abc import Iterator, Sequence

from engine.tirads import DESCRIPTORS, Advice, Growth, Size, counts_other_features, prioritise, rank, score, volume_ml
from stn_viewer.reading.assessment import Assessment, assess
from stn_viewer.reading.follow_up import FollowUp, confirmed_size, diameters, follow_up
from stn_viewer.reading.measurement import Axis, SizeSource
from stn_viewer.reading.read import Read
from stn_viewer.reading.study import Notes, OpenStudy, ReportedNodule, Section
from stn_viewer.studies.records import StudySummary, display_name

OVERRIDES = {Advice.NONE: "No FNA or follow-up", Advice.FOLLOW: "Follow-up", Advice.FNA: "FNA"}
_GROWTH = {
    Growth.NONE: "no significant growth",
    Growth.BY_DIAMETERS: "growth of 20% and 2 mm in at least two dimensions",
    Growth.BY_VOLUME: "growth of 50% in volume alone",
}
_SOURCES = {SizeSource.TYPED: "typed", SizeSource.BOX: "confirmed from the box", SizeSource.CALIPER: "calipers"}


def patient_lines(summary: StudySummary) -> tuple[str, ...]:
    identity = summary.identity
    facts = {
        "Patient": display_name(identity) or f"not identified ({summary.first_file})",
        "ID": identity.patient_id,
        "Born": identity.birth_date,
        "Study date": identity.study_date,
    }
    return tuple(f"{name}: {value}" for name, value in facts.items() if value)


def compose(study: OpenStudy) -> tuple[tuple[Section, ...], tuple[ReportedNodule, ...]]:
    """For a study with no blockers. Nodules come in ACR's order: by points, then size."""
    reads = {nodule.number: nodule.read for nodule in study.present}
    assessed = {number: assess(read, study.pictures) for number, read in reads.items()}
    scored = {number: (each.score, each.size) for number, each in assessed.items()}
    detailed, _ = prioritise(scored)

    sections, nodules, impression = list(_gland(study.notes)), [], []
    for number in rank(scored):
        read, assessment = reads[number], assessed[number]
        course = follow_up(study, number, read)
        advice, text = advice_for(study, number, read)
        nodules.append(ReportedNodule(number, read, advice, text))
        size = f", {assessment.size.reported_mm} mm" if assessment.size else ""
        grown = " It has grown." if course.growth not in (None, Growth.NONE) else ""
        impression.append(f"Nodule {number}, {place(read)}{size}: {assessment.score.level}.{grown} {text}")
        if number in detailed:
            sections.append(Section(f"Nodule {number}", tuple(_findings(read, assessment, course))))
    sections.append(Section("Impression", tuple(impression) or ("No thyroid nodule.",)))
    return tuple(sections), tuple(nodules)


def place(read: Read) -> str:
    return ", ".join(filter(None, (read.location and read.location.phrase, read.pole)))


def dimensions(read: Read) -> str:
    """Whole millimetres, as the thresholds use them."""
    if any(each.axis is Axis.LARGEST for each in read.sizes):
        return f"{max(each.size for each in read.sizes).reported_mm} mm (largest diameter)"
    numbers = " x ".join(str(each.size.reported_mm) for each in read.sizes)
    three = diameters(read)
    return f"{numbers} mm ({' x '.join(each.axis for each in read.sizes)})" + (
        f", {volume_ml(three):.2f} mL" if three else ""
    )


def sources(read: Read) -> str:
    ruler = ", on a scale taken from the image's ruler" if read.calibrations else ""
    kinds = dict.fromkeys(each.source for each in read.sizes)
    return " and ".join(_SOURCES[kind] for kind in kinds) + (ruler if set(kinds) - {SizeSource.TYPED} else "")


def comparison(course: FollowUp) -> str:
    prior = course.priors[0]
    then = [
        score(prior.read.findings).level,
        dimensions(prior.read) if confirmed_size(prior.read) else "size not recorded",
    ]
    verdict = _GROWTH[course.growth] if course.growth else "growth cannot be judged without three dimensions on both"
    rose = " The level has risen." if course.level_rose else ""
    return f"On {prior.study_date} it was {', '.join(filter(None, then))}. Since then: {verdict}.{rose}"


def advice_for(study: OpenStudy, number: int, read: Read) -> tuple[Advice, str]:
    """ACR's advice for one scored nodule, in the light of the study's others, its priors and any override."""
    for nodule in study.signed.nodules if study.signed else ():
        if nodule.number == number:
            return nodule.advice, nodule.advice_text
    assessment = assess(read, study.pictures)
    course = follow_up(study, number, read)
    assert assessment.recommendation
    advice, text = assessment.recommendation.advice, assessment.recommendation.text
    due = f" Next scan due {course.due}." if course.due else ""
    if read.override and assessment.score.level:
        reason = " ".join(read.override_reason.split()).rstrip(".")
        return (
            read.override,
            f"{OVERRIDES[read.override]}, by the reader's decision: {reason}.{due} ACR's advice: {text}",
        )
    if course.passed_over:
        return (
            Advice.FOLLOW,
            f"Large enough for FNA, but two nodules rank higher and ACR biopsies at most two. Follow up.{due}",
        )
    if course.level_rose and course.due:
        return Advice.FOLLOW, f"The level has risen: rescan in a year.{due}"
    if course.finished:
        return Advice.NONE, "Unchanged for five years: follow-up can stop."
    return advice, text + due


def _gland(notes: Notes) -> Iterator[Section]:
    parts = {"Right lobe": notes.right_lobe, "Left lobe": notes.left_lobe, "Isthmus": notes.isthmus}
    lines = [f"{name}: {_lobe(sizes)}" for name, sizes in parts.items() if sizes]
    for heading, own in (
        ("Gland", [*lines, *notes.gland.strip().splitlines()]),
        ("Lymph nodes", notes.lymph_nodes.strip().splitlines()),
    ):
        if own:
            yield Section(heading, tuple(own))


def _lobe(sizes: Sequence[Size]) -> str:
    volume = f", {volume_ml(sizes):.1f} mL" if len(sizes) == 3 else ""
    return f"{' x '.join(str(size.reported_mm) for size in sizes)} mm{volume}"


def _findings(read: Read, assessment: Assessment, course: FollowUp) -> Iterator[str]:
    yield f"Location: {place(read)}"
    yield f"Size: {dimensions(read)}; {sources(read)}" if assessment.size else "Size: not measured"
    counted = counts_other_features(read.findings.composition)
    for feature, value in read.findings.known().items():
        descriptor = DESCRIPTORS[feature][value]
        points = descriptor.points if counted or not descriptor.points else "not counted"
        yield f"{feature.capitalize()}: {descriptor.phrase} ({points})"
    assert assessment.score.level
    yield f"ACR TI-RADS: {assessment.score.points} points, {assessment.score.level} ({assessment.score.level.meaning})"
    if read.biopsy:
        yield f"Earlier biopsy: {read.biopsy}"
    if course.priors:
        yield comparison(course)
