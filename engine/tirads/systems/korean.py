"""K-TIRADS 2021 (Ha et al., Korean J Radiol 2021)."""

from engine.tirads.advice import Schedule, Thresholds
from engine.tirads.descriptors import Feature
from engine.tirads.systems.acr import ACR
from engine.tirads.systems.base import Appearance, Category, RiskSystem, Verdict
from engine.tirads.systems.questions import CALCIFIED, CYSTS, FLUID, IRREGULAR, NEAR_NERVE, PURE
from engine.tirads.systems.signs import irregular, pure_cyst, wholly_solid


def _category(name: str, meaning: str, rank: int, risk: str, thresholds: Thresholds, schedule: Schedule) -> Category:
    return Category("k", name, f"K-TIRADS {name}", meaning, rank, risk, thresholds, schedule)


_FIVE_YEARS = Schedule((12, 36, 60))
BENIGN = _category("2", "benign", 1, "<3%", Thresholds(follow=0), Schedule(then_every=24))
LOW = _category("3", "low-suspicion", 3, "3-10%", Thresholds(fna=21, follow=0), _FIVE_YEARS)
INTERMEDIATE = _category("4", "intermediate-suspicion", 4, "10-40%", Thresholds(16, 11, 0), _FIVE_YEARS)
HIGH = _category("5", "high-suspicion", 5, ">60%", Thresholds(11, 6, 0), Schedule((6, 12, 18, 24), then_every=12))


def _classify(nodule: Appearance) -> Verdict:
    if nodule.descriptors[Feature.COMPOSITION] == "undetermined" and nodule.says(CALCIFIED):
        return INTERMEDIATE, None
    spongiform = nodule.composition == "spongiform"
    mixed = not (spongiform or pure_cyst(nodule) or wholly_solid(nodule))
    colloid = mixed and "comet_tail" in nodule.foci and nodule.says(FLUID)
    if pure_cyst(nodule) or (spongiform and not nodule.dark) or colloid:
        return BENIGN, None
    solid_and_dark = wholly_solid(nodule) and nodule.dark
    suspicious = "punctate" in nodule.foci or nodule.taller or irregular(nodule)
    if solid_and_dark and suspicious:
        threatening = nodule.margin == "extrathyroidal" or nodule.says(NEAR_NERVE)
        return HIGH.with_thresholds(fna=6, consider=None) if threatening else HIGH, None
    return INTERMEDIATE if solid_and_dark or suspicious else LOW, None


K = RiskSystem(
    "k",
    "K-TIRADS 2021",
    (BENIGN, LOW, INTERMEDIATE, HIGH),
    _classify,
    (PURE, IRREGULAR, CYSTS, FLUID, CALCIFIED, NEAR_NERVE),
    fallback=ACR,
)
