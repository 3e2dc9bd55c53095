"""Short phrases that the reading window's panels share."""

from engine.tirads import Advice
from engine.tirads.typed_sizes import sizes_text
from stn_viewer.reading.assessment import AssessedNodule
from stn_viewer.reading.finding import Finding, Kind, Presence
from stn_viewer.reading.study import OpenStudy, Visit

_ADVICE = {
    Advice.NONE: "No FNA or follow-up",
    Advice.FOLLOW: "Follow-up",
    Advice.CONSIDER: "Consider FNA",
    Advice.FNA: "FNA",
    Advice.CYTOLOGY: "By its cytology",
    Advice.SIZE_NEEDED: "Size needed",
}


def advice_words(advice: Advice | None) -> str:
    return _ADVICE.get(advice, "") if advice else ""


def comparison_words(study: OpenStudy, nodule: AssessedNodule) -> str:
    return ""


def plan_words(study: OpenStudy, nodule: AssessedNodule) -> str:
    return advice_words(nodule.plan.advice)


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
