"""Sizes, kept as whole tenths of a millimetre so that no threshold meets a binary fraction."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Self
from unicodedata import normalize

from engine.errors import UserError

LARGEST_MM = 200
_TYPED = re.compile(r"(\d{1,9}(?:[.,]\d*)?|[.,]\d+|\d(?:[.,]\d+)?e[+-]\d{2})\s*(mm|cm)?", re.ASCII)


@dataclass(frozen=True, order=True)
class Size:
    tenths: int

    @classmethod
    def from_mm(cls, mm: float | Decimal) -> Self:
        # Nine places absorb the binary error of a scale times a pixel count.
        return cls(int((Decimal(f"{mm:.9f}") * 10).to_integral_value(ROUND_HALF_UP)))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read "12.4", "12,4 mm" or "1.24 cm"."""
        match = _TYPED.fullmatch(" ".join(normalize("NFKC", text).lower().split()))
        if not match:
            raise UserError(f"{text!r} is not a size; give the largest diameter in millimetres, such as 12.4")
        size = cls.from_mm(Decimal(match[1].replace(",", ".")) * (10 if match[2] == "cm" else 1))
        if not 0 < size.tenths <= LARGEST_MM * 10:
            raise UserError(f"the size {text!r} is outside 0.1 to {LARGEST_MM} mm")
        return size

    @property
    def reported_mm(self) -> int:
        """Rounded half up. Thresholds apply to this, so a report never contradicts itself."""
        return (self.tenths + 5) // 10

    def __str__(self) -> str:
        return f"{self.tenths // 10}.{self.tenths % 10}"


def volume_ml(diameters: Iterable[Size]) -> float:
    """Of an ellipsoid."""
    return math.pi / 6 * math.prod(size.tenths / 100 for size in diameters)


def shape_of(width_mm: float, height_mm: float) -> str:
    return "taller_than_wide" if round(height_mm - width_mm, 9) > 0 else "wider_than_tall"
