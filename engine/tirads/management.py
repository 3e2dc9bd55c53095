"""What to do about each nodule of a study, in the light of its whole history and of the other nodules."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from itertools import combinations
from typing import TypeVar

from engine.tirads.advice import Advice
from engine.tirads.cytology import Bethesda, Biopsy, standing_biopsy
from engine.tirads.growth import Comparison, Growth, Scan, compare, months_after, months_between
from engine.tirads.size import Size
from engine.tirads.special_cases import FDG_FNA_FROM_MM, SpecialCase
from engine.tirads.systems import SYSTEMS, Assessment, Category, Schedule, Thresholds

Key = TypeVar("Key")

STOP_MONTHS = 57
MOST_DESCRIBED = 4
_EARLY_MONTHS = 3  # a scan this much before its time counts as the scheduled one
_YEAR = 12


class Basis(StrEnum):
    """What a plan's advice rests on."""

    SIZE = "size"  # the category and the size
    GROWTH = "growth"
    UPGRADE = "upgrade"
    STABLE = "stable"  # long enough without growth for follow-up to stop
    PASSED_OVER = "passed_over"  # large enough for FNA, but the system biopsies only those that rank higher
    BIOPSY = "biopsy"
    SPECIAL_CASE = "special_case"
    READER = "reader"


@dataclass(frozen=True)
class NoduleHistory:
    assessment: Assessment  # today's
    day: date | None  # of today's study; without one, no earlier scan can be compared and no date is due
    sizes: Mapping[str, Size]  # today's, by axis, as in `Scan`
    earlier: tuple[Scan, ...] = ()  # in any order
    biopsies: tuple[Biopsy, ...] = ()
    special_cases: tuple[SpecialCase, ...] = ()
    decision: Advice | None = None  # the reader's own, which wins

    @property
    def guiding(self) -> Assessment:
        """ACR's assessment stands in where the site's system cannot classify the nodule."""
        return self.assessment.fallback or self.assessment

    @property
    def largest(self) -> Size | None:
        return max(self.sizes.values(), default=None)


@dataclass(frozen=True)
class Plan:
    advice: Advice | None  # None while features are missing, and for a child until the reader decides
    basis: Basis
    by_rules: Advice | None  # what the advice would be without the reader's decision
    comparisons: tuple[Comparison, ...] = ()  # with every earlier scan, the latest first
    upgraded_from: Category | None = None
    biopsy: Biopsy | None = None  # the result that stands
    stable_months: int = 0
    months: int | None = None  # until the next scan
    due: date | None = None
    to_decide: tuple[str, ...] = ()  # why the reader must confirm or replace the advice; the same once they have
    described: bool = True  # in full, in the report

    @property
    def grown(self) -> Comparison | None:
        """With the latest scan from which the nodule has grown."""
        return next((each for each in self.comparisons if each.growth.significant), None)

    @property
    def undecided(self) -> bool:
        return bool(self.to_decide) and self.basis is not Basis.READER


def plan_study(nodules: Mapping[Key, NoduleHistory]) -> dict[Key, Plan]:
    """Every nodule's plan, the most suspicious first and then the largest."""
    plans: dict[Key, Plan] = {}
    biopsies = 0
    for place, key in enumerate(sorted(nodules, key=lambda key: _standing(nodules[key]), reverse=True)):
        nodule = nodules[key]
        limit = SYSTEMS[nodule.assessment.system].most_biopsied
        plan = plan_nodule(nodule, outranked=limit is not None and biopsies >= limit)
        if plan.advice is Advice.FNA:
            biopsies += 1
        plans[key] = replace(plan, described=place < MOST_DESCRIBED or _notable(nodule, plan))
    return plans


def plan_nodule(nodule: NoduleHistory, *, outranked: bool = False) -> Plan:
    """`outranked` says that the study already has as many FNAs as its system advises."""
    category = nodule.guiding.category
    scans = _scans(nodule)
    plan = Plan(
        nodule.guiding.advice,
        Basis.SIZE,
        None,
        comparisons=tuple(compare(earlier, scans[-1]) for earlier in reversed(scans[:-1])),
        upgraded_from=_upgraded_from(scans),
        biopsy=standing_biopsy(nodule.biopsies),
        stable_months=_stable_months(scans),
    )
    if category is None:
        return replace(plan, by_rules=plan.advice)
    plan = _after_change(plan, category)
    plan = _after_biopsy(plan, nodule, category)
    plan = _in_special_cases(plan, nodule)
    if outranked and plan.advice is Advice.FNA and plan.basis is Basis.SIZE:
        plan = replace(plan, advice=Advice.FOLLOW, basis=Basis.PASSED_OVER)
    if _can_stop(plan, nodule, category):
        plan = replace(plan, advice=Advice.NONE, basis=Basis.STABLE)
    plan = replace(plan, by_rules=plan.advice)
    if nodule.decision:
        plan = replace(plan, advice=nodule.decision, basis=Basis.READER)
    if plan.advice not in (Advice.FOLLOW, Advice.CONSIDER):
        return plan
    months = _months_to_next_scan(plan, category)
    return replace(plan, months=months, due=months_after(nodule.day, months) if nodule.day and months else None)


def _standing(nodule: NoduleHistory) -> tuple[int, int, Size]:
    category = nodule.guiding.category
    return category.rank if category else 0, nodule.assessment.points or 0, nodule.largest or Size(0)


def _notable(nodule: NoduleHistory, plan: Plan) -> bool:
    categories = [nodule.guiding.category, *(scan.category for scan in nodule.earlier)]
    return (
        plan.advice in (Advice.FNA, Advice.CONSIDER, Advice.CYTOLOGY)
        or bool(plan.grown or plan.upgraded_from or plan.to_decide or nodule.biopsies or nodule.decision)
        or any(category and category.highly_suspicious for category in categories)
    )


