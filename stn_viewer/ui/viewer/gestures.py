"""What each tool does between a press of the mouse and its release."""

from enum import StrEnum
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from engine.imaging.geometry import Box, Point
from engine.tirads import Size
from stn_viewer.reading.box_editing import Grip, dragged
from stn_viewer.reading.outline_calipers import Line
from stn_viewer.ui.viewer.overlays import paint_caliper, paint_outline, paint_redaction, paint_stroke
from stn_viewer.viewing.outline_editing import Outline, brushed, pulled

if TYPE_CHECKING:
    from stn_viewer.ui.viewer.canvas import Canvas


class Tool(StrEnum):
    BOX = "Box"
    CALIPERS = "Calipers"
    RULER = "Ruler"
    CALIBRATE = "Calibrate"
    BRUSH = "Brush"
    ERASER = "Eraser"
    POINTS = "Points"
    REDACT = "Redact"


class Gesture:
    """Points are the image's."""

    def __init__(self, canvas: "Canvas", at: QPointF) -> None:
        assert canvas.picture
        self.canvas, self.scan, self.pressed_at = canvas, canvas.picture.scan, at
        self.start = self.end = canvas.point_on_image(at)
        self.moved = False
        self.held: object = None  # what it took hold of, which the canvas leaves to it to paint

    def move(self, point: Point) -> None:
        self.end = point

    def click(self) -> None:
        """Released without having moved."""

    def drop(self) -> None:
        """Released after moving."""

    def cancel(self) -> None:
        """Abandoned after moving."""

    def paint(self, painter: QPainter) -> None:
        """While it moves."""


class _Rectangle(Gesture):
    def __init__(self, canvas: "Canvas", at: QPointF, boxes: list[Box]) -> None:
        super().__init__(canvas, at)
        self.original, self.grip = canvas.grip_at(at, boxes)
        self.held = self.original

    @property
    def box(self) -> Box:
        if self.original:
            dx, dy = (round(now - then) for now, then in zip(self.end, self.start, strict=True))
            return dragged(self.original, self.grip, dx, dy, self.scan.bounds)
        return Box.around([self.start, self.end]).clipped(self.scan.bounds)


class BoxGesture(_Rectangle):
    def __init__(self, canvas: "Canvas", at: QPointF) -> None:
        super().__init__(canvas, at, [canvas.box] if canvas.box else [])

    def move(self, point: Point) -> None:
        super().move(point)
        self.canvas.box_dragged.emit(None if self.box.is_empty else self.box)

    def click(self) -> None:
        self.canvas.clicked.emit(self.start)

    def drop(self) -> None:
        self.canvas.box_dropped.emit(self.box)

    def cancel(self) -> None:
        self.canvas.box_dragged.emit(None)

    def paint(self, painter: QPainter) -> None:
        self.canvas.paint_own_box(painter, self.box)


class RedactionGesture(_Rectangle):
    """A drag adds a rectangle, or moves or resizes one. A click inside one removes it."""

    def __init__(self, canvas: "Canvas", at: QPointF) -> None:
        super().__init__(canvas, at, canvas.redactions)
        self._others = [each for each in canvas.redactions if each != self.original]

    def click(self) -> None:
        if self.grip == Grip.WHOLE:
            self.canvas.redactions_dropped.emit(self._others)

    def drop(self) -> None:
        if not self.box.is_empty:
            self.canvas.redactions_dropped.emit([*self._others, self.box])

    def paint(self, painter: QPainter) -> None:
        paint_redaction(painter, self.canvas.to_screen(self.box))


class LineGesture(Gesture):
    """A caliper, a free ruler or a calibration. One that is there already is taken by either end."""

    def __init__(self, canvas: "Canvas", at: QPointF, tool: Tool) -> None:
        super().__init__(canvas, at)
        self._tool = tool
        lines: dict[object, Line] = {}
        if tool is Tool.CALIPERS:
            lines = {each: (line.start, line.end) for each in canvas.calipers if (line := each.caliper)}
        elif tool is Tool.RULER:
            lines = {line: line for line in canvas.rulers}
        ends = [(each, near, far) for each, line in lines.items() for near, far in (line, line[::-1])]
        if (nearest := canvas.nearest(at, [near for _, near, _ in ends])) is not None:
            self.held, _, self.start = ends[nearest]

    def drop(self) -> None:
        canvas = self.canvas
        if self._tool is Tool.CALIPERS:
            canvas.caliper_dropped.emit(self.start, self.end, self.held)
        elif self._tool is Tool.RULER:
            canvas.rulers_dropped.emit([*(each for each in canvas.rulers if each != self.held), (self.start, self.end)])
        else:
            canvas.calibration_dropped.emit(self.start, self.end)

    def paint(self, painter: QPainter) -> None:
        mm = None if self._tool is Tool.CALIBRATE else self.canvas.mm_scale.length(self.start, self.end)
        start, end = self.canvas.points_on_screen((self.start, self.end))
        ink = "caliper" if self._tool is Tool.CALIPERS else "ruler"
        paint_caliper(painter, start, end, "" if mm is None else f"{Size.from_mm(mm)} mm", ink)


class BrushGesture(Gesture):
    def __init__(self, canvas: "Canvas", at: QPointF, *, erase: bool) -> None:
        super().__init__(canvas, at)
        self._stroke, self._erase, self.moved = [self.start], erase, True  # a click is one dab

    def move(self, point: Point) -> None:
        self._stroke.append(point)

    def drop(self) -> None:
        canvas = self.canvas
        before, radius = canvas.outline_to_correct, canvas.brush_px / canvas.screen_px_per_px
        if (after := brushed(before, self._stroke, radius, self.scan, erase=self._erase)) != before:
            canvas.outline_dropped.emit(after)

    def paint(self, painter: QPainter) -> None:
        paint_stroke(painter, self.canvas.points_on_screen(self._stroke), self.canvas.brush_px, erase=self._erase)


class PointGesture(Gesture):
    def __init__(self, canvas: "Canvas", at: QPointF) -> None:
        super().__init__(canvas, at)
        self._outline, self._grips = canvas.outline_to_correct, canvas.outline_handles()
        self._place = canvas.nearest(at, [self._outline[index] for index in self._grips])
        self.held = None if self._place is None else self._outline

    def drop(self) -> None:
        if outline := self._pulled():
            self.canvas.outline_dropped.emit(outline)

    def paint(self, painter: QPainter) -> None:
        paint_outline(painter, self.canvas.points_on_screen(self._pulled()), own=True)

    def _pulled(self) -> Outline:
        if self._place is None:
            return ()
        return pulled(self._outline, self._grips, self._grips[self._place], self.end, self.scan)
