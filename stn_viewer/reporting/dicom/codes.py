"""Coded terms for the structured report. What has no standard code is in our declared private scheme."""

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from engine.imaging.geometry import Plane
from engine.tirads import DESCRIPTORS, Advice, Feature

PRIVATE_SCHEME = "99STNVIEWER"


def private(value: str, meaning: str) -> Code:
    return Code(value, PRIVATE_SCHEME, meaning)


def _radlex(number: int, meaning: str) -> Code:
    return Code(f"RID{number}", "RADLEX", meaning)


THYROID_REPORT = Code("25010-0", "LN", "US Thyroid Report")
THYROID = Code("69748006", "SCT", "Thyroid")
FINDING_TYPES = {
    "nodule": Code("237495005", "SCT", "Thyroid nodule"),
    "node": codes.SCT.LymphNode,
    "bed": private("bed_lesion", "Thyroid bed lesion"),
    "parathyroid": private("parathyroid", "Parathyroid lesion"),
}
SITES = {
    "right": Code("29565003", "SCT", "Right lobe of thyroid gland"),
    "left": Code("79163004", "SCT", "Left lobe of thyroid gland"),
    "isthmus": Code("40867004", "SCT", "Isthmus of thyroid gland"),
}
LATERALITY = {"right": codes.SCT.Right, "left": codes.SCT.Left}
POLES = {
    (side, pole): _radlex(first + index, f"{name} pole of {side} lobe of thyroid gland")
    for side, first in (("right", 50510), ("left", 50513))
    for index, (pole, name) in enumerate((("upper", "Upper"), ("mid", "Middle"), ("lower", "Lower")))
}
PLANES = {
    Plane.TRANSVERSE: Code("62824007", "SCT", "Transverse"),
    Plane.LONGITUDINAL: Code("38717003", "SCT", "Longitudinal"),
}
AXES = {
    "width": Code("103355008", "SCT", "Width"),
    "depth": Code("131197000", "SCT", "Depth"),
    "length": Code("410668003", "SCT", "Length"),
    "largest": _radlex(49883, "Maximum size"),
}
FEATURES = {
    Feature.COMPOSITION: _radlex(5738, "Composition"),
    Feature.ECHOGENICITY: codes.DCM.Echogenicity,
    Feature.SHAPE: Code("300842002", "SCT", "Shape"),
    Feature.MARGIN: codes.DCM.Margins,
    Feature.FOCI: private("foci", "Echogenic foci"),
}
TIRADS_ASSESSMENT = _radlex(50503, "TI-RADS assessment")
ACR_LEVELS = {f"TR{level}": _radlex(50503 + level, f"TI-RADS {level}") for level in range(1, 6)}
ADVICE = {
    Advice.NONE: private("advice_none", "No FNA or follow-up"),
    Advice.FOLLOW: private("advice_follow", "Follow-up"),
    Advice.CONSIDER: private("advice_consider", "Consider FNA"),
    Advice.FNA: private("advice_fna", "FNA"),
    Advice.CYTOLOGY: private("advice_cytology", "Manage by cytology"),
}
_DESCRIPTORS = {
    "cystic": _radlex(5739, "Cystic"),
    "spongiform": _radlex(49880, "Spongiform"),
    "mixed": _radlex(50517, "Mixed cystic and solid"),
    "solid": _radlex(5741, "Solid"),
    "anechoic": codes.DCM.Anechoic,
    "hyperechoic": codes.DCM.Hyperechoic,
    "isoechoic": codes.DCM.Isoechoic,
    "hypoechoic": codes.DCM.Hypoechoic,
    "very_hypoechoic": _radlex(49881, "Very hypoechoic"),
    "wider_than_tall": _radlex(50519, "Wider-than-tall"),
    "taller_than_wide": _radlex(49882, "Taller-than-wide"),
    "smooth": _radlex(5714, "Smooth"),
    "ill_defined": _radlex(5709, "Ill-defined"),
    "extrathyroidal": _radlex(49885, "Extra-thyroidal extension"),
    "comet_tail": _radlex(49888, "Large comet-tail artifacts"),
    "macro": codes.DCM.Macrocalcifications,
    "peripheral": _radlex(49886, "Peripheral calcifications"),
    "punctate": _radlex(50571, "Punctate echogenic foci"),
}


def descriptor(feature: Feature, value: str) -> Code:
    if value in _DESCRIPTORS:
        return _DESCRIPTORS[value]
    return private(value, DESCRIPTORS[feature][value].phrase[:64])
