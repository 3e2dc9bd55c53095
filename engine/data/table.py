"""Label tables: one row for each nodule."""

import csv
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from engine.data.annotations import Mark, names_annotation, read_mark
from engine.data.layout import COLUMNS, UNPLACED, Layout
from engine.data.outcome import parse_outcome
from engine.data.sample import Sample, View
from engine.data.sheets import read_rows
from engine.errors import Problems, UserError, located
from engine.imaging.geometry import Box, Plane, Point
from engine.tirads import Feature, Findings, Size
from engine.tirads.spelling import parse_feature, parse_level, parse_location

Value = TypeVar("Value")

PREFIXES = {Plane.TRANSVERSE: "trans", Plane.LONGITUDINAL: "long"}
_NOT_LABELLED = ("", "na", "n/a", "#n/a", "nan", "null", "-")
_FORMULA_STARTS = ("=", "+", "-", "@")


def read_table(
    path: Path, layout: Layout | None = None, required: Iterable[str] = (), problems: Problems | None = None
) -> list[Sample]:
    """Bad rows are left out and noted in `problems`. Without that, they raise."""
    layout, strict, problems = layout or Layout(), problems is None, problems or Problems()
    with located(path):
        rows = list(read_rows(path, layout.header_score))
        header = rows[0][1]
        positions = layout.positions(header, required)
    samples: list[Sample] = []
    ids: set[str] = set()
    used = {place for places in positions.values() for place in places}
    own = {place: _from_spreadsheet(heading) for place, heading in enumerate(header) if heading and place not in used}
    for number, cells in rows[1:]:
        if cells == header:
            continue
        with problems.noted(origin := f"{path}: row {number}"):
            if any(cells[len(header) :]):
                raise UserError("it has more cells than the header; put quotes around a value with a separator")
            named = {
                column: layout.cell(column, (cells[place] for place in places if place < len(cells)))
                for column, places in positions.items()
            }
            if "id" not in named:
                images = (text for column, text in named.items() if column.endswith("_image") and text)
                named["id"] = Path(next(images, "")).stem
            if not (name := _from_spreadsheet(named["id"])) or name in ids:
                raise UserError(f"the id {name!r} is used twice" if name else "the id is blank")
            ids.add(name)
            before = len(problems.found)
            sample = _sample(name, named, path.parent, origin, layout, problems)
            if len(problems.found) == before:
                extra = {
                    own[place]: _from_spreadsheet(text) for place, text in enumerate(cells) if text and place in own
                }
                samples.append(replace(sample, extra=extra))
    if strict:
        problems.raise_any()
    return samples


def _sample(name: str, cells: dict[str, str], folder: Path, origin: str, layout: Layout, problems: Problems) -> Sample:
    def read(column: str, parse: Callable[[str], Value]) -> Value | None:
        text = cells.get(column, "")
        if text.lower() not in _NOT_LABELLED:
            try:
                return parse(text)
            except UserError as error:
                problems.found.append(f"{origin}: {column}: {error}")
        return None

    views = []
    for plane, prefix in (*PREFIXES.items(), *((None, prefix) for prefix in UNPLACED)):
        # Tables travel between Windows and other systems.
        if image := read(f"{prefix}_image", lambda text: folder / _from_spreadsheet(text).replace("\\", "/")):
            box, outline = read(f"{prefix}_box", partial(_parse_box, folder=folder, image=image)) or (None, ())
            if drawn := read(f"{prefix}_outline", _parse_outline):
                box, outline = box or Box.around(drawn), drawn
            views.append(View(image, box, plane, read(f"{prefix}_frame", _parse_frame) or 0, outline))
        elif read(f"{prefix}_box", str):
            raise UserError(f"there is a {prefix}_box but no {prefix}_image")
    values = (read(feature, partial(parse_feature, feature, numbers=layout.numbers)) for feature in Feature)
    return Sample(
        id=name,
        views=tuple(views),
        origin=origin,
        patient=read("patient", _from_spreadsheet) or "",
        findings=Findings(*values),
        location=read("location", parse_location),
        level=read("level", parse_level),
        size=read("size_mm", Size.parse),
        outcome=read("outcome", parse_outcome),
    )


def _parse_box(text: str, folder: Path, image: Path) -> Mark:
    return read_mark(text, folder, image) if names_annotation(text) else (Box.parse(text), ())


def _parse_outline(text: str) -> tuple[Point, ...]:
    try:
        numbers = [float(word) for word in text.split()]
    except ValueError:
        numbers = []
    if len(numbers) < 6 or len(numbers) % 2 or not all(map(math.isfinite, numbers)):
        raise UserError("this is not an outline; give x y x y ... in pixels, for three points or more")
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def _parse_frame(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise UserError(f"{text!r} is not a frame number, counted from 0")
    return int(text)


def for_spreadsheet(text: str) -> str:
    """So that a spreadsheet shows it, and does not run it as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def _from_spreadsheet(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def write_table(path: Path, samples: Iterable[Sample]) -> None:
    rows = [_row(sample, path.parent) for sample in samples]
    used = dict.fromkeys(column for row in rows for column in row)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(COLUMNS) | used))
        writer.writeheader()
        writer.writerows(rows)


def _row(sample: Sample, folder: Path) -> dict[str, object]:
    row: dict[str, object] = {str(feature): value for feature, value in sample.findings.known().items()}
    row |= {"id": for_spreadsheet(sample.id), "patient": for_spreadsheet(sample.patient)}
    row |= {"location": sample.location, "level": sample.level, "size_mm": sample.size}
    if sample.outcome:
        row["outcome"] = sample.outcome
    unplaced = iter(UNPLACED)
    for view in sample.views:
        if not (prefix := PREFIXES[view.plane] if view.plane else next(unplaced, "")):
            raise UserError(f"{sample.origin}: a table holds at most {len(UNPLACED)} views of unknown plane")
        image = Path(os.path.relpath(view.image, folder)).as_posix()
        row |= {f"{prefix}_image": for_spreadsheet(image), f"{prefix}_box": view.box}
        if view.frame:
            row[f"{prefix}_frame"] = view.frame
        if view.outline:
            row[f"{prefix}_outline"] = " ".join(f"{number:g}" for point in view.outline for number in point)
    own = {for_spreadsheet(heading): for_spreadsheet(text) for heading, text in sample.extra.items()}
    return row | {heading: text for heading, text in own.items() if heading not in row}
