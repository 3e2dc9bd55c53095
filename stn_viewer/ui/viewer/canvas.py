"""The mouse on an image: boxes, calipers and the ruler."""

from dataclasses import dataclass
from enum import StrEnum

from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter
from PySide6.QtWidgets import QApplication

from engine.imaging.geometry import Box, Point
from engine.imaging.scale import Scale
from engine.tirads import Size
from stn_viewer.reading.measurement import Axis, Measurement
from stn_viewer.reading.box_editing import Grip, dragged, grip_at
from stn_viewer.ui.viewer.image_view import ImageView
from stn_viewer.ui.viewer.marks import Marks
from stn_viewer.ui.viewer.overlays import paint_box, paint_caliper, paint_heat, paint_outline, paint_proposal

_REACH_PX = 7
_Cursor = Qt.CursorShape
_CURSORS = {
    Grip.NONE: _Cursor.CrossCursor,
    Grip.WHOLE: _Cursor.SizeAllCursor,
    **dict.fromkeys((Grip.LEFT, Grip.RIGHT), _Cursor.SizeHorCursor),
    **dict.fromkeys((Grip.TOP, Grip.BOTTOM), _Cursor.SizeVerCursor),
    **dict.fromkeys((Grip.LEFT | Grip.TOP, Grip.RIGHT | Grip.BOTTOM), _Cursor.SizeFDiagCursor),
    **dict.fromkeys((Grip.RIGHT | Grip.TOP, Grip.LEFT | Grip.BOTTOM), _Cursor.SizeBDiagCursor),
}


class Tool(StrEnum):
    BOX = "Box"
    CALIPERS = "Calipers"
    RULER = "Calibrate"


@dataclass
class _Drag:
    tool: Tool
    pressed_at: QPointF  # on the screen
    start: Point  # on the image; for a caliper that is taken by one end, its other end
    end: Point
    grip: Grip = Grip.NONE
    original: Box | None = None
    axis: Axis | None = None
    moved: bool = False


