"""Short phrases that the reading window's panels share."""

from engine.tirads import Advice
from engine.tirads.typed_sizes import sizes_text
from stn_viewer.reading.assessment import AssessedNodule
from stn_viewer.reading.finding import Finding, Kind, Presence
from stn_viewer.reading.study import OpenStudy, Visit
from stn_viewer.reporting.wording.measures import SizeStyle, day_text
from stn_viewer.reporting.wording.nodules import advice_sentence, advice_words, history_sentences

__all__ = ["advice_words", "comparison_words", "place_words", "plan_words", "visit_words"]


def comparison_words(study: OpenStudy, nodule: AssessedNodule) -> str:
    return " ".join(history_sentences(nodule, SizeStyle("mm")))


def plan_words(study: OpenStudy, nodule: AssessedNodule) -> str:
    plan = nodule.plan
    if plan.advice is Advice.SIZE_NEEDED:
        return f"Size needed. {nodule.assessment.reason}"
    due = f" Due {day_text(plan.due)}." if plan.due and not plan.undecided else ""
    return advice_sentence(nodule) + due


def place_words(finding: Finding) -> str:
    side = finding.location and (finding.location.phrase if finding.kind is Kind.NODULE else finding.location.value)
    return ", ".join(filter(None, (side, finding.pole)))


def visit_words(study: OpenStudy, visit: Visit, *, hidden: bool) -> str:
    """With `hidden`, only what says which lesion it is."""
    then = visit.finding
    facts = ["" if then.kind is Kind.LOBE else place_words(then)]
    if then.presence is not Presence.SEEN:
        facts.append(then.presence)
    elif not hidden:
        category = study.system.assess(then.descriptors, then.largest).category if then.kind is Kind.NODULE else None
        facts += [
            sizes_text([each.size for each in then.typable_sizes]) if then.sizes else "",
            category.label if category else "",
        ]
    signed = "" if visit.signer else " (never signed)"
    return f"{study.title(then)} of {visit.day or 'no date'}{signed}: {', '.join(filter(None, facts))}".rstrip(": ")
