"""YOLO's text files: on each line a class, then a box or a polygon in fractions of the image."""

import re
from collections.abc import Mapping
from pathlib import Path

from engine.data.formats.marks import Annotation, Mark, read_text
from engine.data.sample import View
from engine.errors import UserError, first_line, located
from engine.imaging.scan import Scan

_NAME_LISTS = ("classes.txt", "obj.names")
_SETTINGS = ("data.yaml", "dataset.yaml", "data.yml")
_OVERHANG = 0.25  # of the image; any more, and the numbers are not fractions


def is_yolo(path: Path) -> bool:
    """A text file that is named after an image may also be its report."""
    with path.open("rb") as file:
        return re.fullmatch(rb"(\xef\xbb\xbf)?[\d\s.eE+-]*", file.read(200)) is not None


def class_names(folder: Path) -> dict[int, str]:
    """From the settings or list of names in or above a folder of labels."""
    for place in (folder := folder.absolute(), *folder.parents[:2]):
        for path in (place / name for name in (*_SETTINGS, *_NAME_LISTS)):
            if path.is_file():
                with located(path):
                    text = read_text(path)
                    return dict(enumerate(text.splitlines())) if path.name in _NAME_LISTS else _names_in_settings(text)
    return {}


def _names_in_settings(text: str) -> dict[int, str]:
    import yaml

    try:
        names = yaml.safe_load(text).get("names", {})
        return {int(key): str(name) for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}
    except (yaml.YAMLError, AttributeError, TypeError, ValueError) as error:
        raise UserError(f"its class names cannot be read ({first_line(error)})") from None


def read_yolo(path: Path, scan: Scan, names: Mapping[int, str]) -> Annotation:
    marks = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
        except ValueError:
            kind, values = 0, []
        if len(values) == 5:  # a detector's score follows its box
            values.pop()
        if len(values) < 4 or len(values) % 2 or not kind.is_integer():
            raise UserError(f"line {number} is not YOLO: a class, then a centre, width and height, or a polygon")
        if not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
            raise UserError(f"line {number} is not in fractions of the image, as YOLO's numbers are")
        points = [
            (round(x * scan.cols, 2), round(y * scan.rows, 2)) for x, y in zip(values[::2], values[1::2], strict=True)
        ]
        if len(points) == 2:
            (x, y), (width, height) = points
            mark = Mark.of_box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        else:
            mark = Mark.of_polygon(points)
        marks.append(mark.named(names.get(int(kind), int(kind))))
    return Annotation(marks)


def yolo_line(view: View, cols: int, rows: int, *, outlined: bool) -> str:
    assert view.box
    points = view.outline if outlined else (view.box.centre, (view.box.width, view.box.height))
    return " ".join(["0", *(f"{min(max(x / cols, 0), 1):.7f} {min(max(y / rows, 0), 1):.7f}" for x, y in points)])
