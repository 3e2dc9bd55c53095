"""EU-TIRADS (Russ et al., Eur Thyroid J 2017), with the intervals of the ETA's 2023 guideline."""

from engine.tirads.advice import Schedule, Thresholds
from engine.tirads.systems.acr import ACR
from engine.tirads.systems.base import Appearance, Category, RiskSystem, Verdict
from engine.tirads.systems.questions import IRREGULAR, LONG_OR_ROUND, MICRO, PATCH, PURE, WHOLE
from engine.tirads.systems.signs import irregular, microcalcified, pure_cyst


def _category(name: str, meaning: str, rank: int, risk: str, thresholds: Thresholds, months: int) -> Category:
    return Category("eu", name, f"EU-TIRADS {name}", meaning, rank, risk, thresholds, Schedule(then_every=months))


BENIGN = _category("2", "benign", 1, "about 0%", Thresholds(follow=10), 36)
LOW = _category("3", "low-risk", 3, "2-4%", Thresholds(fna=21, follow=10), 36)
INTERMEDIATE = _category("4", "intermediate-risk", 4, "6-17%", Thresholds(fna=16, follow=0), 12)
HIGH = _category("5", "high-risk", 5, "26-87%", Thresholds(fna=11, follow=0), 6)


def _pattern(nodule: Appearance) -> Category:
    if pure_cyst(nodule) or (nodule.composition == "spongiform" and nodule.says(WHOLE)):
        return BENIGN
    very_dark = nodule.composition == "solid" and nodule.echogenicity == "very_hypoechoic"
    if nodule.taller or nodule.says(LONG_OR_ROUND) or irregular(nodule) or microcalcified(nodule) or very_dark:
        return HIGH
    if nodule.dark or nodule.says(PATCH):
        return INTERMEDIATE
    return LOW


def _classify(nodule: Appearance) -> Verdict:
    category = _pattern(nodule)
    if nodule.margin != "extrathyroidal":
        return category, None
    return category.with_thresholds(consider=5) if category is HIGH else category.with_thresholds(fna=5), None


EU = RiskSystem(
    "eu",
    "EU-TIRADS",
    (BENIGN, LOW, INTERMEDIATE, HIGH),
    _classify,
    (PURE, WHOLE, PATCH, LONG_OR_ROUND, MICRO, IRREGULAR),
    fallback=ACR,
)
