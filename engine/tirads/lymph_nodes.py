"""The levels of the neck (Robbins et al. 2002), and what makes a lymph node suspicious (ATA 2015, Table 7)."""

from collections.abc import Iterable
from enum import StrEnum

NODE_LEVELS = {
    "I": "under the chin and jaw",
    "II": "along the jugular vein, above the hyoid",
    "III": "along the jugular vein, from hyoid to cricoid",
    "IV": "along the jugular vein, from cricoid to clavicle",
    "V": "behind the sternocleidomastoid",
    "VI": "central, between the carotids, from hyoid to sternal notch",
    "VII": "below the sternal notch",
}


class NodeFeature(StrEnum):
    CYSTIC_CHANGE = "cystic_change"
    ECHOGENIC_FOCI = "echogenic_foci"
    HYPERECHOIC_CORTEX = "hyperechoic_cortex"
    ABNORMAL_FLOW = "abnormal_flow"
    ECHOGENIC_HILUM = "echogenic_hilum"
    HILAR_FLOW = "hilar_flow"

    @property
    def phrase(self) -> str:
        return _PHRASES.get(self, self.replace("_", " "))

    @property
    def suspicious(self) -> bool:
        return self not in (NodeFeature.ECHOGENIC_HILUM, NodeFeature.HILAR_FLOW)


_PHRASES = {
    NodeFeature.HYPERECHOIC_CORTEX: "a hyperechoic cortex",
    NodeFeature.ABNORMAL_FLOW: "peripheral or chaotic flow",
    NodeFeature.ECHOGENIC_HILUM: "an echogenic hilum",
}


class NodeSuspicion(StrEnum):
    PROBABLY_BENIGN = "probably benign"
    INDETERMINATE = "indeterminate"
    SUSPICIOUS = "suspicious"


def node_suspicion(features: Iterable[str]) -> NodeSuspicion:
    seen = [NodeFeature(feature) for feature in features]
    if any(feature.suspicious for feature in seen):
        return NodeSuspicion.SUSPICIOUS
    return NodeSuspicion.PROBABLY_BENIGN if seen else NodeSuspicion.INDETERMINATE
