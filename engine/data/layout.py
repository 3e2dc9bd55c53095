"""What the user says about their data: which headings and words are ours, the units, and which classes are nodules."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from engine.data.outcome import Outcome
from engine.errors import UserError, located
from engine.tirads import Feature
from engine.tirads.spelling import Numbers

COLUMNS = (
    "id",
    "patient",
    "trans_image",
    "trans_box",
    "long_image",
    "long_box",
    "location",
    *Feature,
    "level",
    "size_mm",
)
UNPLACED = tuple(f"view{number}" for number in range(1, 13))  # views whose plane is not known
VIEWS = ("trans", "long", *UNPLACED)
_VIEW_PARTS = ("image", "box", "frame", "outline")
MAPPABLE = tuple(
    dict.fromkeys(
        (
            *map(str, COLUMNS),
            "outcome",
            *(f"{view}_{part}" for view in VIEWS[:3] for part in _VIEW_PARTS),
            *(f"{feature}_points" for feature in Feature),
        )
    )
)
KNOWN = (*MAPPABLE, *(f"{view}_{part}" for view in VIEWS[3:] for part in _VIEW_PARTS))
_MAY_SPAN = ("id", "foci", "size_mm", "outcome")  # and the boxes
NODULE = "nodule"


class Unit(StrEnum):
    MM = "mm"
    CM = "cm"


class BoxFormat(StrEnum):
    CORNERS = "corners"  # x0 y0 x1 y1
    XYWH = "xywh"  # left, top, width, height
    CENTRE = "centre"  # the centre, width, height
    YOLO = "yolo"  # as CENTRE, in fractions of the image


@dataclass(frozen=True)
class Layout:
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # ours, to their headings; none to ignore it
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by column: their word, to ours
    numbers: Numbers | None = None
    unit: Unit | None = None  # of sizes that are bare numbers
    boxes: BoxFormat | None = None
    classes: Mapping[str, str] = field(default_factory=dict)  # their class, to "nodule", "benign" or "malignant"

    def __post_init__(self) -> None:
        for column in (*self.columns, *self.values):
            if column not in KNOWN:
                raise UserError(f"{column!r} is not one of our columns: {', '.join(MAPPABLE)}")
        for column, headings in self.columns.items():
            if len(headings) > 1 and column not in _MAY_SPAN and not column.endswith("_box"):
                raise UserError(f"{column} must come from one column; only {', '.join(_MAY_SPAN)} and boxes may span")
        for meaning in self.classes.values():
            if meaning not in (NODULE, *Outcome):
                raise UserError(f"a class may be {NODULE}, benign or malignant, not {meaning!r}")

    def translated(self, column: str, text: str) -> str:
        words = self.values.get(column, {})
        return next((ours for word, ours in words.items() if word.casefold() == text.casefold()), text)


def read_layout(
    file: Path | None,
    pairs: Sequence[str] = (),
    numbers: Numbers | None = None,
    unit: Unit | None = None,
    boxes: BoxFormat | None = None,
    classes: Sequence[str] = (),
) -> Layout:
    """From a TOML file, then from options, which win. A column that is named again spans several headings."""
    saved = _read_map(file) if file else Layout()
    named: dict[str, list[str]] = {}
    with located("--column"):
        for pair in pairs:
            column, equals, heading = pair.partition("=")
            if not equals:
                raise UserError(f"{pair!r} should be OURS=THEIRS, such as margin=Border")
            named.setdefault(column.strip(), []).extend(filter(None, [heading]))
        saved = replace(saved, columns={**saved.columns, **named})
    with located("--class"):
        return replace(
            saved,
            numbers=numbers or saved.numbers,
            unit=unit or saved.unit,
            boxes=boxes or saved.boxes,
            classes=_classes(classes) or saved.classes,
        )


def _classes(choices: Iterable[object]) -> dict[str, str]:
    parts = (str(choice).partition("=") for choice in choices)
    return {name.strip(): meaning.strip().lower() or NODULE for name, _, meaning in parts}


def _read_map(file: Path) -> Layout:
    def listed(value: Any) -> list[str]:
        return list(map(str, value if isinstance(value, list) else [value] * (value != "")))

    with located(file):
        try:
            saved: dict[str, Any] = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            if unknown := set(saved) - set(keys := ("columns", "values", "numbers", "unit", "boxes", "classes")):
                raise UserError(f"{min(unknown)!r} is not one of {', '.join(keys)}")
            return Layout(
                {column: listed(headings) for column, headings in saved.get("columns", {}).items()},
                {
                    column: {word: str(ours) for word, ours in words.items()}
                    for column, words in saved.get("values", {}).items()
                },
                Numbers(saved["numbers"]) if "numbers" in saved else None,
                Unit(saved["unit"]) if "unit" in saved else None,
                BoxFormat(saved["boxes"]) if "boxes" in saved else None,
                _classes(listed(saved.get("classes", []))),
            )
        except (ValueError, TypeError, AttributeError) as error:
            raise UserError(f"this is not a valid map ({error})") from None
