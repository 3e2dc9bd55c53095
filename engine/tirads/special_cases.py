"""Patients and nodules for whom the size thresholds were not made. The level stands; the reader settles the advice."""

import re
from datetime import date
from enum import StrEnum

from engine.tirads.growth import months_between

FDG_FNA_FROM_MM = 11
_OLDEST_CHILD = 18


class SpecialCase(StrEnum):
    FDG_AVID = "fdg_avid"
    CHILD = "child"
    SUSPICIOUS_NODES = "suspicious_nodes"
    LOW_TSH = "low_tsh"
    CANCER_SYNDROME = "cancer_syndrome"
    FAMILY_HISTORY = "family_history"
    NECK_IRRADIATION = "neck_irradiation"
    KNOWN_CANCER = "known_cancer"
    RAISED_CALCITONIN = "raised_calcitonin"

    @property
    def phrase(self) -> str:
        """To follow "in view of"."""
        return _WORDS[self][0]

    @property
    def guidance(self) -> str:
        return _WORDS[self][1]


_NO_THRESHOLD = "raises the risk, and no guideline gives a size for it."
_WORDS = {
    SpecialCase.FDG_AVID: (
        "FDG uptake",
        "About a third of FDG-avid nodules are malignant: FNA is usual above 10 mm, whatever the level.",
    ),
    SpecialCase.CHILD: ("the patient's age", "The size thresholds were made for adults, and miss cancers in children."),
    SpecialCase.SUSPICIOUS_NODES: ("a suspicious lymph node", "With a suspicious node, a smaller nodule may need FNA."),
    SpecialCase.LOW_TSH: ("a low TSH", "With a low TSH, scintigraphy comes first, and a hot nodule is rarely sampled."),
    SpecialCase.CANCER_SYNDROME: ("MEN2 or another cancer syndrome", f"A cancer syndrome {_NO_THRESHOLD}"),
    SpecialCase.FAMILY_HISTORY: ("a family history of thyroid cancer", f"A family history {_NO_THRESHOLD}"),
    SpecialCase.NECK_IRRADIATION: ("earlier neck irradiation", f"Neck irradiation {_NO_THRESHOLD}"),
    SpecialCase.KNOWN_CANCER: ("known thyroid cancer", f"Known thyroid cancer {_NO_THRESHOLD}"),
    SpecialCase.RAISED_CALCITONIN: ("a raised calcitonin", f"A raised calcitonin {_NO_THRESHOLD}"),
}


_HINTS = {
    SpecialCase.FDG_AVID: r"\bFDG|\bPET\b",
    SpecialCase.LOW_TSH: r"(?:low|suppressed) TSH|TSH (?:is )?(?:low|suppressed)|hyperthyroid|thyrotoxic",
    SpecialCase.CANCER_SYNDROME: r"\bMEN[ -]?(?:2|II)|cowden|\bPTEN\b|DICER|\bFAP\b",
    SpecialCase.FAMILY_HISTORY: r"family history|\bFHx?\b",
    SpecialCase.NECK_IRRADIATION: r"radiation|radiotherapy",
    SpecialCase.KNOWN_CANCER: r"(?:thyroid|papillary|follicular|medullary) (?:cancer|carcinoma)|\b[PM]TC\b",
    SpecialCase.RAISED_CALCITONIN: r"calcitonin",
}


def hinted_at(indication: str) -> list[SpecialCase]:
    """Only a reminder: the words may as well deny the case, so it is the reader who records one."""
    return [case for case, pattern in _HINTS.items() if re.search(pattern, indication, re.IGNORECASE)]


def age_in_years(born: date, day: date) -> int:
    return months_between(born, day) // 12


def is_child(born: date | None, day: date | None) -> bool:
    return born is not None and day is not None and 0 <= age_in_years(born, day) <= _OLDEST_CHILD
