"""Which of the opened files is which view."""

import re
from collections.abc import Sequence

from engine.imaging.geometry import Plane

_WORDS = {
    Plane.TRANSVERSE: {"transverse", "transversal", "trans", "trv", "axial"},
    Plane.LONGITUDINAL: {"longitudinal", "long", "sagittal", "sag"},
}


def assign_planes(descriptions: Sequence[str]) -> list[Plane]:
    """Transverse first, unless the files' names or descriptions say otherwise."""
    hints = [_hint(text) for text in descriptions]
    first_is_long = (hints[0] is Plane.LONGITUDINAL and Plane.LONGITUDINAL not in hints[1:]) or (
        hints[0] is None and Plane.TRANSVERSE in hints[1:]
    )
    return list(reversed(Plane) if first_is_long else Plane)[: len(hints)]


def _hint(text: str) -> Plane | None:
    words = set(re.findall(r"[a-z]+", text.lower()))
    named = [plane for plane, names in _WORDS.items() if words & names]
    return named[0] if len(named) == 1 else None
