"""Label tables: one row for each nodule."""

import csv
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TypeVar

from engine.data.delimited import read_rows
from engine.data.sample import Sample, View
from engine.errors import UserError, located
from engine.imaging.geometry import Box, Plane
from engine.tirads import Feature, Findings, Size
from engine.tirads.spelling import Numbers, parse_feature, parse_level, parse_location, squash

Value = TypeVar("Value")

_PREFIXES = {Plane.TRANSVERSE: "trans", Plane.LONGITUDINAL: "long"}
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
_HEADINGS = {
    squash(heading): str(column)
    for heading, column in (
        *((column, column) for column in (*COLUMNS, "trans_frame", "long_frame")),
        ("nodule id", "id"),
        ("patient id", "patient"),
        ("transverse image", "trans_image"),
        ("transverse box", "trans_box"),
        ("longitudinal image", "long_image"),
        ("longitudinal box", "long_box"),
        ("margins", "margin"),
        ("echogenic foci", "foci"),
    )
}
_NOT_LABELLED = ("", "na", "n/a", "#n/a", "nan", "null", "-")


def read_table(path: Path, numbers: Numbers | None = None, required: Iterable[str] = ()) -> list[Sample]:
    with located(path):
        rows = read_rows(path, lambda cells: sum(squash(cell) in _HEADINGS for cell in cells))
        _, header = next(rows)
        positions = _positions(header, required)
        samples: dict[str, Sample] = {}
        for number, cells in rows:
            if cells == header:
                continue
            with located(f"row {number}"):
                if any(cells[len(header) :]):
                    raise UserError("it has more cells than the header; put quotes around a value with a separator")
                named = {column: cells[position] for column, position in positions.items() if position < len(cells)}
                sample = _sample(named, path, number, numbers)
                if sample.id in samples:
                    raise UserError(f"the id {sample.id!r} is used twice")
                samples[sample.id] = sample
        return list(samples.values())


def _positions(header: list[str], required: Iterable[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, heading in enumerate(header):
        if (column := _HEADINGS.get(squash(heading))) and positions.setdefault(column, position) != position:
            raise UserError(f"the header has two columns for {column}")
    if missing := [column for column in ("id", *required) if column not in positions]:
        raise UserError(f"the header has no column named {', '.join(missing)}")
    return positions


def _sample(cells: dict[str, str], table: Path, number: int, numbers: Numbers | None) -> Sample:
    def read(column: str, parse: Callable[[str], Value]) -> Value | None:
        text = cells.get(column, "")
        with located(column):
            return None if text.lower() in _NOT_LABELLED else parse(text)

    if not cells.get("id"):
        raise UserError("the id is blank")
    views = []
    for plane, prefix in _PREFIXES.items():
        box = read(f"{prefix}_box", Box.parse)
        # Tables travel between Windows and other systems.
        if image := read(f"{prefix}_image", lambda text: table.parent / text.replace("\\", "/")):
            views.append(View(image, box, plane, read(f"{prefix}_frame", _parse_frame) or 0))
        elif box:
            raise UserError(f"there is a {prefix}_box but no {prefix}_image")
    return Sample(
        id=cells["id"],
        views=tuple(views),
        origin=f"{table}: row {number}",
        patient=read("patient", str) or "",
        findings=Findings(*(read(feature, partial(parse_feature, feature, numbers=numbers)) for feature in Feature)),
        location=read("location", parse_location),
        level=read("level", parse_level),
        size=read("size_mm", Size.parse),
    )


def _parse_frame(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise UserError(f"{text!r} is not a frame number, counted from 0")
    return int(text)


def write_table(path: Path, samples: Iterable[Sample]) -> None:
    """The samples' images must lie under the table's folder, and their planes be known."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        for sample in samples:
            row: dict[str, object] = {str(feature): value for feature, value in sample.findings.known().items()}
            row |= {"id": sample.id, "patient": sample.patient, "location": sample.location}
            row |= {"level": sample.level, "size_mm": sample.size}
            for view in sample.views:
                assert view.plane
                row[f"{_PREFIXES[view.plane]}_image"] = view.image.relative_to(path.parent).as_posix()
                row[f"{_PREFIXES[view.plane]}_box"] = view.box
            writer.writerow(row)
