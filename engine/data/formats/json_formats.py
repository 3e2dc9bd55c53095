"""labelme, with one image in a file, and COCO, with a whole set in one."""

import base64
import io
import math
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from engine.data.formats.marks import Annotation, Mark, stated_size
from engine.errors import UserError
from engine.imaging.scan import check_extent

_NO_AREA = ("point", "points", "line", "linestrip")


def read_labelme(saved: dict[str, Any]) -> Annotation:
    shapes = [shape for shape in map(dict, saved["shapes"]) if shape.get("shape_type") not in _NO_AREA]
    marks = [_labelme_mark(shape).named(shape.get("label", ""), shape.get("attributes")) for shape in shapes]
    size = stated_size(saved.get("imageWidth"), saved.get("imageHeight"))
    return Annotation(marks, size, str(saved.get("imagePath") or ""))


def _labelme_mark(shape: dict[str, Any]) -> Mark:
    points, kind = shape["points"], shape.get("shape_type") or "polygon"
    if kind == "circle":
        radius = math.dist(*points)
        return Mark.of_ellipse(points[0][0], points[0][1], radius, radius)
    if kind == "mask":
        with Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]) as patch:
            check_extent(patch.height, patch.width, 1)
            return Mark.of_patch(np.asarray(patch.convert("L")) > 0, int(points[0][0]), int(points[0][1]))
    mark = Mark.of_polygon(points)
    return mark if kind == "polygon" else Mark(mark.box)


def read_coco(saved: dict[str, Any]) -> list[Annotation]:
    names = {category["id"]: category["name"] for category in saved.get("categories", ())}
    marks: dict[Any, list[Mark]] = {image["id"]: [] for image in saved["images"]}
    if len(marks) != len(saved["images"]):
        raise UserError("two of its images have one id")
    for entry in saved["annotations"]:
        if entry["image_id"] not in marks:
            raise UserError(f"an annotation is for the image {entry['image_id']!r}, which it does not list")
        kind = entry.get("category_id", "")
        marks[entry["image_id"]].append(_coco_mark(entry).named(names.get(kind, kind), entry.get("attributes")))
    return [
        Annotation(marks[image["id"]], stated_size(image.get("width"), image.get("height")), str(image["file_name"]))
        for image in saved["images"]
    ]


def _coco_mark(entry: dict[str, Any]) -> Mark:
    drawn = _coco_outline(entry["segmentation"]) if entry.get("segmentation") else None
    if drawn and not entry.get("bbox"):
        return drawn
    x, y, width, height = map(float, entry["bbox"])
    boxed = Mark.of_box(x, y, x + width, y + height, float(entry.get("attributes", {}).get("rotation", 0)))
    return replace(boxed, outline=drawn.outline) if drawn else boxed


def _coco_outline(segmentation: Any) -> Mark | None:
    """Of the largest part."""
    if isinstance(segmentation, list):
        parts = [Mark.of_polygon(zip(part[::2], part[1::2], strict=True)) for part in segmentation if part]
        return max(parts, key=lambda part: part.box.width * part.box.height, default=None)
    from pycocotools import mask as runs

    rows, cols = segmentation["size"]
    check_extent(rows, cols, 1)
    packed = runs.frPyObjects(segmentation, rows, cols) if isinstance(segmentation["counts"], list) else segmentation
    patch = runs.decode(packed) > 0
    return Mark.of_patch(patch) if patch.any() else None
