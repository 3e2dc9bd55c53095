"""Pascal VOC, with one image in a file, and CVAT's own XML, with a whole task in one."""

from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from engine.data.formats.marks import Annotation, Mark, stated_size
from engine.errors import UserError
from engine.imaging.scan import check_extent


def read_voc(root: Element) -> Annotation:
    marks = []
    for entry in root.iterfind("object[bndbox]"):
        texts = [entry.findtext(f"bndbox/{tag}") or "" for tag in ("xmin", "ymin", "xmax", "ymax")]
        x0, y0, x1, y1 = map(float, texts)
        if not any("." in text for text in texts):  # VOC counts whole pixels from 1. CVAT writes decimals, from 0.
            x0, y0 = x0 - 1, y0 - 1
        pairs = ((each.findtext("name"), each.findtext("value")) for each in entry.iterfind("attributes/attribute"))
        attributes = {name: value for name, value in pairs if name and value}
        mark = Mark.of_box(x0, y0, x1, y1, float(attributes.get("rotation", 0)))
        marks.append(mark.named(entry.findtext("name") or "", attributes))
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    return Annotation(marks, size, root.findtext("filename") or "")


def read_cvat(root: Element) -> list[Annotation]:
    annotations = [
        Annotation(
            [mark for shape in image for mark in _cvat_mark(shape, shape.get("label"))],
            stated_size(image.get("width"), image.get("height")),
            image.attrib["name"],
        )
        for image in root.iterfind("image")
    ]
    # Between a track's key frames, CVAT only interpolates.
    tracked = [
        replace(mark, frame=int(shape.attrib["frame"]))
        for track in root.iterfind("track")
        for shape in track
        if shape.get("outside") != "1" and shape.get("keyframe") != "0"
        for mark in _cvat_mark(shape, track.get("label"))
    ]
    if tracked:
        size = stated_size(root.findtext(".//original_size/width"), root.findtext(".//original_size/height"))
        annotations.append(Annotation(tracked, size, root.findtext("meta//source") or ""))
    return annotations


def _cvat_mark(shape: Element, label: str | None) -> Iterator[Mark]:
    """Nothing for points, lines and tags."""

    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    degrees = float(shape.get("rotation", 0))
    if shape.tag == "box":
        x0, y0, x1, y1 = numbers("xtl", "ytl", "xbr", "ybr")
        mark = Mark.of_box(x0, y0, x1, y1, degrees)
    elif shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        mark = Mark.of_ellipse(x, y, across, down, degrees)
    elif shape.tag == "polygon":
        mark = Mark.of_polygon([float(each) for each in pair.split(",")] for pair in shape.attrib["points"].split(";"))
    elif shape.tag == "mask":
        left, top, cols, rows = map(round, numbers("left", "top", "width", "height"))
        runs = [int(run) for run in shape.attrib["rle"].split(",")]
        check_extent(rows, cols, 1)
        if sum(runs) != rows * cols or min(runs) < 0:
            raise UserError("a mask's runs do not fill its box")
        mark = Mark.of_patch(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(rows, cols), left, top)
    else:
        return
    yield mark.named(label or "", {each.attrib["name"]: each.text or "" for each in shape.iterfind("attribute")})
