"""ACR TI-RADS (Tessler et al., J Am Coll Radiol 2017), and AI TI-RADS, which gives its features other points."""

from dataclasses import replace
from typing import NamedTuple

from engine.tirads.advice import Advice, Schedule, Thresholds
from engine.tirads.descriptors import DESCRIPTORS, Feature
from engine.tirads.scoring import Level, Score, counts_other_features, level_of
from engine.tirads.size import Size
from engine.tirads.systems.base import Appearance, Category, RiskSystem, Verdict


def _category(level: Level, risk: str, fna: int | None = None, follow: int | None = None, *years: int) -> Category:
    schedule = Schedule(tuple(12 * year for year in years))
    name = level.value
    return Category("acr", name, name, level.meaning, int(name[2]), risk, Thresholds(fna, None, follow), schedule)


_ACR = {
    Level.TR1: _category(Level.TR1, "0.3%"),
    Level.TR2: _category(Level.TR2, "1.5%"),
    Level.TR3: _category(Level.TR3, "4.8%", 25, 15, 1, 3, 5),
    Level.TR4: _category(Level.TR4, "9.1%", 15, 10, 1, 2, 3, 5),
    Level.TR5: _category(Level.TR5, "35%", 10, 5, 1, 2, 3, 4, 5),
}


def _described(nodule: Appearance) -> list[tuple[Feature, str]]:
    """The descriptors that count: none of a cystic or spongiform nodule."""
    if not counts_other_features(nodule.composition):
        return []
    return [
        (Feature.COMPOSITION, nodule.composition),
        (Feature.ECHOGENICITY, nodule.echogenicity),
        (Feature.SHAPE, nodule.shape),
        (Feature.MARGIN, nodule.margin),
        *((Feature.FOCI, kind) for kind in nodule.foci),
    ]


def _classify(nodule: Appearance) -> Verdict:
    points = sum(DESCRIPTORS[feature][value].points for feature, value in _described(nodule))
    return _ACR[level_of(points)], points


ACR = RiskSystem("acr", "ACR TI-RADS", tuple(_ACR.values()), _classify, acr_lexicon=True, most_biopsied=2)


class Recommendation(NamedTuple):
    advice: Advice


def recommend(score: Score, size: Size | None) -> Recommendation | None:
    """By ACR's score and the largest diameter alone. None while features are missing."""
    if score.conflict:
        return Recommendation(Advice.CONFLICT)
    return Recommendation(_ACR[score.level].thresholds.advice(size)) if score.level else None


# Wildman-Tobriner et al., Radiology 2019. Every other descriptor scores nothing.
_AI_POINTS = {
    "solid": 3,
    "hypoechoic": 2,
    "very_hypoechoic": 3,
    "taller_than_wide": 1,
    "lobulated_or_irregular": 2,
    "extrathyroidal": 3,
    "peripheral": 2,
    "punctate": 3,
}
_AI = {level: replace(each, system="ai", label=f"AI TI-RADS {level}", risk="") for level, each in _ACR.items()}


def _classify_ai(nodule: Appearance) -> Verdict:
    points = sum(_AI_POINTS.get(value, 0) for _, value in _described(nodule))
    return _AI[Level.TR1 if points <= 1 else level_of(points)], points


AI = RiskSystem("ai", "AI TI-RADS", tuple(_AI.values()), _classify_ai, acr_lexicon=True, most_biopsied=2, fallback=ACR)
