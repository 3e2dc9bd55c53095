"""Sizes, dates and intervals in words, in the site's unit and order of axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from engine.tirads import Size, volume_ml
from engine.tirads.growth import AXES

# Not the system's, whose language need not be the report's.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


@dataclass(frozen=True)
class SizeStyle:
    """Sizes are rounded to a millimetre, as the thresholds use them."""

    unit: str = "cm"
    axes: Sequence[str] = AXES

    def one(self, size: Size) -> str:
        return f"{self._number(size)} {self.unit}"

    def all(self, sizes: Mapping[str, Size]) -> str:
        """Three named axes come in the site's order, which the technique states. Fewer are named here."""
        named = [axis for axis in self.axes if axis in sizes]
        if len(named) == len(AXES) or (named and len(named) == len(sizes)):
            numbers = " x ".join(self._number(sizes[axis]) for axis in named)
            return f"{numbers} {self.unit}" + ("" if len(named) == len(AXES) else f" ({' x '.join(named)})")
        if named:
            return self.one(max(sizes.values()))
        return f"{' x '.join(map(self._number, sizes.values()))} {self.unit}" if sizes else ""

    def with_volume(self, sizes: Mapping[str, Size]) -> str:
        millilitres = volume(sizes)
        if millilitres is None or millilitres < 0.05:
            return self.all(sizes)
        return f"{self.all(sizes)} ({millilitres:.1f} mL)"

    def _number(self, size: Size) -> str:
        millimetres = size.reported_mm
        return str(millimetres) if self.unit == "mm" else f"{millimetres // 10}.{millimetres % 10}"


def volume(sizes: Mapping[str, Size]) -> float | None:
    return volume_ml(sizes[axis] for axis in AXES) if sizes.keys() >= set(AXES) else None


def day_text(day: date) -> str:
    return f"{day.day} {_MONTHS[day.month - 1]} {day.year}"


def months_text(months: int) -> str:
    if months < 1:
        return "under a month"
    return "1 month" if months == 1 else f"{months} months"


def listed(words: Sequence[str], joint: str = "and") -> str:
    return f"{', '.join(words[:-1])} {joint} {words[-1]}" if len(words) > 1 else "".join(words)


def sentence(text: str) -> str:
    text = " ".join(text.split())
    return text[:1].upper() + text[1:] + ("" if not text or text[-1] in ".!?" else ".")
