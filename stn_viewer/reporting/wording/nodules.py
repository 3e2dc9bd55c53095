"""Nodules: their description, their lines in the impression, and their advice."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from engine.tirads import DESCRIPTORS, NO_FOCI, Advice, Feature, parts
from engine.tirads.cytology import Bethesda
from engine.tirads.growth import AXES, Growth
from engine.tirads.management import Basis, Plan
from engine.tirads.special_cases import SpecialCase
from engine.tirads.systems import ACR, Category
from stn_viewer.reading.assessment import AssessedNodule
from stn_viewer.reading.finding import Finding
from stn_viewer.reading.study import OpenStudy
from stn_viewer.reporting.report import ReportedLesion
from stn_viewer.reporting.wording import lesions
from stn_viewer.reporting.wording.impression import Line, Urgency, mark
from stn_viewer.reporting.wording.measures import SizeStyle, day_text, listed, months_text, sentence
from stn_viewer.wording import counted

_ADVICE = {
    Advice.NONE: "No FNA or follow-up",
    Advice.FOLLOW: "Follow-up",
    Advice.CONSIDER: "Consider FNA",
    Advice.FNA: "FNA",
    Advice.CYTOLOGY: "Manage by cytology",
}
_MARGINS = {"extrathyroidal": "extra-thyroidal extension", "ill_defined": "an ill-defined margin"}
_NEEDLE = mark("FNA", "biopsy", "aspiration", "sampling")


def findings_lines(study: OpenStudy, nodules: Sequence[AssessedNodule], style: SizeStyle) -> list[str]:
    """`nodules` are in order of rank, here and below."""
    full = [each for each in nodules if each.plan.described or each.finding.note or not each.assessment.category]
    lines = [_description(study, each, style) for each in full]
    for nodule in (each for each in nodules if each not in full):
        facts = filter(None, (style.all(nodule.history.sizes), _label(nodule)))
        lines.append(f"{lesions.named(study, nodule.finding)}: {', '.join(facts)}.")
    return lines


def impression_lines(study: OpenStudy, nodules: Sequence[AssessedNodule], style: SizeStyle) -> Iterator[Line]:
    """A line for each nodule that matters, and one sentence for those that need the same routine care."""
    routine = defaultdict[tuple[Advice | None, int | None], list[AssessedNodule]](list)
    for nodule in nodules:
        if _stands_alone(nodule):
            yield _own_line(study, nodule, style)
        else:
            routine[nodule.plan.advice, nodule.plan.months].append(nodule)
    for group in routine.values():
        yield _own_line(study, group[0], style) if len(group) == 1 else _shared_line(study, group, style)
    cases = {case for each in nodules for case in each.history.special_cases} - {SpecialCase.FDG_AVID}
    if phrases := [case.phrase for case in SpecialCase if case in cases]:
        yield Line(f"The advice takes account of {listed(phrases)}, not only of size.", Urgency.NOTHING)


def advice_words(advice: Advice | None) -> str:
    if advice is Advice.SIZE_NEEDED:
        return "Size needed"
    return _ADVICE.get(advice, "") if advice else ""


def history_sentences(nodule: AssessedNodule, style: SizeStyle) -> list[str]:
    """How it has changed."""
    plan, category, once = nodule.plan, nodule.history.guiding.category, _once_highly_suspicious(nodule)
    said = [lesions.growth_sentence(plan.comparisons, style)]
    if category and plan.upgraded_from:
        said.append(f"Upgraded from {plan.upgraded_from.label} to {category.label}.")
    if category and once and not category.highly_suspicious:
        said.append(f"It was {once[0].label} on {once[1]}.")
    return [each for each in said if each]


def advice_sentence(nodule: AssessedNodule) -> str:
    """What is to be done. The window shows this too."""
    plan, finding = nodule.plan, nodule.finding
    if plan.undecided:
        return "Its advice is still to be decided."
    if plan.advice not in _ADVICE:
        return "Its advice needs a size." if plan.advice is Advice.SIZE_NEEDED else "It is not yet assessed."
    said = [_recommendation(nodule)]
    if plan.basis is Basis.READER and finding.override_reason.strip():
        said.append(f"Reason: {sentence(finding.override_reason)}")
    if plan.basis is Basis.READER and not plan.to_decide and plan.by_rules not in (None, plan.advice):
        said.append(f"The usual advice would be “{advice_words(plan.by_rules)}”.")
    return " ".join(said)


def reported(study: OpenStudy, nodule: AssessedNodule, style: SizeStyle) -> ReportedLesion:
    lesion = lesions.reported(study, nodule.finding, nodule.history.sizes, style)
    guiding, plan = nodule.history.guiding, nodule.plan
    if guiding.category is None:
        return lesion
    return replace(
        lesion,
        system=guiding.system,
        category=guiding.category.name,
        category_label=guiding.category.label,
        rank=guiding.category.rank,
        points=guiding.points,
        advice=plan.advice if plan.advice in _ADVICE else None,
        advice_text=_advice_in_brief(plan),
        due=plan.due,
    )


def _description(study: OpenStudy, nodule: AssessedNodule, style: SizeStyle) -> str:
    finding, history, plan = nodule.finding, nodule.history, nodule.plan
    size = style.with_volume(history.sizes) or "not measured"
    estimated = ", estimated from its box" if nodule.sizing.estimates else ""
    said = [f"{lesions.named(study, finding)}: {size}{estimated}."]
    if history.largest and history.largest.reported_mm > _largest_shown(nodule):
        said.append(f"Its longest diameter is {style.one(history.largest)}.")
    said += [_appearance(finding), *_category_sentences(nodule)]
    said += lesions.earlier_sentences(history.earlier, style)
    said.append(lesions.growth_sentence(plan.comparisons, style))
    if plan.grown and plan.grown.growth is Growth.BY_VOLUME:
        said.append("This is growth by volume alone.")
    if finding.earlier_side_wrong:
        said.append("An earlier report gave the wrong side.")
    said += [*lesions.cytology_sentences(history.biopsies), sentence(finding.note)]
    return " ".join(filter(None, said))


def _largest_shown(nodule: AssessedNodule) -> int:
    """An oblique diameter is not among the three that are listed."""
    sizes = nodule.history.sizes
    shown = [sizes[axis] for axis in AXES] if sizes.keys() >= set(AXES) else sizes.values()
    return max(shown).reported_mm


def _appearance(finding: Finding) -> str:
    adjectives, nouns = [], []
    for feature, value in finding.features.known().items():
        phrase = DESCRIPTORS[feature][value].phrase
        if value == "undetermined":
            nouns.append(f"an undetermined {feature}")
        elif feature is Feature.MARGIN:
            nouns.append(_MARGINS.get(value, f"a {phrase} margin"))
        elif feature is Feature.FOCI:
            nouns += [phrase] if value == NO_FOCI else [DESCRIPTORS[feature][kind].phrase for kind in parts(value)]
        else:
            adjectives.append(phrase)
    return sentence(", ".join([*adjectives, *([f"with {listed(nouns)}"] if nouns else [])]))


def _category_sentences(nodule: AssessedNodule) -> Iterator[str]:
    assessment, guiding = nodule.assessment, nodule.history.guiding
    if not (assessment.category and guiding.category):
        yield assessment.reason
        return
    points = "" if guiding.points is None else f" ({counted(guiding.points, 'point')})"
    if assessment.fallback:
        yield f"It is {assessment.category.label}; by {ACR.name} it is {guiding.category.label}{points}."
    else:
        yield f"{guiding.category.label}{points}."
    if assessment.assumed:
        yield f"This assumes that {listed([each.assumption for each in assessment.assumed])}."


def _label(nodule: AssessedNodule) -> str:
    category = nodule.history.guiding.category
    if category is None:
        return ""
    return f"ACR {category.label}" if nodule.assessment.fallback else category.label


def _once_highly_suspicious(nodule: AssessedNodule) -> tuple[Category, str] | None:
    """The latest earlier scan that found it so, and its day."""
    for scan in reversed(nodule.history.earlier):
        if scan.category and scan.category.highly_suspicious:
            return scan.category, day_text(scan.day)
    return None


def _stands_alone(nodule: AssessedNodule) -> bool:
    plan, category = nodule.plan, nodule.history.guiding.category
    return (
        category is None
        or category.highly_suspicious
        or plan.advice not in (Advice.NONE, Advice.FOLLOW)
        or plan.advice is not plan.by_rules
        or plan.undecided
        or plan.basis is Basis.STABLE
        or SpecialCase.FDG_AVID in nodule.history.special_cases
        or any(each.growth not in (Growth.NONE, Growth.UNKNOWN) for each in plan.comparisons)
        or bool(plan.upgraded_from or plan.biopsy or _once_highly_suspicious(nodule) or _missing_axes(nodule))
    )


def _own_line(study: OpenStudy, nodule: AssessedNodule, style: SizeStyle) -> Line:
    history, category = nodule.history, nodule.history.guiding.category
    name = lesions.named(study, nodule.finding)
    if category is None:
        return Line(f"{name}: not yet assessed.", Urgency.WORRYING)
    size = style.one(history.largest) if history.largest else ""
    avid = "FDG-avid" if SpecialCase.FDG_AVID in history.special_cases else ""
    what = " ".join(filter(None, (size, avid, _noun(nodule, category))))
    said = [f"{name}: {what} ({_label(nodule)}){lesions.previously(history.earlier, style)}."]
    if nodule.finding.descriptors.get(Feature.MARGIN) == "extrathyroidal":
        said.append("It extends beyond the thyroid.")
    said += history_sentences(nodule, style)
    said += [*lesions.cytology_sentences(history.biopsies), advice_sentence(nodule)]
    if missing := _missing_axes(nodule):
        said.append(sentence(f"its {listed(missing)} {'was' if len(missing) == 1 else 'were'} not measured"))
    return Line(" ".join(filter(None, said)), _urgency(nodule, category), _marks(study, nodule, category))


def _noun(nodule: AssessedNodule, category: Category) -> str:
    """Its looks are not called benign against its cytology, and a label that says it all is not repeated."""
    outweighed = not category.suspicious and lesions.has_abnormal_cytology(nodule.history.biopsies)
    if outweighed or category.meaning.replace("-", " ") in category.label:
        return "nodule"
    return "nodule, not suspicious" if category.meaning == "not suspicious" else f"{category.meaning} nodule"


def _shared_line(study: OpenStudy, group: Sequence[AssessedNodule], style: SizeStyle) -> Line:
    numbers = listed([str(number) for number in sorted(study.number(each.finding) for each in group)])
    labels = listed(sorted(set(map(_label, group))))
    largest = max((each.history.largest for each in group if each.history.largest), default=None)
    all_measured = all(each.history.largest for each in group)
    subject = f"Nodules {numbers} ({labels}{f', up to {style.one(largest)}' if largest and all_measured else ''})"
    plan = group[0].plan
    if plan.advice is Advice.NONE:
        return Line(f"{subject} need no FNA or follow-up.", Urgency.NOTHING)
    outranked = any(each.plan.basis is Basis.PASSED_OVER for each in group)
    why = ", as FNA is kept for the most suspicious" if outranked else ""
    return Line(f"{subject}: {_next_scan(plan)} is recommended{why}.", Urgency.FOLLOW, _shared_marks(group))


def _shared_marks(group: Sequence[AssessedNodule]) -> tuple[str, ...]:
    categories = (each.history.guiding.category for each in group)
    return tuple(dict.fromkeys(mark(each.label) for each in categories if each and each.suspicious))


def _recommendation(nodule: AssessedNodule) -> str:
    plan, category = nodule.plan, nodule.history.guiding.category
    result = plan.biopsy.result if plan.biopsy else None
    if plan.advice is Advice.FNA:
        return f"{'Repeat ultrasound' if plan.biopsy else 'Ultrasound'}-guided FNA is recommended."
    if plan.advice is Advice.CYTOLOGY:
        return f"Usual management is {result.management}." if result else "It is managed by its cytology."
    if plan.advice is Advice.CONSIDER:
        return f"FNA may be considered; otherwise, {_next_scan(plan)}."
    if plan.advice is Advice.NONE:
        return "Follow-up can stop." if plan.basis is Basis.STABLE else "No FNA or follow-up is needed."
    text = sentence(f"{_next_scan(plan)} is recommended")
    if plan.basis is Basis.PASSED_OVER:
        return f"{text[:-1]}, as FNA is kept for the most suspicious nodules."
    shared_decision = category is not None and category.system == ACR.key and category.highly_suspicious
    if shared_decision and plan.basis is not Basis.READER and not plan.biopsy:
        return f"{text} FNA is an option, by shared decision."
    return text


def _next_scan(plan: Plan) -> str:
    return f"ultrasound in {months_text(plan.months)}" if plan.months else "follow-up ultrasound"


def _advice_in_brief(plan: Plan) -> str:
    return sentence(_next_scan(plan))[:-1] if plan.advice is Advice.FOLLOW else advice_words(plan.advice)


def _missing_axes(nodule: AssessedNodule) -> list[str]:
    """Those that could yet have made it large enough for FNA."""
    sizes, category = nodule.history.sizes, nodule.history.guiding.category
    by_size = category and (category.thresholds.fna or category.thresholds.consider) and not nodule.plan.biopsy
    if not by_size or "largest" in sizes or nodule.plan.advice not in (Advice.NONE, Advice.FOLLOW, Advice.CONSIDER):
        return []
    return [axis for axis in AXES if axis not in sizes]


def _urgency(nodule: AssessedNodule, category: Category) -> Urgency:
    plan = nodule.plan
    if plan.biopsy and plan.biopsy.result in (Bethesda.V, Bethesda.VI):
        return Urgency.CANCER
    if plan.advice in (Advice.FNA, Advice.CYTOLOGY):
        return Urgency.NEEDLE
    if category.highly_suspicious or plan.advice not in (Advice.NONE, Advice.FOLLOW):
        return Urgency.WORRYING
    if plan.grown or plan.upgraded_from or _once_highly_suspicious(nodule):
        return Urgency.CHANGE
    return Urgency.FOLLOW if plan.advice is Advice.FOLLOW else Urgency.NOTHING


def _marks(study: OpenStudy, nodule: AssessedNodule, category: Category) -> tuple[str, ...]:
    plan, marks = nodule.plan, []
    if category.highly_suspicious or plan.advice is Advice.FNA or (category.suspicious and plan.advice != Advice.NONE):
        marks.append(mark(category.label))
    if plan.advice is Advice.FNA:
        marks.append(_NEEDLE)
    if plan.grown:
        marks.append("grow|grew|increas|larger|enlarg")
    if once := _once_highly_suspicious(nodule):
        marks.append(mark(once[0].label))
    if lesions.has_abnormal_cytology(nodule.history.biopsies):
        marks.append("bethesda|cytolog")
    if not marks:
        return ()
    # One mention of a level cannot stand for two nodules.
    side = nodule.finding.location
    is_only_one_there = sum(each.location is side for each in study.findings(nodule.finding.kind).values()) == 1
    return (*marks, mark(study.title(nodule.finding), *([side.value] if side and is_only_one_there else [])))
