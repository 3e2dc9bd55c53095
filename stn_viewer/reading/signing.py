"""What stands between a study and its signature."""

from collections import Counter

from engine.tirads import DESCRIPTORS, Advice, Feature, counts_other_features, shape_of
from stn_viewer.reading.assessment import assess
from stn_viewer.reading.measurement import Axis
from stn_viewer.reading.open_read import OpenRead
from stn_viewer.reading.read import Read
from stn_viewer.reading.study import OpenStudy


def blockers(study: OpenStudy) -> list[str]:
    found = [f"Nodule {nodule.number}: {reason}." for nodule in study.present for reason in _unfinished(nodule)]
    links = Counter(nodule.read.prior_nodule_id for nodule in study.present if nodule.read.prior_nodule_id)
    if any(count > 1 for count in links.values()):
        found.append("Two nodules are linked to the same prior.")
    return found


def _unfinished(nodule: OpenRead) -> list[str]:
    read = nodule.read
    assessment = assess(read, nodule.pictures)
    if not read.views and not read.findings.known():
        return ["it is blank; read it, or mark it as no nodule"]
    reasons = []
    if missing := [*assessment.score.missing, *([] if read.location else ["location"])]:
        reasons.append(f"no answer for {', '.join(missing)}")
    if assessment.score.conflict:
        reasons.append(assessment.score.conflict[0].lower() + assessment.score.conflict[1:-1])
    if contradiction := _shape_against_size(read):
        reasons.append(contradiction)
    if assessment.size_is_estimate:
        reasons.append("its size is still an estimate from the box; confirm it, measure it or type it")
    elif assessment.recommendation and assessment.recommendation.advice is Advice.SIZE_NEEDED:
        reasons.append(f"its advice needs a size, and there is no {' or '.join(assessment.unmeasured)}")
    if read.override and not read.override_reason.strip():
        reasons.append("its advice is overridden without a reason")
    return reasons


def _shape_against_size(read: Read) -> str | None:
    """Three points hang on it. Sides that round to the same millimetre leave it to the reader's eye."""
    mm = {each.axis: each.size.reported_mm for each in read.sizes}
    width, depth, shape = mm.get(Axis.WIDTH), mm.get(Axis.DEPTH), read.findings.shape
    if width is None or depth is None or not shape or not counts_other_features(read.findings.composition):
        return None
    if width == depth or shape_of(width, depth) == shape:
        return None
    return f"its shape is {DESCRIPTORS[Feature.SHAPE][shape].phrase}, but it is {width} mm wide and {depth} mm deep"
