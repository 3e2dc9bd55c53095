"""An image that can be drawn on. It shows what it is given, and reports what the mouse does to its owner."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QApplication

from engine.imaging.geometry import Box, Point
from engine.imaging.scale import Scale
from engine.tirads import Size
from stn_viewer.reading.box_editing import Grip, grip_at
from stn_viewer.reading.measurement import Measurement
from stn_viewer.reading.outline_calipers import Line
from stn_viewer.ui.viewer import overlays
from stn_viewer.ui.viewer.gestures import (
    BoxGesture,
    BrushGesture,
    Gesture,
    LineGesture,
    PointGesture,
    RedactionGesture,
    Tool,
)
from stn_viewer.ui.viewer.image_view import ImageView
from stn_viewer.viewing.marks import Marks, Reference
from stn_viewer.viewing.outline_editing import Outline, handles

__all__ = ["Canvas", "Tool"]

_REACH_PX = 7
_HANDLE_SPACING_PX = 28
_BRUSH_PX = (2, 80)
_BRUSHES = (Tool.BRUSH, Tool.ERASER)
_WITH_CTRL = {Tool.BOX: Tool.CALIPERS, Tool.BRUSH: Tool.ERASER, Tool.ERASER: Tool.BRUSH}
_Cursor = Qt.CursorShape
_CURSORS = {
    Grip.NONE: _Cursor.CrossCursor,
    Grip.WHOLE: _Cursor.SizeAllCursor,
    **dict.fromkeys((Grip.LEFT, Grip.RIGHT), _Cursor.SizeHorCursor),
    **dict.fromkeys((Grip.TOP, Grip.BOTTOM), _Cursor.SizeVerCursor),
    **dict.fromkeys((Grip.LEFT | Grip.TOP, Grip.RIGHT | Grip.BOTTOM), _Cursor.SizeFDiagCursor),
    **dict.fromkeys((Grip.RIGHT | Grip.TOP, Grip.LEFT | Grip.BOTTOM), _Cursor.SizeBDiagCursor),
}


class Canvas(ImageView):
    pressed = Signal()
    clicked = Signal(object)  # a point, with the box tool
    box_dragged = Signal(object)  # None while what has been drawn is empty, and when the drag is abandoned
    box_dropped = Signal(object)
    caliper_dropped = Signal(object, object, object)  # its ends, and the `Measurement` whose end was dragged, if any
    calibration_dropped = Signal(object, object)
    rulers_dropped = Signal(object)  # all of them
    outline_dropped = Signal(object)  # empty once it has all been erased
    redactions_dropped = Signal(object)  # all of them

    def __init__(self) -> None:
        super().__init__()
        self.box: Box | None = None
        self.outline: Outline = ()
        self.calipers: list[Measurement] = []
        self.rulers: list[Line] = []
        self.redactions: list[Box] = []
        self.references: list[Reference] = []
        self.marks = Marks()
        self.mm_scale = Scale()
        self.tool = Tool.BOX
        self.brush_px = 12.0  # its radius on the screen
        self.active = self.editable = False
        self.overlays = True
        self._gesture: Gesture | None = None
        self._dropped: Gesture | None = None
        self._in_question = False
        self._last = QPointF()

    @property
    def is_drawing(self) -> bool:
        return self._gesture is not None

    @property
    def outline_to_correct(self) -> Outline:
        """Correcting the model's outline makes it the reader's."""
        return self.outline or self.marks.outline

    def outline_handles(self) -> list[int]:
        outline = self.outline_to_correct
        return handles(outline, _HANDLE_SPACING_PX / self.screen_px_per_px) if outline else []

    def resize_brush(self, notches: float) -> None:
        self.brush_px = min(max(self.brush_px * 1.2**notches, _BRUSH_PX[0]), _BRUSH_PX[1])
        self.update()

    def cancel_drag(self) -> None:
        gesture, self._gesture = self._gesture, None
        if gesture and gesture.moved:
            gesture.cancel()
            self.update()

    def keep_dropped(self, keep: bool) -> None:
        """Go on showing what was drawn last, while the reader is asked about it."""
        self._in_question = keep
        self.update()

    def point_on_image(self, at: QPointF) -> Point:
        point = self.to_image(at)
        return round(point.x(), 2), round(point.y(), 2)

    def points_on_screen(self, points: Iterable[Point]) -> list[QPointF]:
        placing = self._placing()
        return [placing.map(QPointF(*point)) for point in points]

    def nearest(self, at: QPointF, points: Sequence[Point]) -> int | None:
        """Which of them the mouse is on."""
        distances = [(each - at).manhattanLength() for each in self.points_on_screen(points)]
        return distances.index(min(distances)) if distances and min(distances) <= 1.5 * _REACH_PX else None

    def grip_at(self, at: QPointF, boxes: Sequence[Box]) -> tuple[Box | None, Grip]:
        """Which of them the mouse is on, the last first, and on which edges."""
        reach = self.to_image(at + QPointF(_REACH_PX, _REACH_PX)) - self.to_image(at)
        for box in reversed(boxes):
            if grip := grip_at(box, self.point_on_image(at), (reach.x(), reach.y())):
                return box, grip
        return None, Grip.NONE

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.cancel_drag()
        self.pressed.emit()
        self._last = at = event.position()
        if event.button() != Qt.MouseButton.LeftButton or self._pans(event) or not self.picture:
            return
        match tool := self._tool_for(event):
            case Tool.BOX:
                self._gesture = BoxGesture(self, at)
            case Tool.REDACT:
                self._gesture = RedactionGesture(self, at)
            case Tool.POINTS:
                self._gesture = PointGesture(self, at)
            case Tool.BRUSH | Tool.ERASER:
                self._gesture = BrushGesture(self, at, erase=tool is Tool.ERASER)
            case _:
                self._gesture = LineGesture(self, at, tool)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at, last, self._last = event.position(), self._last, event.position()
        if gesture := self._gesture:
            # A click wobbles, and must neither replace what is there nor shift it.
            slack = 2 if gesture.held else QApplication.startDragDistance() / 2
            gesture.moved |= (at - gesture.pressed_at).manhattanLength() >= slack
            if gesture.moved:
                gesture.move(self.point_on_image(at))
        elif event.buttons() & Qt.MouseButton.RightButton:
            self.adjust((last.y() - at.y()) / 2, at.x() - last.x())
        elif event.buttons() & Qt.MouseButton.MiddleButton or (event.buttons() and self._pans(event)):
            self.pan(last, at)
        elif self._pans(event):
            self.setCursor(_Cursor.OpenHandCursor)
        else:
            boxes = {Tool.BOX: [self.box] if self.box else [], Tool.REDACT: self.redactions}
            self.setCursor(_CURSORS[self.grip_at(at, boxes.get(self._tool_for(event), []))[1]])
        if gesture or self.tool in _BRUSHES:
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        gesture, self._gesture = self._gesture, None
        if gesture and gesture.moved:
            gesture.end = self.point_on_image(event.position())
            self._dropped = gesture
            gesture.drop()
        elif gesture:
            gesture.click()
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.cancel_drag()  # the image has moved under the mouse, so the line would end where nobody aimed
        super().resizeEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        if self.tool in _BRUSHES:
            self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.tool in _BRUSHES and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.resize_brush((event.angleDelta().y() or event.angleDelta().x()) / 120)
        elif not self._gesture:  # the image stays put under a drag
            super().wheelEvent(event)

    def paint_overlays(self, painter: QPainter) -> None:
        if not self.overlays:
            return
        gesture = self._gesture if self._gesture and self._gesture.moved else None
        held = gesture.held if gesture else None
        for place, reference in enumerate(self.references):
            self._paint_reference(painter, reference, place)
        if not gesture or (isinstance(gesture, BrushGesture | PointGesture) and not held):
            self._paint_marks(painter)
        for box in self.redactions:
            if box != held:
                overlays.paint_redaction(painter, self.to_screen(box))
        if self.outline and self.outline != held:
            overlays.paint_outline(painter, self.points_on_screen(self.outline), own=True)
        if self.box and not isinstance(gesture, BoxGesture):
            self.paint_own_box(painter, self.box)
        for each in self.calipers:
            if (line := each.caliper) and each != held:
                self._paint_line(painter, (line.start, line.end), f"{each.axis} {each.size} mm", "caliper")
        for ruler in self.rulers:
            if ruler != held and (mm := self.mm_scale.length(*ruler)) is not None:
                self._paint_line(painter, ruler, f"{Size.from_mm(mm)} mm", "ruler")
        if gesture:
            gesture.paint(painter)
        elif self._dropped and self._in_question:
            self._dropped.paint(painter)
        elif self.editable and self.tool is Tool.POINTS:
            outline = self.outline_to_correct
            overlays.paint_handles(painter, self.points_on_screen(outline[index] for index in self.outline_handles()))
        elif self.editable and self.tool in _BRUSHES and self.underMouse():
            overlays.paint_stroke(painter, [self._last], self.brush_px, erase=self.tool is Tool.ERASER)

    def paint_own_box(self, painter: QPainter, box: Box) -> None:
        sides = None if self.calipers or self.marks.calipers else self.mm_scale.measure(box)
        text = " × ".join(str(Size.from_mm(mm)) for mm in sides) + " mm" if sides else ""
        overlays.paint_box(
            painter, self.to_screen(box), text, active=self.active and self.editable and self.tool is Tool.BOX
        )

    def _paint_reference(self, painter: QPainter, reference: Reference, place: int) -> None:
        shapes: list[Sequence[Point]] = [reference.outline, *reference.lines]
        if box := reference.box:
            shapes.append([(box.x0, box.y0), (box.x1, box.y0), (box.x1, box.y1), (box.x0, box.y1)])
        overlays.paint_reference(painter, reference.name, [self.points_on_screen(each) for each in shapes], place)

    def _paint_marks(self, painter: QPainter) -> None:
        marks = self.marks
        if marks.heat:
            overlays.paint_heat(painter, self.to_screen(marks.heat.window), marks.heat.cells)
        for place, each in enumerate(marks.proposals):
            overlays.paint_proposal(painter, self.to_screen(each.box), "" if place else "Proposed [Enter]")
        if not self.outline:
            overlays.paint_outline(painter, self.points_on_screen(marks.outline), own=False)
        for axis, line in marks.calipers:
            if mm := self.mm_scale.length(*line):
                self._paint_line(painter, line, f"{axis} {Size.from_mm(mm)} mm?", "model")

    def _paint_line(self, painter: QPainter, line: Line, text: str, ink: str) -> None:
        start, end = self.points_on_screen(line)
        overlays.paint_caliper(painter, start, end, text, ink)

    def _pans(self, event: QMouseEvent) -> bool:
        """What is hidden must not be changed unseen. The free ruler changes nothing, so it works on a signed study."""
        draws = self.overlays and (self.editable or self.tool is Tool.RULER)
        return bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier) or not draws

    def _tool_for(self, event: QMouseEvent) -> Tool:
        with_ctrl = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        return _WITH_CTRL.get(self.tool, self.tool) if with_ctrl else self.tool
