"""Signs that several systems read from ACR's descriptors and an extra answer."""

from engine.tirads.systems.base import Appearance
from engine.tirads.systems.questions import CYSTS, IRREGULAR, MICRO, PURE


def pure_cyst(nodule: Appearance) -> bool:
    return nodule.composition == "cystic" and nodule.says(PURE)


def partly_cystic(nodule: Appearance) -> bool:
    """ACR's "cystic" takes in a nodule that is almost so, which the others count as mixed."""
    return nodule.composition == "mixed" or (nodule.composition == "cystic" and not nodule.says(PURE))


def wholly_solid(nodule: Appearance) -> bool:
    return nodule.composition == "solid" and not nodule.says(CYSTS)


def microcalcified(nodule: Appearance) -> bool:
    return "punctate" in nodule.foci and nodule.says(MICRO)


def irregular(nodule: Appearance) -> bool:
    return nodule.margin == "lobulated_or_irregular" or (nodule.margin == "extrathyroidal" and nodule.says(IRREGULAR))