class Canvas(ImageView):
    pressed = Signal()
    clicked = Signal(object)  # a point, with the box tool
    box_dragged = Signal(object)  # None while what has been drawn is empty
    box_dropped = Signal(object)
    caliper_dropped = Signal(object, object, object)  # its ends, and its axis if it had one
    ruler_dropped = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self.box: Box | None = None
        self.calipers: list[Measurement] = []
        self.marks = Marks()
        self.mm_scale = Scale()
        self.tool = Tool.BOX
        self.active = self.editable = False
        self.overlays = True
        self._drag: _Drag | None = None
        self._last = QPointF()

    def cancel_drag(self) -> None:
        drag, self._drag = self._drag, None
        if drag and drag.moved:
            self.box_dragged.emit(None)
            self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.cancel_drag()
        self.pressed.emit()
        self._last = at = event.position()
        if event.button() != Qt.MouseButton.LeftButton or self._pans(event):
            return
        tool, point = self._tool_for(event), self._on_image(at)
        self._drag = drag = _Drag(
            tool, at, point, point, self._grip_at(at) if tool is Tool.BOX else Grip.NONE, self.box
        )
        if tool is Tool.CALIPERS and (held := self._caliper_at(at)):
            drag.axis, drag.start = held

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at, last, self._last = event.position(), self._last, event.position()
        if drag := self._drag:
            # A click wobbles, and must neither replace what is there nor shift it.
            slack = 2 if drag.grip or drag.axis else QApplication.startDragDistance() / 2
            drag.moved |= (at - drag.pressed_at).manhattanLength() >= slack
            drag.end = self._on_image(at)
            if drag.moved and drag.tool is Tool.BOX:
                self.box_dragged.emit(None if (box := self._box_of(drag)).is_empty else box)
            self.update()
        elif event.buttons() & Qt.MouseButton.RightButton:
            self.adjust((last.y() - at.y()) / 2, at.x() - last.x())
        elif event.buttons() & Qt.MouseButton.MiddleButton or (event.buttons() and self._pans(event)):
            self.pan(last, at)
        elif self._pans(event):
            self.setCursor(_Cursor.OpenHandCursor)
        else:
            self.setCursor(_CURSORS[self._grip_at(at) if self._tool_for(event) is Tool.BOX else Grip.NONE])

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, self._drag = self._drag, None
        if drag and not drag.moved and drag.tool is Tool.BOX:
            self.clicked.emit(drag.start)
        if not (drag and drag.moved):
            return
        drag.end = self._on_image(event.position())
        if drag.tool is Tool.BOX:
            self.box_dropped.emit(self._box_of(drag))
        elif drag.tool is Tool.CALIPERS:
            self.caliper_dropped.emit(drag.start, drag.end, drag.axis)
        else:
            self.ruler_dropped.emit(drag.start, drag.end)
        self.update()

    def paint_overlays(self, painter: QPainter) -> None:
        if not self.overlays:
            return
        if not (self._drag and self._drag.moved):
            self._paint_marks(painter)
        if self.box:
            sides = None if self.calipers or self.marks.calipers else self.mm_scale.measure(self.box)
            text = " × ".join(str(Size.from_mm(mm)) for mm in sides) + " mm" if sides else ""
            paint_box(
                painter, self.to_screen(self.box), text, active=self.active and self.editable and self.tool is Tool.BOX
            )
        drag = self._drag if self._drag and self._drag.moved and self._drag.tool is not Tool.BOX else None
        for each in self.calipers:
            if each.caliper and not (drag and drag.axis is each.axis):
                self._paint_line(painter, each.caliper.start, each.caliper.end, f"{each.axis} {each.size} mm")
        if drag:
            mm = self.mm_scale.length(drag.start, drag.end) if drag.tool is Tool.CALIPERS else None
            self._paint_line(painter, drag.start, drag.end, "" if mm is None else f"{Size.from_mm(mm)} mm")

    def _paint_marks(self, painter: QPainter) -> None:
        marks = self.marks
        if marks.heat:
            paint_heat(painter, self.to_screen(marks.heat.window), marks.heat.cells)
        for place, each in enumerate(marks.proposals):
            paint_proposal(painter, self.to_screen(each.box), "" if place else "Proposed [Enter]")
        paint_outline(painter, [self.point_on_screen(point) for point in marks.outline])
        for axis, (start, end) in marks.calipers:
            if mm := self.mm_scale.length(start, end):
                ends = self.point_on_screen(start), self.point_on_screen(end)
                paint_caliper(painter, *ends, f"{axis} {Size.from_mm(mm)} mm?", "model")

    def _paint_line(self, painter: QPainter, start: Point, end: Point, text: str) -> None:
        paint_caliper(painter, self.point_on_screen(start), self.point_on_screen(end), text)

    def _pans(self, event: QMouseEvent) -> bool:
        """What is hidden must not be changed unseen."""
        return bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier) or not (self.overlays and self.editable)

    def _tool_for(self, event: QMouseEvent) -> Tool:
        return Tool.CALIPERS if event.modifiers() & Qt.KeyboardModifier.ControlModifier else self.tool

    def _on_image(self, at: QPointF) -> Point:
        point = self.to_image(at)
        return round(point.x(), 2), round(point.y(), 2)

    def _grip_at(self, at: QPointF) -> Grip:
        reach = self.to_image(at + QPointF(_REACH_PX, _REACH_PX)) - self.to_image(at)
        return grip_at(self.box, self._on_image(at), (reach.x(), reach.y())) if self.box else Grip.NONE

    def _caliper_at(self, at: QPointF) -> tuple[Axis, Point] | None:
        for each in self.calipers:
            assert each.caliper
            for near, far in ((each.caliper.start, each.caliper.end), (each.caliper.end, each.caliper.start)):
                if (self.point_on_screen(near) - at).manhattanLength() <= 1.5 * _REACH_PX:
                    return each.axis, far
        return None

    def _box_of(self, drag: _Drag) -> Box:
        assert self.picture
        bounds = self.picture.scan.bounds
        if drag.original and drag.grip:
            dx, dy = (round(now - then) for now, then in zip(drag.end, drag.start, strict=True))
            return dragged(drag.original, drag.grip, dx, dy, bounds)
        return Box.around([drag.start, drag.end]).clipped(bounds)
