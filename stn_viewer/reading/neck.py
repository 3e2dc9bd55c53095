"""What a read says of the neck as a whole, and the reader's own words in the report."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from engine.tirads.special_cases import SpecialCase

MOST_CHARACTERS = 10_000  # of any one text


@dataclass(frozen=True)
class Words:
    """A section of the report as the reader typed it."""

    text: str
    generated: str  # the app's own text at the time
    outdated: bool = False


@dataclass(frozen=True)
class Neck:
    answers: Mapping[str, str] = field(default_factory=dict)  # the gland's pattern, the nodes' survey, and the like
    notes: Mapping[str, str] = field(default_factory=dict)  # free text on "gland" and "lymph_nodes"
    words: Mapping[str, Words] = field(default_factory=dict)  # by section
    special_cases: tuple[SpecialCase, ...] = ()  # of the patient; FDG uptake is a descriptor of one nodule
