"""A nodule over time: its growth since the prior, and when it is next due."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from engine.tirads import Advice, Growth, Level, Size, growth, score, years_to_next_scan
from stn_viewer.review.assessment import Assessment, unmeasured_axes
from stn_viewer.review.measurement import AXES
from stn_viewer.review.read import Read
from stn_viewer.review.records import Prior

_YEAR = timedelta(days=365.25)


@dataclass(frozen=True)
class FollowUp:
    priors: list[Prior]  # the latest first
    growth: Growth | None  # None where either lacks three measured axes
    level_rose: bool
    due: date | None
    finished: bool  # five years without change


def diameters(read: Read) -> tuple[Size, Size, Size] | None:
    sizes = [each.size for each in read.sizes if each.axis in AXES]
    return (sizes[0], sizes[1], sizes[2]) if len(sizes) == len(AXES) else None


def confirmed_size(read: Read) -> Size | None:
    return None if unmeasured_axes(read) else max(each.size for each in read.sizes)


def follow_up(read: Read, assessment: Assessment, scanned: date | None, known: Mapping[int, Prior]) -> FollowUp:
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
    if not (level and scanned and (advice is Advice.FOLLOW or (rose and advice is Advice.NONE and not read.override))):
        return FollowUp(priors, grown, rose, None, False)

    # Only time at an unchanged level, without growth, counts towards the five years.
    stable_since, later = scanned, read
    for prior in priors:
        if _changed(prior.read, later):
            break
        stable_since, later = prior.study_date, prior.read
    years = years_to_next_scan(level, round((scanned - stable_since) / _YEAR), prior_level)
    finished = years is None and level >= Level.TR3
    return FollowUp(priors, grown, rose, _years_after(scanned, years) if years else None, finished)


def _changed(earlier: Read, later: Read) -> bool:
    before, after = diameters(earlier), diameters(later)
    old, new = score(earlier.findings).level, score(later.findings).level
    # Where growth cannot be judged, stability has not been shown.
    return not (old and new and before and after) or new > old or growth(before, after) is not Growth.NONE


def _years_after(day: date, years: int) -> date:
    return date(day.year + years, day.month, 1) + timedelta(days=day.day - 1)  # 29 February runs into March
