"""A box from the file that an annotation tool wrote: a mask, Pascal VOC XML or labelme JSON."""

import json
import math
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from engine.errors import UserError, first_line, located
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box, Point
from engine.imaging.masks import trace

_REFERENCE = re.compile(r"(.+\.(?:png|jpe?g|xml|json))(?:#(\d{1,4}))?", re.IGNORECASE)
_MOST_XML_MB, _MOST_JSON_MB = 2, 100  # labelme's JSON may hold the image
_SPECK = 0.05  # of the largest patch of a mask

Mark = tuple[Box, tuple[Point, ...]]
Annotation = tuple[list[Mark], tuple[int, int] | None]  # the boxes, and the width and height they were drawn at


def read_xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(_contents(path, _MOST_XML_MB))
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # the last two are for its stated encoding
        raise UserError(f"the XML is damaged ({first_line(error)[:80]})") from None


def _contents(path: Path, most_mb: int) -> bytes:
    try:
        if path.stat().st_size > most_mb * 2**20:
            raise UserError(f"it is over the limit of {most_mb} MB")
        return path.read_bytes()
    except OSError as error:
        raise UserError(str(error.strerror)) from None


def names_annotation(text: str) -> bool:
    return _REFERENCE.fullmatch(text) is not None


def read_mark(text: str, folder: Path, image: Path) -> Mark:
    """`text` is a file, with `#2` after it for the second nodule in one that has several."""
    match = _REFERENCE.fullmatch(text)
    assert match
    path = folder / match[1].replace("\\", "/")
    if path.suffix.lower() in (".xml", ".json"):
        with located(path):
            try:
                boxes, size = _voc(path) if path.suffix.lower() == ".xml" else _labelme(path)
            except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
                raise UserError(f"this is not Pascal VOC or labelme, or is damaged ({first_line(error)})") from None
    else:
        boxes, size = _mask(path)
    scan = open_scan(image)
    with located(path):
        if size and size != (scan.cols, scan.rows):
            raise UserError(f"it is for a {size[0]} x {size[1]} image, but {image.name} is {scan.cols} x {scan.rows}")
        if not boxes:
            raise UserError("it marks no nodule")
        if len(boxes) > 1 and not match[2]:
            raise UserError(f"it marks {len(boxes)} nodules; add #1 to #{len(boxes)} after its name to choose")
        if not 1 <= (number := int(match[2] or 1)) <= len(boxes):
            raise UserError(f"it has no nodule #{number}")
        box, outline = boxes[number - 1]
        return scan.fit(box), outline


def _mask(path: Path) -> Annotation:
    """Patches are numbered from left to right."""
    from scipy import ndimage  # slow to import, and most tables have no masks

    levels = open_scan(path).decode(0).max(axis=2)
    # JPEG leaves faint ringing. A PNG's lowest non-zero value may be a class of its own.
    floor = levels.max() / 2 if path.suffix.lower() != ".png" or len(np.unique(levels)) > 8 else 0
    patches, _ = ndimage.label(levels > floor, np.ones((3, 3)))
    areas = np.bincount(patches.ravel())[1:]
    boxes = [
        (Box(cols.start, rows.start, cols.stop, rows.stop), trace(patches == number))
        for number, ((rows, cols), area) in enumerate(zip(ndimage.find_objects(patches), areas, strict=True), 1)
        if area >= _SPECK * areas.max()
    ]
    if [box for box, _ in boxes] == [Box(0, 0, levels.shape[1], levels.shape[0])]:
        raise UserError(f"{path}: it is not a mask, which is black outside the nodule")
    return sorted(boxes), (levels.shape[1], levels.shape[0])


def _voc(path: Path) -> Annotation:
    root = read_xml(path)
    boxes: list[Mark] = []
    for box in root.iterfind("object/bndbox"):
        x0, y0, x1, y1 = (float(box.findtext(tag) or "") for tag in ("xmin", "ymin", "xmax", "ymax"))
        boxes.append((Box.around([(x0 - 1, y0 - 1), (x1, y1)]), ()))  # VOC counts pixels from 1, ends included
    width, height = (round(float(root.findtext(f"size/{tag}") or 0)) for tag in ("width", "height"))
    return boxes, (width, height) if width and height else None


def _labelme(path: Path) -> Annotation:
    saved = json.loads(_contents(path, _MOST_JSON_MB))
    boxes = [box for shape in saved["shapes"] if (box := _around_shape(dict(shape)))]
    return boxes, (saved["imageWidth"], saved["imageHeight"]) if saved.get("imageWidth") else None


def _around_shape(shape: dict[str, Any]) -> Mark | None:
    points, kind = shape["points"], shape.get("shape_type") or "polygon"
    if kind == "circle":
        (x, y), radius = points[0], math.dist(*points)
        return Box.around([(x - radius, y - radius), (x + radius, y + radius)]), ()
    outline = tuple((float(x), float(y)) for x, y in points) if kind == "polygon" else ()
    return None if kind in ("point", "points", "line", "linestrip") else (Box.around(points), outline)
