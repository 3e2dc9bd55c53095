"""The Bethesda categories of thyroid cytology (Ali et al., Thyroid 2023), and which of several results stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum


class Bethesda(StrEnum):
    I = "I"  # noqa: E741
    II = "II"
    III = "III"
    IV = "IV"
    V = "V"
    VI = "VI"

    @property
    def number(self) -> int:
        return list(Bethesda).index(self) + 1

    @property
    def meaning(self) -> str:
        return _CATEGORIES[self][0]

    @property
    def management(self) -> str:
        """What is usually done next."""
        return _CATEGORIES[self][1]

    @property
    def abnormal(self) -> bool:
        return self.number >= 3


_CATEGORIES = {
    Bethesda.I: ("nondiagnostic", "repeat FNA under ultrasound"),
    Bethesda.II: ("benign", "clinical and ultrasound follow-up"),
    Bethesda.III: ("atypia of undetermined significance", "repeat FNA, molecular testing, lobectomy or surveillance"),
    Bethesda.IV: ("follicular neoplasm", "molecular testing or diagnostic lobectomy"),
    Bethesda.V: ("suspicious for malignancy", "molecular testing, lobectomy or near-total thyroidectomy"),
    Bethesda.VI: ("malignant", "lobectomy or near-total thyroidectomy"),
}


@dataclass(frozen=True)
class Biopsy:
    day: date | None
    result: Bethesda | None  # None where it is awaited, or was not given as a Bethesda category


def in_order(biopsies: Sequence[Biopsy]) -> list[Biopsy]:
    """The oldest first, an undated one before all, and on one day the worst last."""
    return sorted(biopsies, key=lambda each: (each.day or date.min, each.result.number if each.result else 0))


def standing_biopsy(biopsies: Sequence[Biopsy]) -> Biopsy | None:
    """The one that guides management: the latest, unless it fails to answer a worse one before it."""
    standing: Biopsy | None = None
    for biopsy in in_order(biopsies):
        before = standing.result if standing else None
        if before is None or not before.abnormal or _answers(biopsy.result, before):
            standing = biopsy
    return standing


def _answers(later: Bethesda | None, abnormal: Bethesda) -> bool:
    if abnormal is Bethesda.III and later is Bethesda.II:
        return True  # a repeat FNA is how III is usually settled
    return later is not None and later.number >= abnormal.number
