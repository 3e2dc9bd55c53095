"""What a nodule proved to be, by biopsy or surgery."""

import re
from enum import StrEnum

from engine.errors import UserError
from engine.tirads.spelling import squash


class Outcome(StrEnum):
    BENIGN = "benign"
    MALIGNANT = "malignant"


_WORDS = {
    **dict.fromkeys(("benign", "b", "notmalignant", "nonmalignant", "notcancer", "nocancer"), Outcome.BENIGN),
    **dict.fromkeys(
        ("adenoma", "follicularadenoma", "colloidnodule", "nodulargoiter", "nodulargoitre"), Outcome.BENIGN
    ),
    **dict.fromkeys(("malignant", "m", "malignancy", "cancer", "carcinoma"), Outcome.MALIGNANT),
}
_NO_ANSWER = ("unknown", "pending", "indeterminate", "nondiagnostic", "notbiopsied", "nobiopsy")
_CARCINOMA = re.compile(r"(papillary|follicular|medullary|anaplastic)(thyroid)?((micro)?carcinoma|cancer)|[pfma]tc")
_ROMAN = ("i", "ii", "iii", "iv", "v", "vi")
_BETHESDA = re.compile(r"bethesda(?:category|class)?([1-6]|i{1,3}|iv|vi?)|(i{1,3}|iv|vi?)")


def outcome_of_bethesda(category: int) -> Outcome | None:
    """Only categories II and VI are a diagnosis. The others await surgery or another biopsy."""
    return {2: Outcome.BENIGN, 6: Outcome.MALIGNANT}.get(category)


def parse_outcome(text: str) -> Outcome | None:
    """Read "benign", "malignant" or a Bethesda category. None is a result that settles nothing."""
    word = squash(text)
    if word in _WORDS or word in _NO_ANSWER:
        return _WORDS.get(word)
    if _CARCINOMA.fullmatch(word):
        return Outcome.MALIGNANT
    if match := _BETHESDA.fullmatch(word):
        category = match[1] or match[2]
        return outcome_of_bethesda(int(category) if category.isdecimal() else _ROMAN.index(category) + 1)
    raise UserError(f"{text!r} is not benign, malignant or a Bethesda category, such as Bethesda II")
