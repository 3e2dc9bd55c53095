"""Sizes as people type them, and the doubts that the reader must settle before one counts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from itertools import product
from unicodedata import normalize

from engine.errors import UserError
from engine.tirads.size import LARGEST_MM, Size

_MM_PER_UNIT = {"mm": 1, "cm": 10}
_NUMBER = re.compile(
    r"(\d{1,9}(?:[.,]\d{1,9})?|[.,]\d{1,9})\.? ?(?:(mm|cm)s?|(milli|centi)met(?:er|re)s?)?\.?", re.ASCII
)
_MOST_ELONGATED = 6  # the longest diameter over the shortest


class Measured(StrEnum):
    NODULE = "nodule"
    NODE = "node"
    LOBE = "lobe"
    ISTHMUS = "isthmus"
    RULER = "ruler"


# For the largest size, in millimetres. Below the first, a number with no unit could well be centimetres.
_USUAL_MM = {
    Measured.NODULE: (7, 100),
    Measured.NODE: (5, 70),
    Measured.LOBE: (13, 150),
    Measured.ISTHMUS: (2, 40),
    Measured.RULER: (10, LARGEST_MM),
}


@dataclass(frozen=True)
class TypedNumber:
    value: Decimal
    unit: str | None  # "mm" or "cm", if one was typed straight after it

    def size(self, unit: str) -> Size:
        return Size.from_mm(self.value * _MM_PER_UNIT[unit])


@dataclass(frozen=True)
class SizeDoubt:
    reason: str
    literal: tuple[Size, ...]  # as typed; a number with no unit is in millimetres
    likely: tuple[Size, ...] | None  # None where no other unit would explain it


def typed_numbers(text: str) -> list[TypedNumber]:
    """One to three, as in "12 x 8 x 15" or "1,2 by 0,8 cm."."""
    words = re.split(r"[x×*]|by", " ".join(normalize("NFKC", text).lower().split()))
    matches = [match for word in words if (match := _NUMBER.fullmatch(word.strip()))]
    if len(matches) != len(words) or len(words) > 3:
        raise UserError(f"{text!r} is not a size; give one to three numbers, such as 12 x 8 x 15 or 1.2 x 0.8 cm")
    units = {"milli": "mm", "centi": "cm"}
    return [TypedNumber(Decimal(each[1].replace(",", ".")), each[2] or units.get(each[3])) for each in matches]


def parse_sizes(text: str) -> list[Size]:
    """The literal meaning, for text that a scanner or a program wrote. What people type goes to `read_sizes`."""
    sizes = _literal(typed_numbers(text))
    if not _possible(sizes):
        raise UserError(f"the size {text!r} is outside 0.1 to {LARGEST_MM} mm")
    return list(sizes)


def read_sizes(text: str, measured: Measured, expected: Size | None = None) -> tuple[Size, ...] | SizeDoubt:
    """Certain sizes, or a doubt. `expected` is what a calibrated box gives for the largest of them."""
    numbers, literal = typed_numbers(text), tuple(parse_sizes(text))
    if len(numbers) > 1 and measured is Measured.RULER:
        raise UserError(f"{text!r} is more than one length; give the ruler's, such as 10 mm or 3 cm")
    unitless = not any(number.unit for number in numbers)
    reason = _doubt(literal, measured, expected, unitless=unitless)
    if reason is None:
        return literal
    others = [
        sizes
        for sizes in _other_meanings(numbers)
        if sizes != literal and _possible(sizes) and not _doubt(sizes, measured, expected, unitless=False)
    ]
    return SizeDoubt(reason, literal, others[0] if others else None)


def sizes_text(sizes: Sequence[Size]) -> str:
    """As `read_sizes` reads it back."""
    return " x ".join(str(size).removesuffix(".0") for size in sizes) + " mm"


def _literal(numbers: Sequence[TypedNumber]) -> tuple[Size, ...]:
    """A unit serves the numbers that have none, unless both units were typed."""
    units = {number.unit for number in numbers if number.unit}
    shared = units.pop() if len(units) == 1 else "mm"
    return tuple(number.size(number.unit or shared) for number in numbers)


def _other_meanings(numbers: Sequence[TypedNumber]) -> list[tuple[Size, ...]]:
    """The likeliest first: typed units kept, and one unit for all the rest."""

    def unlikeliness(units: tuple[str, ...]) -> tuple[int, int]:
        overruled = sum(number.unit not in (None, unit) for number, unit in zip(numbers, units, strict=True))
        return overruled, len(set(units))

    ways = sorted(product(_MM_PER_UNIT, repeat=len(numbers)), key=unlikeliness)
    return [tuple(number.size(unit) for number, unit in zip(numbers, units, strict=True)) for units in ways]


def _possible(sizes: Sequence[Size]) -> bool:
    return all(0 < size.tenths <= LARGEST_MM * 10 for size in sizes)


def _doubt(sizes: Sequence[Size], measured: Measured, expected: Size | None, *, unitless: bool) -> str | None:
    largest, (least, most) = max(sizes).tenths, _USUAL_MM[measured]
    if expected is not None and _far(largest, expected.tenths):
        return f"{sizes_text(sizes)} is far from the box, which measures about {expected.reported_mm} mm."
    if expected is None and unitless and largest < 10 * least:
        return f"{sizes_text(sizes)} is small for this {measured}, and no unit was typed."
    if expected is None and largest > 10 * most:
        return f"{sizes_text(sizes)} is very large for this {measured}."
    if largest > _MOST_ELONGATED * min(sizes).tenths:
        return f"In {sizes_text(sizes)}, one size is far from the others."
    return None


def _far(tenths: int, expected: int) -> bool:
    # A box shows one plane, so the nodule may well be longer than it, but not much smaller.
    too_small = 3 * tenths < 2 * expected and expected - tenths > 20
    return too_small or 2 * tenths > 5 * expected
