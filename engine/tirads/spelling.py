"""Labels as people write them, read into descriptors."""

import re
from enum import StrEnum
from unicodedata import normalize

from engine.errors import UserError
from engine.tirads.descriptors import DESCRIPTORS, FOCUS_KINDS, NO_FOCI, Feature, Location, choices, join_foci
from engine.tirads.scoring import Level


class Numbers(StrEnum):
    CODES = "codes"
    POINTS = "points"


def squash(text: str) -> str:
    """Letters and digits only, so that case, spaces, hyphens and underscores do not matter."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", text).casefold())


_UNDETERMINED = "cannot be determined|cannot be assessed|cannot determine|cannot tell|can't classify|indeterminate"
_SYNONYMS = {
    Feature.COMPOSITION: {
        "cystic": "cyst|cystic or almost completely cystic",
        "mixed": "mixed cystic solid|mixed solid and cystic|predominantly cystic|predominantly solid",
        "solid": "solid or almost completely solid|entirely or almost entirely solid",
        "cystic_or_spongiform": "cystic/spongiform",
        "undetermined": _UNDETERMINED,
    },
    Feature.ECHOGENICITY: {
        "hyperechoic": "hyper|hyperechogenicity",
        "isoechoic": "iso|isoechogenicity",
        "hypoechoic": "hypo|mild hypo|mildly hypoechoic|hypoechogenicity",
        "very_hypoechoic": "very hypo|markedly hypoechoic|marked hypoechogenicity",
        "hyperechoic_or_isoechoic": "hyperechoic/isoechoic|isoechoic or hyperechoic|hyper/iso",
        "undetermined": _UNDETERMINED,
    },
    Feature.SHAPE: {"wider_than_tall": "wider", "taller_than_wide": "taller"},
    Feature.MARGIN: {
        "smooth": "well defined|well defined smooth",
        "lobulated_or_irregular": "lobulated|irregular|lobulated/irregular|microlobulated|macrolobulated|spiculated",
        "extrathyroidal": "ete",
        "undetermined": _UNDETERMINED,
    },
    Feature.FOCI: {
        "none": "no foci",
        "comet_tail": "large comet tail|comet tail artifacts|large comet tail artifact|colloid",
        "macro": "macrocalcification",
        "peripheral": "peripheral calcification|rim|peripheral (rim) calcifications|peripheral eggshell",
        "punctate": "pef|punctate foci|microcalcification|microcalcifications",
        "none_or_comet_tail": "none or large comet-tail artifacts|none or large comet tail",
    },
}
_SPELLINGS = {
    feature: {
        squash(spelling): value
        for value, entry in DESCRIPTORS[feature].items()
        for spelling in (value, entry.phrase, *_SYNONYMS[feature].get(value, value).split("|"))
    }
    for feature in Feature
}

_SAME_EITHER_WAY = {
    Feature.COMPOSITION: {0: "cystic_or_spongiform", 1: "mixed", 2: "solid"},
    Feature.ECHOGENICITY: {0: "anechoic", 1: "hyperechoic_or_isoechoic", 2: "hypoechoic", 3: "very_hypoechoic"},
    Feature.SHAPE: {0: "wider_than_tall", 3: "taller_than_wide"},
}
_NUMBERED = {
    Numbers.CODES: {
        **_SAME_EITHER_WAY,
        Feature.MARGIN: {0: "smooth", 1: "ill_defined", 2: "lobulated_or_irregular", 3: "extrathyroidal"},
        Feature.FOCI: {0: "none_or_comet_tail", 1: "macro", 2: "peripheral", 3: "punctate"},
    },
    Numbers.POINTS: {
        **_SAME_EITHER_WAY,
        Feature.MARGIN: {0: "smooth_or_ill_defined", 2: "lobulated_or_irregular", 3: "extrathyroidal"},
        Feature.FOCI: {
            0: "none_or_comet_tail",
            1: "macro",
            2: "peripheral",
            3: "punctate_or_macro_and_peripheral",
            4: "macro+punctate",
            5: "peripheral+punctate",
            6: "macro+peripheral+punctate",
        },
    },
}
_LOCATIONS = {squash(spelling): location for location in Location for spelling in (location, location.phrase)} | {
    "l": Location.LEFT,
    "r": Location.RIGHT,
    "middle": Location.ISTHMUS,
}


def parse_feature(feature: Feature, text: str, numbers: Numbers | None = None) -> str:
    if number := re.fullmatch(r"(\d{1,3})(?:[.,]0+)?", text.strip()):
        return _from_number(feature, int(number[1]), numbers)
    if value := _SPELLINGS[feature].get(squash(text)) or _SPELLINGS[feature].get(_without_name(feature, text)):
        return value
    if feature is Feature.FOCI:
        kinds = [_SPELLINGS[feature].get(squash(part), "") for part in re.split(r"[+,;|&]|\band\b", text.lower())]
        if set(kinds) == {NO_FOCI}:
            return NO_FOCI
        if all(kind in FOCUS_KINDS for kind in kinds):
            return join_foci(kinds)
        raise UserError(f"{text!r} is not none, or any of {', '.join(FOCUS_KINDS)} joined by +")
    raise UserError(f"{text!r} is not one of {', '.join(choices(feature))}")


def _without_name(feature: Feature, text: str) -> str:
    """Templates repeat it, as in "smooth margins" and "composition cannot be determined"."""
    return squash(re.sub(rf"\b{feature}s?\b", "", text.lower().replace("_", " ")))


def _from_number(feature: Feature, number: int, numbers: Numbers | None) -> str:
    if numbers is None:
        raise UserError(f"{number} could be a paper code or ACR points; say which with --numbers codes or points")
    values = _NUMBERED[numbers][feature]
    if number not in values:
        raise UserError(f"{number} is not among the {numbers} for {feature}: {', '.join(map(str, values))}")
    return values[number]


def parse_location(text: str) -> Location:
    if location := _LOCATIONS.get(squash(text)):
        return location
    raise UserError(f"{text!r} is not one of {', '.join(Location)}")


def parse_level(text: str) -> Level:
    if match := re.fullmatch(r"(?:tr|(?:acr )?ti-?rads)?[ _-]?([1-5])(?:[.,]0+)?", text.strip().lower()):
        return Level(f"TR{match[1]}")
    raise UserError(f"{text!r} is not a level from TR1 to TR5")
