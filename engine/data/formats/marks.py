"""What every annotation format comes down to: marks on an image, each of some class, of which some are nodules."""

import json
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from xml.etree import ElementTree

from engine.data.layout import NODULE
from engine.data.outcome import Outcome
from engine.errors import UserError, first_line
from engine.imaging.geometry import Box, Point
from engine.imaging.masks import Mask, trace
from engine.imaging.scan import Scan
from engine.tirads.spelling import squash

MOST_MB = 200
_ELLIPSE_POINTS = 48
_SHADE = 16  # grey levels by which JPEG may shift a mask's class
_NODULE_NAME = re.compile(r"^(?!no[nt]?nodul).*(nodul|lesion|tumou?r|mass|benign|malign|cancer|结节)|^(tr|tirads)[1-5]")
_ANATOMY = re.compile(
    r"thyroid|gland|lobe|isthmus|trachea|carotid|jugular|artery|vein|vessel|muscle|o?esophagus|lymph|caliper|background"
)
_TOOL_ATTRIBUTES = ("occluded", "rotation", "track_id", "keyframe")


@dataclass(frozen=True)
class Mark:
    box: Box
    outline: tuple[Point, ...] = ()
    kind: str = ""  # its class, as the file names it
    frame: int | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_polygon(cls, points: Iterable[Sequence[float]]) -> Self:
        outline = tuple((float(x), float(y)) for x, y in points)
        is_a_box = len({x for x, _ in outline}) <= 2 and len({y for _, y in outline}) <= 2 and len(set(outline)) != 3
        return cls(Box.around(outline), () if is_a_box else outline)

    @classmethod
    def of_box(cls, x0: float, y0: float, x1: float, y1: float, degrees: float = 0) -> Self:
        """A turned box becomes the upright one around it."""
        if x1 < x0 or y1 < y0:
            return cls(Box(round(x0), round(y0), round(x1), round(y1)))  # for `Scan.fit` to refuse
        corners = [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
        return cls(Box.around(_turned(corners, ((x0 + x1) / 2, (y0 + y1) / 2), degrees) if degrees else corners))

    @classmethod
    def of_ellipse(cls, x: float, y: float, across: float, down: float, degrees: float = 0) -> Self:
        angles = (2 * math.pi * step / _ELLIPSE_POINTS for step in range(_ELLIPSE_POINTS))
        points = [(x + across * math.cos(angle), y + down * math.sin(angle)) for angle in angles]
        return cls.of_polygon((round(x, 2), round(y, 2)) for x, y in _turned(points, (x, y), degrees))

    @classmethod
    def of_patch(cls, patch: Mask, left: int = 0, top: int = 0) -> Self:
        return cls.of_polygon((x + left, y + top) for x, y in trace(patch))

    def named(self, kind: object, attributes: Mapping[str, object] | None = None) -> Self:
        own = {name: str(value) for name, value in (attributes or {}).items() if name not in _TOOL_ATTRIBUTES}
        return replace(self, kind=str(kind).strip(), attributes=own)


def _turned(points: Iterable[Point], centre: Point, degrees: float) -> list[Point]:
    """Clockwise on the screen."""
    middle, turn = complex(*centre), complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    return [((point := middle + (complex(x, y) - middle) * turn).real, point.imag) for x, y in points]


@dataclass(frozen=True)
class Annotation:
    """One file's marks on one image."""

    marks: Sequence[Mark]
    size: tuple[int, int] | None = None  # the width and height that they were drawn at
    image: str = ""  # as the file names it

    def check_size(self, scan: Scan, image: Path) -> None:
        if self.size and self.size != (scan.cols, scan.rows):
            drawn = " x ".join(map(str, self.size))
            raise UserError(f"it is for a {drawn} image, but {image.name} is {scan.cols} x {scan.rows}")


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    size = round(float(width or 0)), round(float(height or 0))
    return size if all(size) else None


def same_class(first: str, second: str) -> bool:
    """Grey levels and colours need only be close, since JPEG shifts them."""
    ours, theirs = _shade(first), _shade(second)
    if ours and theirs and max(ours) > 2 * _SHADE and max(theirs) > 2 * _SHADE:
        return all(abs(a - b) <= _SHADE for a, b in zip(ours, theirs, strict=True))
    return squash(first) == squash(second)


def _shade(name: str) -> list[int]:
    if re.fullmatch(r"#[0-9a-f]{6}", name, re.IGNORECASE):
        return list(bytes.fromhex(name[1:]))
    levels = [int(level) for level in name.split(",")] if re.fullmatch(r"\d{1,3}((, ?\d{1,3}){2})?", name) else []
    return levels * 3 if len(levels) == 1 else levels


def is_anatomy(kind: str) -> bool:
    return bool(_ANATOMY.search(squash(kind))) and not _NODULE_NAME.search(squash(kind))


def nodule_classes(kinds: Collection[str], chosen: Mapping[str, str]) -> dict[str, str] | None:
    """The classes that are nodules, each as "nodule" or an outcome. None where the user has to say."""
    if chosen:
        # A close shade stands in only for a class that is not there.
        exact = {name for name in chosen if name in kinds}
        return {
            kind: meaning if meaning != NODULE else _meaning(kind)
            for kind in kinds
            for name, meaning in chosen.items()
            if name in ("all", kind) or (name not in exact and same_class(name, kind))
        }
    named = {kind for kind in kinds if len(kinds) == 1 or _NODULE_NAME.search(squash(kind))}
    if kinds and not (named and all(kind in named or is_anatomy(kind) for kind in kinds)):
        return None
    return {kind: _meaning(kind) for kind in named}


def _meaning(kind: str) -> str:
    word = re.sub(r"thyroid|nodule|lesion", "", squash(kind))
    return word if word in tuple(Outcome) else NODULE


def which_class(marks: Iterable[Mark]) -> str:
    """The question for the user, with where each class lies."""
    first: dict[str, Box] = {}
    for mark in marks:
        first.setdefault(mark.kind, mark.box)
    listed = ", ".join(f"{kind!r} (at {box})" for kind, box in list(first.items())[:12])
    return f"the classes are {listed}; say which is the nodule with --class, or use --class all"


def read_xml(path: Path, most_mb: int = MOST_MB) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(_contents(path, most_mb))
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # the last two are for its stated encoding
        raise UserError(f"the XML is damaged, or is not in the encoding it states ({first_line(error)[:80]})") from None


def read_text(path: Path) -> str:
    try:
        return _contents(path, MOST_MB).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError("its encoding is not UTF-8 (it may be GBK or another); save it again as UTF-8") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"the JSON is damaged ({first_line(error)[:80]})") from None


def _contents(path: Path, most_mb: int) -> bytes:
    try:
        if path.stat().st_size > most_mb * 2**20:
            raise UserError(f"it is over the limit of {most_mb} MB")
        return path.read_bytes()
    except OSError as error:
        raise UserError(str(error.strerror)) from None
