"""C-TIRADS 2020 (Zhou et al., Endocrine 2020). It names no interval for follow-up."""

from engine.tirads.advice import Thresholds
from engine.tirads.systems.acr import ACR
from engine.tirads.systems.base import Appearance, Category, RiskSystem, Verdict
from engine.tirads.systems.questions import CYSTS, LONG, MICRO, NEAR_OR_MULTIFOCAL
from engine.tirads.systems.signs import microcalcified, wholly_solid


def _category(name: str, meaning: str, rank: int, risk: str, fna: int | None = None) -> Category:
    return Category("c", name, f"C-TIRADS {name}", meaning, rank, risk, Thresholds(fna, None, 0 if fna else None))


_4C = _category("4C", "high-suspicion", 5, "50-90%", 11)
_BY_POINTS = {
    -1: _category("2", "benign", 1, "0%"),
    0: _category("3", "probably benign", 2, "<2%"),
    1: _category("4A", "low-suspicion", 3, "2-10%", 16),
    2: _category("4B", "moderate-suspicion", 4, "10-50%", 11),
    3: _4C,
    4: _4C,
    5: _category("5", "very-high-suspicion", 6, ">90%", 11),
}


def _classify(nodule: Appearance) -> Verdict:
    signs = (
        wholly_solid(nodule),
        nodule.echogenicity == "very_hypoechoic",
        nodule.taller or nodule.says(LONG),
        microcalcified(nodule),
        nodule.margin in ("ill_defined", "lobulated_or_irregular", "extrathyroidal"),
    )
    points = sum(signs)
    if "comet_tail" in nodule.foci and not microcalcified(nodule):
        points -= 1
    category = _BY_POINTS[points]
    if points >= 1 and nodule.says(NEAR_OR_MULTIFOCAL):
        category = category.with_thresholds(consider=11 if points == 1 else 6)
    return category, points


C = RiskSystem(
    "c",
    "C-TIRADS 2020",
    tuple(dict.fromkeys(_BY_POINTS.values())),
    _classify,
    (LONG, MICRO, CYSTS, NEAR_OR_MULTIFOCAL),
    fallback=ACR,
)
