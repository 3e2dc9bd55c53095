"""What the reader must mend, confirm or be told before a study is signed."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from engine.tirads import DESCRIPTORS, Advice, Feature, Location, counts_other_features
from stn_viewer.reading.assessment import AssessedNodule, assess_nodules, sizing_of
from stn_viewer.reading.finding import NODE_LEVEL, Finding, Kind, Presence
from stn_viewer.reading.measurement import Axis, SizeSource
from stn_viewer.reading.proposals import labelled_sides, proposals_for, unmeasured
from stn_viewer.reading.study import OpenStudy
from stn_viewer.studies.records import Status
from stn_viewer.wording import counted

_LOBES = {Location.RIGHT, Location.LEFT}
_FAR_FROM_BOX = 1.5  # times, and by more than 3 mm


class Weight(Enum):
    BLOCKS = auto()
    CONFIRM = auto()  # two sources disagree, and the reader may stand by theirs
    REMARK = auto()


@dataclass(frozen=True)
class Check:
    weight: Weight
    text: str
    key: int | None = None  # of the finding that it is about


def checks(study: OpenStudy) -> list[Check]:
    nodules = assess_nodules(study)
    found = [Check(Weight.BLOCKS, text) for text in _about_the_study(study)]
    found += [Check(Weight.CONFIRM, text) for text in study.cautions]
    if study.has_near_match:
        found.append(Check(Weight.CONFIRM, "Another patient may be this one, and their earlier scans are not counted."))
    for key, finding in study.read.findings.items():
        title = study.title(finding)
        if finding.presence is Presence.SEEN:
            reasons = [*_unfinished(nodules[key])] if key in nodules else [*_unplaced(finding)]
            reasons += _against_its_history(study, finding)
            found += [Check(Weight.BLOCKS, f"{title}: {reason}.", key) for reason in reasons]
            found += [Check(Weight.CONFIRM, f"{title}: {doubt}", key) for doubt in _doubts(study, finding)]
    found += _left_on_offer(study)
    if unseen := study.images.keys() - study.viewed:
        found.append(
            Check(Weight.REMARK, f"You have not looked at {len(unseen)} of {counted(len(study.images), 'image')}.")
        )
    return found


def blockers(study: OpenStudy) -> list[str]:
    return [check.text for check in checks(study) if check.weight is Weight.BLOCKS]


def other_side(study: OpenStudy, finding: Finding) -> Location | None:
    """Where its last visit put it, if that was the opposite lobe."""
    sides = [visit.finding.location for visit in study.earlier_visits(finding.lesion) if visit.finding.location]
    return sides[-1] if sides and {sides[-1], finding.location} == _LOBES else None


def _about_the_study(study: OpenStudy) -> Iterator[str]:
    if study.removed:
        yield "It has been removed."
    if study.summary.status is Status.RECEIVING:
        yield "Its images are still arriving."
    for visit in study.awaited:
        yield f"{study.title(visit.finding)} of {visit.day} is not yet marked as seen, not seen or removed."
    if study.day is None and (study.visits or any(each.outside_scans for each in study.read.findings.values())):
        yield "The study has no date to compare other scans with. Give it one: Study > Change the patient or date."


def _left_on_offer(study: OpenStudy) -> Iterator[Check]:
    """An independent read is not held to the sonographer's marks."""
    if study.is_second_read:
        return
    for proposal in proposals_for(study):
        if (lesion := proposal.findings[0]).kind is not Kind.LOBE:
            size = f" of {lesion.largest.reported_mm} mm" if lesion.largest else ""
            where = f"image {list(study.images).index(proposal.views[0].image_id) + 1}"
            yield Check(
                Weight.CONFIRM, f"A {lesion.kind.title.lower()}{size} is marked on {where}, and is not in this report."
            )
    if places := len(unmeasured(study)):
        yield Check(Weight.REMARK, f"The model sees a nodule that nobody measured on {counted(places, 'image')}.")


def _unplaced(finding: Finding) -> Iterator[str]:
    if not finding.location:
        yield "no answer for its side"
    if finding.kind is Kind.NODE and NODE_LEVEL not in finding.descriptors:
        yield "no answer for its level"


def _unfinished(nodule: AssessedNodule) -> Iterator[str]:
    finding, assessment, plan = nodule.finding, nodule.assessment, nodule.plan
    if missing := [*assessment.missing, *([] if finding.location else ["location"])]:
        yield f"no answer for {', '.join(missing)}"
    if assessment.advice is Advice.CONFLICT:
        yield assessment.reason[0].lower() + assessment.reason[1:-1]
    for question in assessment.unanswered:
        yield f"no answer to “{question.title}”"
    if contradiction := _shape_against_size(finding):
        yield contradiction
    if nodule.sizing.is_estimate:
        yield "its size is still an estimate from the box; confirm it, measure it or type it"
    elif nodule.history.guiding.advice is Advice.SIZE_NEEDED:
        yield f"its advice needs a size, and there is no {' or '.join(nodule.sizing.unmeasured)}"
    if plan.undecided:
        yield f"its advice is your decision, on the History tab. {' '.join(plan.to_decide).rstrip('.')}"
    if nodule.decision_is_outdated:
        yield "its findings have changed since you decided its advice; decide again on the History tab"
    elif finding.override not in (None, plan.by_rules) and not finding.override_reason.strip():
        yield "its advice is overridden without a reason"


def _shape_against_size(finding: Finding) -> str | None:
    """Three points hang on it."""
    features, measured = finding.features, finding.measured_shape
    if not (features.shape and measured and counts_other_features(features.composition)) or measured == features.shape:
        return None
    mm = {each.axis: each.size.reported_mm for each in finding.sizes}
    shape = DESCRIPTORS[Feature.SHAPE][features.shape].phrase
    return f"its shape is {shape}, but it is {mm[Axis.WIDTH]} mm wide and {mm[Axis.DEPTH]} mm deep"


def _against_its_history(study: OpenStudy, finding: Finding) -> Iterator[str]:
    if (side := other_side(study, finding)) and not finding.earlier_side_wrong:
        yield f"it is linked to one that was in the {side.phrase}; correct the side or the link on the History tab"


def _doubts(study: OpenStudy, finding: Finding) -> Iterator[str]:
    boxed = sizing_of(study, finding).from_boxes
    stated = {each.axis: each.size for each in finding.sizes if each.source is not SizeSource.BOX}
    for axis, size in stated.items():
        box = max(boxed.values(), default=None) if axis is Axis.LARGEST else boxed.get(axis)
        if not box or abs(size.tenths - box.tenths) <= 30:
            continue
        # A largest diameter may lie in a plane that has no box.
        too_large = size.tenths > _FAR_FROM_BOX * box.tenths and (axis is not Axis.LARGEST or len(boxed) == 3)
        if too_large or box.tenths > _FAR_FROM_BOX * size.tenths:
            name = "size" if axis is Axis.LARGEST else axis
            yield f"its {name} is {size.reported_mm} mm, but its box measures {box.reported_mm} mm."
    if opposite := [side for side in labelled_sides(study, finding) if {side, finding.location} == _LOBES]:
        yield f"it is placed on the {finding.location}, but one of its images is labelled {opposite[0]}."
    for visit in study.earlier_visits(finding.lesion)[-1:]:
        for text in visit.addenda:
            yield f"the report of {visit.day} has an addendum that its values do not reflect: “{text}”"
        if not visit.signer:
            yield f"it is compared with the read of {visit.day}, which was never signed."
