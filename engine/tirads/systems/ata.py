"""The sonographic patterns of the ATA's 2015 guideline (Haugen et al., Thyroid 2016, Table 6)."""

from engine.tirads.advice import Schedule, Thresholds
from engine.tirads.systems.acr import ACR
from engine.tirads.systems.base import Appearance, Category, RiskSystem, Verdict
from engine.tirads.systems.questions import ECCENTRIC, EXTRUSION, MICRO, PURE
from engine.tirads.systems.signs import microcalcified, partly_cystic, pure_cyst


def _pattern(name: str, rank: int, risk: str, thresholds: Thresholds, months: int) -> Category:
    meaning = name if name == "benign" else f"{name.replace(' ', '-')}-suspicion"
    label = "ATA 2015 benign" if name == "benign" else f"ATA 2015 {name} suspicion"
    return Category("ata", name, label, meaning, rank, risk, thresholds, Schedule(then_every=months))


BENIGN = _pattern("benign", 1, "<1%", Thresholds(follow=11), 24)
VERY_LOW = _pattern("very low", 2, "<3%", Thresholds(consider=20, follow=11), 24)
LOW = _pattern("low", 3, "5-10%", Thresholds(fna=15, follow=0), 12)
INTERMEDIATE = _pattern("intermediate", 4, "10-20%", Thresholds(fna=10, follow=0), 12)
HIGH = _pattern("high", 5, ">70-90%", Thresholds(fna=10, follow=0), 6)


def _classify(nodule: Appearance) -> Verdict:
    if pure_cyst(nodule):
        return BENIGN, None
    solid = nodule.composition == "solid"
    suspicious = (
        nodule.margin in ("lobulated_or_irregular", "extrathyroidal")
        or microcalcified(nodule)
        or nodule.taller
        or ("peripheral" in nodule.foci and nodule.says(EXTRUSION))
    )
    if suspicious:
        return HIGH if nodule.dark and (solid or partly_cystic(nodule)) else ATA.not_classifiable, None
    if solid and nodule.dark:
        return INTERMEDIATE, None
    if solid or (partly_cystic(nodule) and nodule.says(ECCENTRIC)):
        return LOW, None
    return VERY_LOW, None


ATA: RiskSystem = RiskSystem(
    "ata",
    "ATA 2015",
    (BENIGN, VERY_LOW, LOW, INTERMEDIATE, HIGH),
    _classify,
    (PURE, MICRO, ECCENTRIC, EXTRUSION),
    fallback=ACR,
)
