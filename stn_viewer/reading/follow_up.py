"""A nodule over time: its growth since the prior, and when it is next due."""

from dataclasses import dataclass
from datetime import date, timedelta

from engine.tirads import Advice, Growth, Level, Size, growth, prioritise, score, years_to_next_scan
from stn_viewer.reading.assessment import assess, unmeasured_axes
from stn_viewer.reading.measurement import AXES
from stn_viewer.reading.read import Read
from stn_viewer.reading.study import OpenStudy
from stn_viewer.studies.records import Prior

_YEAR = timedelta(days=365.25)


@dataclass(frozen=True)
class FollowUp:
    priors: list[Prior]  # the latest first
    growth: Growth | None = None  # None where either lacks three measured axes
    level_rose: bool = False
    passed_over: bool = False  # large enough for FNA, but two others rank higher
    due: date | None = None
    finished: bool = False  # five years without change


def diameters(read: Read) -> tuple[Size, Size, Size] | None:
    sizes = [each.size for each in read.sizes if each.axis in AXES]
    return (sizes[0], sizes[1], sizes[2]) if len(sizes) == len(AXES) else None


def confirmed_size(read: Read) -> Size | None:
    return None if unmeasured_axes(read) else max(each.size for each in read.sizes)


def follow_up(study: OpenStudy, number: int, read: Read) -> FollowUp:
    """`read` stands for that nodule's saved one, from which a box in mid-drag may differ."""
    assessment, scanned, known = assess(read, study.pictures), study.summary.identity.study_date, study.priors
    priors: list[Prior] = []
    link = read.prior_nodule_id
    while link is not None and link in known and known[link] not in priors:
        priors.append(known[link])
        link = priors[-1].read.prior_nodule_id
    before, now = diameters(priors[0].read) if priors else None, diameters(read)
    grown = growth(before, now) if before and now else None
    level, prior_level = assessment.score.level, score(priors[0].read.findings).level if priors else None
    rose = bool(level and prior_level and level > prior_level)
    advice = read.override or (assessment.recommendation and assessment.recommendation.advice)
    passed_over = advice is Advice.FNA and not read.override and not _is_among_two(study, number, read)
    followed = passed_over or advice is Advice.FOLLOW or (rose and advice is Advice.NONE and not read.override)
    if not (level and scanned and followed):
        return FollowUp(priors, grown, rose, passed_over)

    # Only time at an unchanged level, without growth, counts towards the five years.
    stable_since, later = scanned, read
    for prior in priors:
        if _changed(prior.read, later):
            break
        stable_since, later = prior.study_date, prior.read
    years = years_to_next_scan(level, round((scanned - stable_since) / _YEAR), prior_level)
    finished = years is None and level >= Level.TR3
    return FollowUp(priors, grown, rose, passed_over, _years_after(scanned, years) if years else None, finished)


def _is_among_two(study: OpenStudy, number: int, read: Read) -> bool:
    reads = {nodule.number: nodule.read for nodule in study.present} | {number: read}
    # A nodule that is managed by its cytology, or that the reader has ruled out, does not use up a biopsy.
    rivals = {
        key: assess(each, study.pictures)
        for key, each in reads.items()
        if not each.biopsy and each.override in (None, Advice.FNA)
    }
    return number in prioritise({key: (each.score, each.size) for key, each in rivals.items()})[1]


def _changed(earlier: Read, later: Read) -> bool:
    before, after = diameters(earlier), diameters(later)
    old, new = score(earlier.findings).level, score(later.findings).level
    # Where growth cannot be judged, stability has not been shown.
    return not (old and new and before and after) or new > old or growth(before, after) is not Growth.NONE


def _years_after(day: date, years: int) -> date:
    return date(day.year + years, day.month, 1) + timedelta(days=day.day - 1)  # 29 February runs into March
