"""Significant growth between two scans of a nodule."""

from enum import StrEnum
from math import prod

from engine.tirads.size import Size

Diameters = tuple[Size, Size, Size]


class Growth(StrEnum):
    NONE = "no significant growth"
    BY_DIAMETERS = "growth of 20% and 2 mm in at least two dimensions"
    BY_VOLUME = "growth of 50% in volume alone"


def growth(before: Diameters, after: Diameters) -> Growth:
    """Both give the same three axes in the same order."""
    old, new = [size.tenths for size in before], [size.tenths for size in after]
    if sum(5 * now >= 6 * then and now - then >= 20 for then, now in zip(old, new, strict=True)) >= 2:
        return Growth.BY_DIAMETERS
    return Growth.BY_VOLUME if 2 * prod(new) >= 3 * prod(old) else Growth.NONE
