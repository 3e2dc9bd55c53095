"""Coded terms for the structured report. What DICOM has no verified code for is in our declared private scheme."""

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from engine.imaging.geometry import Plane
from engine.tirads import Feature, Location
from stn_viewer.reading.measurement import Axis

PRIVATE_SCHEME = "99STNVIEWER"


def private(value: str, meaning: str) -> Code:
    return Code(value, PRIVATE_SCHEME, meaning)


THYROID_REPORT = Code("25010-0", "LN", "US Thyroid Report")
THYROID = Code("69748006", "SCT", "Thyroid")
NODULE = Code("237495005", "SCT", "Thyroid nodule")
SITES = {
    Location.RIGHT: Code("29565003", "SCT", "Right lobe of thyroid gland"),
    Location.LEFT: Code("79163004", "SCT", "Left lobe of thyroid gland"),
    Location.ISTHMUS: Code("40867004", "SCT", "Isthmus of thyroid gland"),
}
PLANES = {
    Plane.TRANSVERSE: Code("62824007", "SCT", "Transverse"),
    Plane.LONGITUDINAL: Code("38717003", "SCT", "Longitudinal"),
}
AXES = {
    Axis.WIDTH: Code("103355008", "SCT", "Width"),
    Axis.DEPTH: Code("131197000", "SCT", "Depth"),
    Axis.LENGTH: Code("410668003", "SCT", "Length"),
    Axis.LARGEST: codes.SCT.Diameter,
}
FEATURES = {
    Feature.COMPOSITION: private("composition", "Composition"),
    Feature.ECHOGENICITY: codes.DCM.Echogenicity,
    Feature.SHAPE: Code("300842002", "SCT", "Shape"),
    Feature.MARGIN: codes.DCM.Margins,
    Feature.FOCI: private("foci", "Echogenic foci"),
}
