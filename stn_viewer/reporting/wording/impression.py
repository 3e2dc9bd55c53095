"""The lines of an impression, and their order."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, auto

from stn_viewer.reporting.wording.typed import is_reassuring, sentences


class Urgency(IntEnum):
    CANCER = auto()
    SPREAD = auto()  # a suspicious node, or tissue in the bed
    NEEDLE = auto()
    WORRYING = auto()
    CHANGE = auto()
    NECK = auto()
    FOLLOW = auto()
    REMARK = auto()
    GLAND = auto()
    NOTHING = auto()


@dataclass(frozen=True)
class Line:
    text: str
    urgency: Urgency
    # Set for a line that no impression may leave out: a reader's own wording must match each of these patterns.
    marks: tuple[str, ...] = ()

    def is_omitted_from(self, impression: str) -> bool:
        if not self.marks or self.text in " ".join(impression.split()):
            return False
        said = " ".join(each for each in sentences(impression) if not is_reassuring(each))
        return not all(re.search(mark, said, re.IGNORECASE) for mark in self.marks)


def in_order(lines: Iterable[Line]) -> list[Line]:
    """The most important first, and otherwise as given."""
    return sorted(dict.fromkeys(lines), key=lambda line: line.urgency)


def mark(*alternatives: str) -> str:
    """A pattern for any one of these phrases, as whole words."""
    return "|".join(rf"(?<![\w.]){re.escape(each)}(?!\w)" for each in alternatives)
