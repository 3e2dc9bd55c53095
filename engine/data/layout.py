"""How a table's own headings and words map to ours."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from engine.errors import UserError, located
from engine.tirads import Feature
from engine.tirads.spelling import Numbers, squash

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
_NAMED = (*map(str, COLUMNS), "outcome", "trans_frame", "long_frame", "trans_outline", "long_outline")
_KNOWN = (*_NAMED, *(f"{prefix}_{part}" for prefix in UNPLACED for part in ("image", "box", "frame", "outline")))
_OTHER_NAMES = {
    "id": ("nodule id",),
    "patient": ("patient id",),
    "trans_image": ("transverse image",),
    "trans_box": ("transverse box",),
    "long_image": ("longitudinal image",),
    "long_box": ("longitudinal box",),
    "view1_image": ("image",),
    "view1_box": ("box", "mask"),
    "margin": ("margins",),
    "foci": ("echogenic foci",),
}
# What joins the cells of a column that a table spreads over several.
_JOINERS = {"id": "-", "foci": "+", "trans_box": " ", "long_box": " "}


@dataclass(frozen=True)
class Layout:
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # ours, to their headings
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by column: their word, to ours
    numbers: Numbers | None = None

    def __post_init__(self) -> None:
        for column in (*self.columns, *self.values):
            if column not in _KNOWN:
                raise UserError(f"{column!r} is not one of our columns: {', '.join(_NAMED)}")
        for column, headings in self.columns.items():
            if len(headings) != 1 and column not in _JOINERS:
                raise UserError(f"{column} must come from one column; only {', '.join(_JOINERS)} may come from several")

    @cached_property
    def _usual(self) -> dict[str, str]:
        claimed = {squash(heading) for headings in self.columns.values() for heading in headings}
        unmapped = [column for column in _KNOWN if column not in self.columns]
        names = {squash(name): column for column in unmapped for name in (column, *_OTHER_NAMES.get(column, ()))}
        return {name: column for name, column in names.items() if name not in claimed}

    def header_score(self, cells: list[str]) -> int:
        mapped = {squash(heading) for headings in self.columns.values() for heading in headings}
        return sum(squash(cell) in self._usual or squash(cell) in mapped for cell in cells)

    def positions(self, header: list[str], required: Iterable[str]) -> dict[str, list[int]]:
        names = [squash(heading) for heading in header]
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            if (column := self._usual.get(name)) and positions.setdefault(column, [position]) != [position]:
                raise UserError(f"the header has two columns for {column}")
        for column, headings in self.columns.items():
            for heading in headings:
                if (count := names.count(squash(heading))) != 1:
                    raise UserError(
                        f"the header has {count or 'no'} columns named {heading!r}, which is mapped to {column}"
                    )
            positions[column] = [names.index(squash(heading)) for heading in headings]
        named_by_image = "id" not in positions and any(column.endswith("_image") for column in positions)
        if missing := [column for column in (*["id"] * (not named_by_image), *required) if column not in positions]:
            raise UserError(
                f"the header has no column named {missing[0]}; say which with --column {missing[0]}=HEADING"
            )
        return positions

    def cell(self, column: str, texts: Iterable[str]) -> str:
        """One of our cells from theirs, in our words."""
        words = {word.casefold(): ours for word, ours in self.values.get(column, {}).items()}
        parts = [ours for text in texts if text and (ours := words.get(text.casefold(), text))]
        return _JOINERS.get(column, "").join(parts) or words.get("", "")


def read_layout(file: Path | None, pairs: Sequence[str] = (), numbers: Numbers | None = None) -> Layout:
    """From a TOML file, then from `OURS=THEIRS` options, which win."""
    with located(file or "--column"):
        try:
            saved: dict[str, Any] = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {}
            if unknown := set(saved) - {"columns", "values", "numbers"}:
                raise UserError(f"{min(unknown)!r} is not columns, values or numbers")
            columns = {
                column: [headings] if isinstance(headings, str) else list(map(str, headings))
                for column, headings in saved.get("columns", {}).items()
            }
            values = {
                column: {word: str(ours) for word, ours in words.items()}
                for column, words in saved.get("values", {}).items()
            }
            numbers = numbers or (Numbers(saved["numbers"]) if "numbers" in saved else None)
        except (ValueError, TypeError, AttributeError) as error:
            raise UserError(f"this is not a valid map ({error})") from None
        for pair in pairs:
            column, _, heading = pair.partition("=")
            if not heading:
                raise UserError(f"{pair!r} should be OURS=THEIRS, such as margin=Border")
            columns[column.strip()] = [heading]
        return Layout(columns, values, numbers)