def _scans(nodule: NoduleHistory) -> list[Scan]:
    """The oldest first, and today's last."""
    if nodule.day is None:
        return []
    earlier = sorted((scan for scan in nodule.earlier if scan.day <= nodule.day), key=lambda scan: scan.day)
    return [*earlier, Scan(nodule.day, nodule.sizes, nodule.guiding.category)]


def _rose(before: Category | None, after: Category | None) -> bool:
    if not (before and after and before.classified and before.system == after.system):
        return False
    return after.rank > before.rank


def _upgraded_from(scans: list[Scan]) -> Category | None:
    last_known = next((scan.category for scan in reversed(scans[:-1]) if scan.category), None)
    return last_known if last_known and _rose(last_known, scans[-1].category) else None


def _stable_months(scans: list[Scan]) -> int:
    """Since the first measured scan after which nothing grew, may have grown, or rose in level."""
    start = 0
    for (index, earlier), (_, later) in combinations(enumerate(scans), 2):
        grew = compare(earlier, later).growth not in (Growth.NONE, Growth.UNKNOWN)
        if grew or _rose(earlier.category, later.category):
            start = max(start, index + 1)
    first = next((scan for scan in scans[start:] if scan.sizes), None)
    return months_between(first.day, scans[-1].day) if first and scans[-1].sizes else 0


def _followed(category: Category | None) -> bool:
    """Whether a nodule of this category is followed at some size. An unknown one may have been."""
    return category is None or not category.classified or category.thresholds != Thresholds()


def _after_change(plan: Plan, category: Category) -> Plan:
    if plan.advice not in (Advice.NONE, Advice.FOLLOW):
        return plan
    # A nodule that was benign on every scan was never followed, and growth alone does not start it.
    ever_followed = _followed(category) or any(_followed(each.earlier.category) for each in plan.comparisons)
    if plan.grown and ever_followed:
        return replace(plan, advice=Advice.FOLLOW, basis=Basis.GROWTH)
    if plan.upgraded_from and _followed(category):
        return replace(plan, advice=Advice.FOLLOW, basis=Basis.UPGRADE)
    return plan


def _after_biopsy(plan: Plan, nodule: NoduleHistory, category: Category) -> Plan:
    if plan.biopsy is None:
        return plan
    result = plan.biopsy.result
    if result is None:
        return replace(plan, to_decide=("It has been biopsied, but no Bethesda category is recorded.",))
    if result is Bethesda.I:
        return replace(plan, advice=Advice.FNA, basis=Basis.BIOPSY)
    if result.abnormal:
        return replace(plan, advice=Advice.CYTOLOGY, basis=Basis.BIOPSY)
    if plan.grown or category.highly_suspicious:
        why = "has grown" if plan.grown else f"is {category.label}"
        reason = f"Its cytology was benign, but it {why}: a second FNA is the reader's decision."
        return replace(plan, advice=Advice.CONSIDER, basis=Basis.BIOPSY, to_decide=(reason,))
    if plan.advice in (Advice.FNA, Advice.CONSIDER) or _ever_abnormal(nodule):
        return replace(plan, advice=Advice.FOLLOW, basis=Basis.BIOPSY)
    return plan


def _ever_abnormal(nodule: NoduleHistory) -> bool:
    return any(each.result and each.result.abnormal for each in nodule.biopsies)


def _in_special_cases(plan: Plan, nodule: NoduleHistory) -> Plan:
    cases = nodule.special_cases
    if not cases or (plan.basis is Basis.BIOPSY and plan.advice in (Advice.FNA, Advice.CYTOLOGY)):
        return plan
    plan = replace(plan, to_decide=(*plan.to_decide, *(case.guidance for case in cases)))
    if SpecialCase.CHILD in cases:
        return replace(plan, advice=None, basis=Basis.SPECIAL_CASE)
    large = nodule.largest is not None and nodule.largest.reported_mm >= FDG_FNA_FROM_MM
    if SpecialCase.FDG_AVID in cases and large and plan.biopsy is None:
        return replace(plan, advice=Advice.FNA, basis=Basis.SPECIAL_CASE)
    return plan


def _can_stop(plan: Plan, nodule: NoduleHistory, category: Category) -> bool:
    return (
        plan.advice is Advice.FOLLOW
        and plan.basis in (Basis.SIZE, Basis.BIOPSY)
        and category.schedule.ends
        and plan.stable_months >= STOP_MONTHS
        and all(each.growth in (Growth.NONE, Growth.UNKNOWN) for each in plan.comparisons)
        and not _ever_abnormal(nodule)
    )


def _months_to_next_scan(plan: Plan, category: Category) -> int | None:
    changed = bool(plan.grown or plan.upgraded_from)
    scheduled = _scheduled_months(category.schedule, 0 if changed else plan.stable_months)
    if changed or plan.basis is Basis.PASSED_OVER:
        return min(scheduled or _YEAR, _YEAR)
    if scheduled is None and (category.schedule.ends or plan.basis is not Basis.SIZE):
        return _YEAR  # followed beyond, or outside, the guideline's schedule
    return scheduled


def _scheduled_months(schedule: Schedule, stable_months: int) -> int | None:
    upcoming = next((month for month in schedule.months if month - stable_months > _EARLY_MONTHS), None)
    if upcoming is None:
        return schedule.then_every
    return (upcoming - stable_months + 3) // 6 * 6  # to the nearest half year
