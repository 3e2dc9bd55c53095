"""The text of single cells: blanks, ticks, outlines, and text that a spreadsheet would run."""

import math
import re
from collections.abc import Sequence

from engine.data.outcome import Outcome, parse_outcome
from engine.errors import UserError
from engine.imaging.geometry import Plane, Point
from engine.tirads.spelling import squash
from engine.tirads.typed_sizes import TypedNumber, typed_numbers

PREFIXES = {Plane.TRANSVERSE: "trans", Plane.LONGITUDINAL: "long"}
NO_NODULE = "none"  # in place of a box
_NOT_LABELLED = ("", "na", "n/a", "#n/a", "nan", "null", "-", "–", "—")
_FORMULA_STARTS = ("=", "+", "-", "@")
_TICKS = dict.fromkeys(("1", "y", "yes", "true", "x", "✓", "present"), True)
_TICKS |= dict.fromkeys(("0", "n", "no", "false", "absent"), False)


def is_blank(text: str) -> bool:
    return text.lower() in _NOT_LABELLED


def ticked(text: str) -> bool | None:
    """None for text that is neither yes nor no."""
    return _TICKS.get(re.sub(r"[.,]0+$", "", text.lower()))


def outcome_under(heading: str, text: str) -> Outcome | None:
    """A bare number or a tick means what its heading says."""
    if re.search(r"cancer|malignan", name := squash(heading)) and ticked(text) is not None:
        if re.search(r"benign|no[nt]?(cancer|malignan)", name):
            raise UserError(f"{text!r} under {heading!r} could mean either; give benign or malignant")
        return Outcome.MALIGNANT if ticked(text) else Outcome.BENIGN
    number = re.fullmatch(r"([1-6])(?:[.,]0+)?", text)
    return parse_outcome(f"Bethesda {number[1]}" if number and "bethesda" in name else text)


def size_numbers(text: str) -> list[TypedNumber]:
    """A spreadsheet may show a number as 2.4E+01."""
    if re.fullmatch(r"\d(?:[.,]\d+)?e[+-]?\d\d?", text, re.IGNORECASE | re.ASCII):
        text = f"{float(text.replace(',', '.')):f}"
    return typed_numbers(text)


def numbers_in(text: str) -> list[float]:
    """Empty unless the cell holds only numbers. Where spaces part them, a comma may be a decimal mark."""
    text = text.strip().strip("[]()").strip()
    if re.fullmatch(r"-?\d+(,\d+)?([\s;]+-?\d+(,\d+)?){3}", text):
        text = text.replace(",", ".")
    try:
        numbers = [float(word) for word in re.split(r"[\s,;\[\]()]+", text)]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def parse_outline(text: str) -> tuple[Point, ...]:
    if len(numbers := numbers_in(text)) < 6 or len(numbers) % 2:
        raise UserError("this is not an outline; give x y x y ... in pixels, for three points or more")
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def outline_text(outline: Sequence[Point]) -> str:
    return " ".join(f"{number:.8g}" for point in outline for number in point)


def parse_frame(text: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,9})(?:[.,]0)?", text, re.ASCII)):
        raise UserError(f"{text!r} is not a frame number, counted from 0")
    return int(match[1])


def for_spreadsheet(text: str) -> str:
    """So that a spreadsheet shows it, and does not run it as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def from_spreadsheet(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text
