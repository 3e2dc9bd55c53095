"""The name and the key of every answer. A feature's keys run along one row of the keyboard."""

from engine.imaging.geometry import Plane
from engine.tirads import Feature, Location, choices

FEATURE_TITLES = {feature: feature.capitalize() for feature in Feature} | {Feature.FOCI: "Echogenic foci"}
ACCEPT_KEYS = dict(zip(Feature, "12345", strict=True))
CHOICE_KEYS = {
    feature: dict(zip(choices(feature), keys, strict=True))
    for feature, keys in zip(Feature, ("QWERT", "ASDFGH", "YU", "ZXCVB", "67890"), strict=True)
}
LOCATION_KEYS = dict(zip(Location, "JKL", strict=True))
GIVE_KEYS = dict(zip(Plane, "[]", strict=True))

_SHORT_NAMES = {
    "ill_defined": "Ill-defined",
    "lobulated_or_irregular": "Lobulated, irreg.",
    "extrathyroidal": "Extra-thyroidal",
    "comet_tail": "Large comet-tail",
    "macro": "Macrocalcification",
    "peripheral": "Peripheral (rim)",
}


def answer_name(value: str) -> str:
    return _SHORT_NAMES.get(value) or value.replace("_", " ").capitalize()
