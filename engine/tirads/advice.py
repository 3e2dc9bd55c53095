"""What ACR recommends for one nodule, and which of several come first."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from engine.tirads.scoring import Level, Score
from engine.tirads.size import Size

Key = TypeVar("Key")


class Advice(StrEnum):
    NONE = "none"
    FOLLOW = "follow"
    CONSIDER = "consider"  # the guideline leaves FNA open
    FNA = "fna"
    SIZE_NEEDED = "size_needed"
    CONFLICT = "conflict"
    CYTOLOGY = "cytology"


@dataclass(frozen=True)
class Thresholds:
    fna_mm: int
    follow_mm: int
    follow_years: tuple[int, ...]


THRESHOLDS = {
    Level.TR3: Thresholds(25, 15, (1, 3, 5)),
    Level.TR4: Thresholds(15, 10, (1, 2, 3, 5)),
    Level.TR5: Thresholds(10, 5, (1, 2, 3, 4, 5)),
}
MOST_REPORTED = 4
MOST_BIOPSIED = 2


@dataclass(frozen=True)
class Recommendation:
    advice: Advice
    text: str


def recommend(score: Score, size: Size | None, *, biopsied: bool = False) -> Recommendation | None:
    """None while features are missing. `size` is the largest diameter."""
    if score.conflict:
        return Recommendation(Advice.CONFLICT, score.conflict)
    if score.level is None:
        return None
    if biopsied:
        return Recommendation(Advice.CYTOLOGY, "Already biopsied: manage by its cytology.")
    limits = THRESHOLDS.get(score.level)
    if limits is None:
        return Recommendation(Advice.NONE, "No FNA or follow-up.")
    if size is None:
        return Recommendation(
            Advice.SIZE_NEEDED, f"Size needed: follow-up from {limits.follow_mm} mm, FNA from {limits.fna_mm} mm."
        )
    if size.reported_mm >= limits.fna_mm:
        return Recommendation(Advice.FNA, f"FNA ({limits.fna_mm} mm or more).")
    if size.reported_mm < limits.follow_mm:
        return Recommendation(Advice.NONE, f"No FNA or follow-up (under {limits.follow_mm} mm).")
    *earlier, last = limits.follow_years
    text = f"Follow up at {', '.join(map(str, earlier))} and {last} years."
    if score.level is Level.TR5:
        text += " FNA may suit by shared decision."
    return Recommendation(Advice.FOLLOW, text)


def years_to_next_scan(level: Level, years_followed: int, prior_level: Level | None = None) -> int | None:
    """For a nodule under follow-up. None once five years have passed without change."""
    if prior_level and level > prior_level:
        return 1
    due = THRESHOLDS[level].follow_years if level in THRESHOLDS else ()
    return next((year - years_followed for year in due if year > years_followed), None)


def rank(nodules: Mapping[Key, tuple[Score, Size | None]]) -> list[Key]:
    """By points and then size, the highest first."""

    def standing(key: Key) -> tuple[int, Size]:
        score, size = nodules[key]
        return score.points, size or Size(0)

    return sorted(nodules, key=standing, reverse=True)


def prioritise(nodules: Mapping[Key, tuple[Score, Size | None]]) -> tuple[list[Key], list[Key]]:
    """The nodules to report and those to biopsy, in rank order."""
    ranked = rank(nodules)
    due_fna = [key for key in ranked if (advised := recommend(*nodules[key])) and advised.advice is Advice.FNA]
    return ranked[:MOST_REPORTED], due_fna[:MOST_BIOPSIED]
