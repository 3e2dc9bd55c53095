"""Points and level from descriptors."""

from dataclasses import dataclass
from enum import StrEnum

from engine.tirads.descriptors import DESCRIPTORS, Feature, Findings


class Level(StrEnum):
    TR1 = "TR1"
    TR2 = "TR2"
    TR3 = "TR3"
    TR4 = "TR4"
    TR5 = "TR5"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Level.TR1: "benign",
    Level.TR2: "not suspicious",
    Level.TR3: "mildly suspicious",
    Level.TR4: "moderately suspicious",
    Level.TR5: "highly suspicious",
}
_FEWEST_POINTS = {Level.TR5: 7, Level.TR4: 4, Level.TR3: 3, Level.TR2: 1, Level.TR1: 0}


@dataclass(frozen=True)
class Score:
    points: int  # of the features known so far
    missing: tuple[Feature, ...] = ()
    conflict: str | None = None

    @property
    def level(self) -> Level | None:
        return None if self.missing or self.conflict else level_of(self.points)


def level_of(points: int) -> Level:
    return next(level for level, fewest in _FEWEST_POINTS.items() if points >= fewest)


def counts_other_features(composition: str | None) -> bool:
    """Cystic and spongiform nodules are TR1 whatever else they show."""
    return composition is None or DESCRIPTORS[Feature.COMPOSITION][composition].points > 0


def score(findings: Findings) -> Score:
    if not counts_other_features(findings.composition):
        return Score(0)
    known = findings.known()
    conflict = None
    if findings.composition and findings.echogenicity == "anechoic":
        conflict = f"Anechoic applies only to cystic nodules, but the composition is {findings.composition}."
    return Score(
        points=sum(DESCRIPTORS[feature][value].points for feature, value in known.items()),
        missing=tuple(feature for feature in Feature if feature not in known),
        conflict=conflict,
    )
