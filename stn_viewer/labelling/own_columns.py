"""The user's own columns in a de-identified export. A cell leaves as it is only if it cannot name anyone."""

import re
from collections.abc import Callable, Collection, Mapping

from engine.tirads import DESCRIPTORS

LABELLED_BY, MODEL = "labelled_by", "model"  # the column, and its value, that mark a row as model-labelled

_OLDEST_AGE = 90  # few patients are older, so a higher age could tell who one is
_SMALL_NUMBER = re.compile(r"[<>≤≥=~+-]? ?(\d{1,3}([.,]\d{1,3})?|0[.,]\d+)")
# Under these, even a small number could be part of a date or an identifier.
_IDENTIFYING = {
    *("id", "ids", "mrn", "no", "nr", "number", "code", "accession", "name", "initials", "patient", "subject"),
    *("date", "day", "month", "year", "birth", "born", "dob", "zip", "postcode", "phone", "room", "bed"),
}
_VOCABULARY = """
yes no true false na unknown other and not present absent positive negative normal abnormal low intermediate high
male female right left isthmus upper mid middle lower pole lobe transverse longitudinal sagittal oblique
benign malignant indeterminate suspicious papillary follicular medullary anaplastic carcinoma adenoma colloid goitre
goiter thyroiditis nodule fna biopsy surgery cytology histology follow up bethesda ii iii iv vi tr tirads
train training val validation test mm cm ml ge philips siemens canon toshiba samsung mindray hitachi esaote
"""
_DESCRIPTOR_WORDS = (word for values in DESCRIPTORS.values() for value in values for word in re.split(r"[_+]", value))
_PLAIN_WORDS = {*_VOCABULARY.split(), *_DESCRIPTOR_WORDS}


def is_plain(heading: str, text: str) -> bool:
    """Whether a cell is a small number, a single letter, or a few words of the field's own vocabulary."""
    headed = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()))
    if headed & _IDENTIFYING:
        return False
    tokens = re.findall(r"[\d.,]*\d|[^\W\d_]+", text := text.strip().lower())
    numbers, words = (
        [each for each in tokens if each[-1].isdigit()],
        [each for each in tokens if not each[-1].isdigit()],
    )
    if len(numbers) > 1 or not all(map(_SMALL_NUMBER.fullmatch, numbers)):
        return False
    if "age" in headed and numbers and float(numbers[0].replace(",", ".")) >= _OLDEST_AGE:
        return False
    is_one_letter = len(words) == 1 and len(words[0]) == 1 and words[0].isascii()
    return is_one_letter or set(words) <= _PLAIN_WORDS


def coded(extra: Mapping[str, str], code: Callable[[str], str], kept: Collection[str] = ()) -> dict[str, str]:
    """Any other cell becomes a code. Equal cells get equal codes, so the column still groups the rows."""
    return {
        heading: text if heading in kept or is_plain(heading, text) else code(text) for heading, text in extra.items()
    }
