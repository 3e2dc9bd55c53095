"""A row's images and boxes. A box is four numbers, or the annotation file that holds it."""

from functools import partial
from pathlib import Path

from engine.data.formats.annotations import AnnotationFiles, names_annotation
from engine.data.formats.marks import Mark
from engine.data.layout import VIEWS, BoxFormat
from engine.data.preview import Question
from engine.data.sample import View
from engine.data.table.cells import NO_NODULE, PREFIXES, numbers_in, parse_frame, parse_outline
from engine.data.table.columns import box_format_of
from engine.data.table.labels import Row, Table
from engine.errors import UserError
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.tirads.spelling import squash

_PLANES = {prefix: plane for plane, prefix in PREFIXES.items()}
_HOW = "say which with --boxes corners or --boxes xywh"


class ViewReader:
    def __init__(self, table: Table, folder: Path) -> None:
        self._table, self._folder = table, folder
        self._files = AnnotationFiles(table.layout, table.preview)
        self._views = [view for view in VIEWS if {f"{view}_image", f"{view}_box"} & set(table.positions)]
        self._formats = {view: self._box_format(f"{view}_box") for view in self._views}

    def nodules(self, row: Row, *, every: bool) -> list[tuple[View, ...]]:
        """The row's views. With `every`, a lone image whose file marks several nodules gives each its own."""
        views = [found for view in self._views if (found := self._read(row, view, every and len(self._views) == 1))]
        return [(each,) for each in views[0]] if len(views) == 1 else [tuple(found[0] for found in views)]

    def _read(self, row: Row, view: str, every: bool) -> list[View]:
        column, plane = f"{view}_box", _PLANES.get(view)
        # Tables travel between Windows and other systems.
        if not (image := row.read(f"{view}_image", lambda text: self._folder / text.replace("\\", "/"))):
            if row.read(column, str):
                raise UserError(f"there is a {column} but no {view}_image")
            return []
        frame = row.read(f"{view}_frame", parse_frame)
        if (row.read(column, str) or "").lower() == NO_NODULE:
            return [View(image, None, plane, frame or 0, no_nodule=True)]
        marks = row.read(column, partial(self._marks, view, image, frame, every))
        drawn = row.read(f"{view}_outline", parse_outline) or ()
        if not marks:
            return [View(image, Box.around(drawn) if drawn else None, plane, frame or 0, drawn)]
        return [View(image, mark.box, plane, frame or mark.frame or 0, drawn or mark.outline) for mark in marks]

    def _marks(self, view: str, image: Path, frame: int | None, every: bool, text: str) -> list[Mark]:
        if names_annotation(text):
            return self._files.cited(text, self._folder, image, frame, every=every)
        if len(numbers := numbers_in(text)) != 4:
            raise UserError(f"{text!r} is not a box; give x0 y0 x1 y1 in pixels, or an annotation file")
        if not isinstance(kind := self._formats[view], BoxFormat):
            if _fits_only_as_size(numbers):
                kind = f"the box {text} is empty as x0 y0 x1 y1, and may be x, y, width and height; {_HOW}"
            raise self._table.preview.ask(Question.BOXES, kind)
        self._table.preview.boxes = kind
        if kind is BoxFormat.YOLO:
            scan = open_scan(image)
            numbers = [number * side for number, side in zip(numbers, (scan.cols, scan.rows) * 2, strict=True)]
        x, y, third, fourth = numbers
        if kind in (BoxFormat.CENTRE, BoxFormat.YOLO):
            x, y = x - third / 2, y - fourth / 2
        corners = (x, y, third, fourth) if kind is BoxFormat.CORNERS else (x, y, x + third, y + fourth)
        return [Mark(Box.parse(" ".join(map(str, corners))))]

    def _box_format(self, column: str) -> BoxFormat | str:
        """Or why it is in doubt. Read as corners, a wide box given as x y w h would pass, and be wrong."""
        table = self._table
        if table.layout.boxes or column not in table.positions:
            return table.layout.boxes or BoxFormat.CORNERS
        boxes = [box for cells in table.rows if len(box := numbers_in(table.text(column, cells))) == 4]
        stated = box_format_of(table.headings(column))
        if boxes and all(0 <= number <= 1 for box in boxes for number in box):
            fractions = "these are fractions, not pixels; if they are a centre, width and height, say --boxes yolo"
            return BoxFormat.YOLO if stated is BoxFormat.CENTRE else fractions
        if stated:
            return stated
        if (odd := sum(map(_fits_only_as_size, boxes))) and odd >= len(boxes) / 10:
            return f"{odd} of these {len(boxes)} boxes make sense only as x, y, width and height; {_HOW}"
        if squash(table.headings(column)[0]).endswith("bbox"):
            return f"a bbox may be two corners or, as in COCO, x, y, width and height; {_HOW}"
        return BoxFormat.CORNERS


def _fits_only_as_size(box: list[float]) -> bool:
    return min(box[2:]) > 1 and (box[2] <= box[0] or box[3] <= box[1])
