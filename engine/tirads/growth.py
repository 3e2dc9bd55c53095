"""Significant growth between two scans of a nodule, from whichever diameters both have."""

from calendar import monthrange
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from math import prod

from engine.tirads.size import Size
from engine.tirads.systems.base import Category

AXES = ("width", "depth", "length")
_DAYS_A_MONTH = 365.25 / 12


class Growth(StrEnum):
    NONE = "none"
    BY_DIAMETERS = "by_diameters"  # 20% and 2 mm in at least two
    BY_VOLUME = "by_volume"  # 50%, though not by diameters
    BY_ONE_DIAMETER = "by_one_diameter"  # 20% and 2 mm in one, where fewer than three can be compared
    UNCERTAIN = "uncertain"  # fewer than three can be compared, and they do not rule growth out
    UNKNOWN = "unknown"  # one of the scans has no size

    @property
    def significant(self) -> bool:
        return self in (Growth.BY_DIAMETERS, Growth.BY_VOLUME, Growth.BY_ONE_DIAMETER)


@dataclass(frozen=True)
class Scan:
    """A nodule as it was on one day."""

    day: date
    sizes: Mapping[str, Size] = field(default_factory=dict)  # by axis; any key outside AXES is of an unknown axis
    category: Category | None = None

    @property
    def largest(self) -> Size | None:
        return max(self.sizes.values(), default=None)

    @property
    def diameters(self) -> list[Size]:
        """Up to three sizes that are known to be of different axes, the largest first."""
        named = [self.sizes[axis] for axis in AXES if axis in self.sizes]
        if len(named) == len(AXES):
            return sorted(named, reverse=True)
        if named and len(named) < len(self.sizes):
            return [max(self.sizes.values())]  # a size of an unknown axis may repeat a named one
        return sorted(self.sizes.values(), reverse=True)[: len(AXES)]


@dataclass(frozen=True)
class Comparison:
    earlier: Scan
    months: int  # to the nearest
    growth: Growth
    volume_percent: int | None  # the change, where both scans have three diameters


def months_between(first: date, last: date) -> int:
    """Whole calendar months."""
    months = 12 * (last.year - first.year) + last.month - first.month
    return months - 1 if months_after(first, months) > last else months


def months_after(day: date, months: int) -> date:
    year, month = divmod(12 * day.year + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def growth(before: Sequence[Size], after: Sequence[Size]) -> Growth:
    """Both give the same one to three axes in the same order."""
    if not before:
        return Growth.UNKNOWN
    grown = sum(_grew(then, now) for then, now in zip(before, after, strict=True))
    if grown >= 2:
        return Growth.BY_DIAMETERS
    old, new, count = _product(before), _product(after), len(before)
    if count == len(AXES):
        return Growth.BY_VOLUME if 2 * new >= 3 * old else Growth.NONE
    if grown:
        return Growth.BY_ONE_DIAMETER
    # Had the other axes kept pace with these, would the volume be up by half?
    return Growth.UNCERTAIN if 2**count * new**3 >= 3**count * old**3 else Growth.NONE


def compare(earlier: Scan, later: Scan) -> Comparison:
    before, after = _paired(earlier, later)
    verdict, whole = growth(before, after), len(before) == len(AXES)
    if verdict is Growth.NONE and not whole and _grew(earlier.diameters[0], later.diameters[0]):
        verdict = Growth.UNCERTAIN  # an axis that was not measured before is now much the largest
    percent = round(100 * _product(after) / _product(before)) - 100 if whole and _product(before) else None
    return Comparison(earlier, round((later.day - earlier.day).days / _DAYS_A_MONTH), verdict, percent)


def _paired(earlier: Scan, later: Scan) -> tuple[list[Size], list[Size]]:
    """Axis with axis where the scans name them, and otherwise largest with largest."""
    shared = [axis for axis in AXES if axis in earlier.sizes and axis in later.sizes]
    all_named = {*earlier.sizes, *later.sizes} <= set(AXES)
    if len(shared) == len(AXES) or (shared and all_named):
        return [earlier.sizes[axis] for axis in shared], [later.sizes[axis] for axis in shared]
    count = min(len(earlier.diameters), len(later.diameters))
    return earlier.diameters[:count], later.diameters[:count]


def _grew(then: Size, now: Size) -> bool:
    return 5 * now.tenths >= 6 * then.tenths and now.tenths - then.tenths >= 20


def _product(sizes: Sequence[Size]) -> int:
    return prod(size.tenths for size in sizes)
