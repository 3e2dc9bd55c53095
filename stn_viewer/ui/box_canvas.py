"""The mouse on an image. There are no tools to switch: what a drag does depends on where and with which button."""

from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter
from PySide6.QtWidgets import QApplication

from engine.imaging.geometry import Box
from engine.tirads import Size
from stn_viewer.review.box_editing import Grip, dragged, grip_at
from stn_viewer.ui.box_overlay import paint_box
from stn_viewer.ui.image_view import ImageView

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


@dataclass
class _BoxDrag:
    pressed_at: QPointF  # on the screen
    start: QPointF  # on the image
    grip: Grip
    original: Box | None
    moved: bool = False


class BoxCanvas(ImageView):
    pressed = Signal()
    box_dragged = Signal(object)  # None while what has been drawn is empty
    box_dropped = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.box: Box | None = None
        self.active = False
        self.overlays = True
        self._drag: _BoxDrag | None = None
        self._last = QPointF()

    def cancel_drag(self) -> None:
        drag, self._drag = self._drag, None
        if drag and drag.moved:
            self.box_dragged.emit(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.cancel_drag()
        self.pressed.emit()
        self._last = at = event.position()
        panning = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        # A box that is hidden must not be changed unseen.
        if event.button() == Qt.MouseButton.LeftButton and not panning and self.overlays:
            self._drag = _BoxDrag(at, self.to_image(at), self._grip_at(at), self.box)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at, last, self._last = event.position(), self._last, event.position()
        if drag := self._drag:
            # A click wobbles, and must neither replace the box nor shift it.
            slack = QApplication.startDragDistance() / 2 if drag.grip == Grip.NONE else 2
            drag.moved |= (at - drag.pressed_at).manhattanLength() >= slack
            if drag.moved:
                box = self._dragged_to(drag, at)
                self.box_dragged.emit(None if box.is_empty else box)
        elif event.buttons() & Qt.MouseButton.RightButton:
            self.adjust((last.y() - at.y()) / 2, at.x() - last.x())
        elif event.buttons() & Qt.MouseButton.MiddleButton or (event.buttons() and self._pans(event)):
            self.pan(last, at)
        else:
            self.viewport().setCursor(_CURSORS[self._grip_at(at)] if self.overlays else _Cursor.OpenHandCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, self._drag = self._drag, None
        if drag and drag.moved:
            self.box_dropped.emit(self._dragged_to(drag, event.position()))

    def drawForeground(self, painter: QPainter, _exposed: QRectF) -> None:
        if self.box and self.overlays and self.picture:
            measured = self.picture.scan.scale.measure(self.box)
            text = " × ".join(str(Size.from_mm(mm)) for mm in measured) + " mm" if measured else ""
            painter.save()
            painter.resetTransform()
            paint_box(painter, self.to_screen(self.box), text, active=self.active)
            painter.restore()

    def _pans(self, event: QMouseEvent) -> bool:
        return bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier) or not self.overlays

    def _grip_at(self, at: QPointF) -> Grip:
        if not self.box:
            return Grip.NONE
        point = self.to_image(at)
        reach = self.to_image(at + QPointF(_REACH_PX, _REACH_PX)) - point
        return grip_at(self.box, (point.x(), point.y()), (reach.x(), reach.y()))

    def _dragged_to(self, drag: _BoxDrag, at: QPointF) -> Box:
        assert self.picture
        start, end, bounds = drag.start, self.to_image(at), self.picture.scan.bounds
        if drag.original and drag.grip != Grip.NONE:
            return dragged(drag.original, drag.grip, round(end.x() - start.x()), round(end.y() - start.y()), bounds)
        return Box.around([(start.x(), start.y()), (end.x(), end.y())]).clipped(bounds)
