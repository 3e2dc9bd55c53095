"""The DDTI release: one flat folder of N.xml and N_k.jpg."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from engine.data.formats.marks import read_xml
from engine.data.sample import Dataset, Sample, View
from engine.errors import Problems, UserError, located
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.tirads import Feature, Findings
from engine.tirads.spelling import parse_feature

CREDIT = (
    "Pedraza, Vargas, Narváez, Durán, Muñoz and Romero, “An open access thyroid ultrasound image database”, "
    "Proc. SPIE 9287 (2015). Outlined and labelled by that study's radiologists."
)
TERMS = "DDTI was published as open access for research, with no licence text, so this model is for research use only."

# <tirads> is an older scale, not an ACR level, and is never read.
_TAGS = {
    Feature.COMPOSITION: "composition",
    Feature.ECHOGENICITY: "echogenicity",
    Feature.MARGIN: "margins",
    Feature.FOCI: "calcifications",
}
_MOST_MB = 2
_OWN_WORDS = {"dense": "solid", "non": "none"}
_REGION_START = re.compile(r"[^\s\[\],]")


def case_files(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if path.suffix.lower() == ".xml" and path.stem.isdecimal()]
    files.sort(key=lambda path: int(path.stem))
    # Pascal VOC files are often numbered too.
    with suppress(UserError):
        if files and read_xml(files[0], _MOST_MB).tag != "case":
            return []
    return files


def read_ddti(folder: Path, problems: Problems) -> Dataset:
    images = {path.name.lower(): path for path in folder.iterdir()}
    notes: list[str] = []
    samples = []
    for path in case_files(folder):
        with problems.noted(path):
            samples.append(_read_case(path, images, notes))
    return Dataset(samples, "DDTI", CREDIT, TERMS, tuple(notes))


def _read_case(path: Path, images: dict[str, Path], notes: list[str]) -> Sample:
    case, findings = read_xml(path, _MOST_MB), Findings()
    for feature, tag in _TAGS.items():
        if text := (case.findtext(tag) or "").strip().lower():
            with located(tag):
                findings = findings.changed(feature, parse_feature(feature, _OWN_WORDS.get(text, text)))
    views = []
    for mark in case.iter("mark"):
        name = f"{path.stem}_{(mark.findtext('image') or '').strip()}.jpg"
        if name not in images:
            notes.append(f"{path}: its image {name} is missing")
            continue
        outlines, whole = _outlines(mark.findtext("svg") or "")
        if not whole:
            notes.append(f"{path}: an outline on {name} is cut off, and was left out")
        bounds = open_scan(images[name]).bounds
        boxes = [(Box.around(outline).clipped(bounds), tuple(outline)) for outline in outlines]
        views += [View(images[name], box, outline=outline) for box, outline in boxes if not box.is_empty]
    return Sample(path.stem, tuple(views), str(path), patient=path.stem, findings=findings)


def _outlines(svg: str) -> tuple[list[list[tuple[float, float]]], bool]:
    """The complete outlines, and whether that is all of them. Some of the release's JSON stops mid-way."""
    outlines: list[list[tuple[float, float]]] = []
    end, decoder = 0, json.JSONDecoder()
    while start := _REGION_START.search(svg, end):
        try:
            region, end = decoder.raw_decode(svg, start.start())
            points = list(_points(region))
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            return outlines, False
        if region.get("regionType") != "arrow" and len(points) > 2:
            outlines.append(points)
    return outlines, True


def _points(region: Any) -> Iterator[tuple[float, float]]:
    for point in region["points"]:
        x, y = float(point["x"]), float(point["y"])
        if math.isfinite(x + y):
            yield x, y
