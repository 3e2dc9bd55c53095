"""Drawing boxes, calipers and the model's marks, in screen pixels so that zoom does not thicken them."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPen, QPolygonF

from stn_viewer.ui.kit.theme import REFERENCE_COLOURS, colour

_HANDLE = 3.0


def paint_box(painter: QPainter, rect: QRectF, text: str, *, active: bool) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (QPen(QColor(0, 0, 0, 150), 3), QPen(colour("reader"), 1.4)):
        painter.setPen(pen)
        painter.drawRect(rect)
    if active:
        xs, ys = (rect.left(), rect.center().x(), rect.right()), (rect.top(), rect.center().y(), rect.bottom())
        paint_handles(painter, [point for x, y in product(xs, ys) if (point := QPointF(x, y)) != rect.center()])
    _paint_tag(painter, text, QPointF(rect.center().x(), rect.bottom() + 16))


def paint_handles(painter: QPainter, points: Sequence[QPointF]) -> None:
    for point in points:
        painter.fillRect(QRectF(point, point).adjusted(-_HANDLE, -_HANDLE, _HANDLE, _HANDLE), colour("reader"))


def paint_redaction(painter: QPainter, rect: QRectF) -> None:
    """Hatched, so that the reader can see whether it covers all of the writing."""
    painter.setPen(QPen(colour("danger"), 1.4))
    painter.setBrush(QBrush(colour("danger"), Qt.BrushStyle.BDiagPattern))
    painter.drawRect(rect)


def paint_reference(painter: QPainter, name: str, shapes: Sequence[Sequence[QPointF]], place: int) -> None:
    """`place` chooses its colour, and keeps its name clear of the names of others that lie on it."""
    painter.setPen(QPen(QColor(REFERENCE_COLOURS[place % len(REFERENCE_COLOURS)]), 1, Qt.PenStyle.DashLine))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for shape in shapes:
        painter.drawPolygon(shape)
    if points := [point for shape in shapes for point in shape]:
        around = QPolygonF(points).boundingRect()
        _paint_tag(painter, name, QPointF(around.center().x(), around.top() - 11 - 16 * (place % 3)))


def paint_stroke(painter: QPainter, points: Sequence[QPointF], radius: float, *, erase: bool) -> None:
    (ink := colour("danger" if erase else "reader")).setAlpha(90)
    painter.setPen(QPen(ink, 2 * radius, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin))
    painter.drawPolyline([*points, points[-1] + QPointF(0.01, 0)])  # a line of no length is not drawn


def paint_proposal(painter: QPainter, rect: QRectF, text: str) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(colour("model"), 1.6 if text else 1, Qt.PenStyle.DashLine if text else Qt.PenStyle.DotLine))
    painter.drawRect(rect)
    _paint_tag(painter, text, QPointF(rect.center().x(), rect.bottom() + 16))


def paint_outline(painter: QPainter, points: Sequence[QPointF], *, own: bool) -> None:
    """The model's is faint, since the reader has to judge the margin that lies under it."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setOpacity(1 if own else 0.6)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(colour("reader"), 1.4) if own else QPen(colour("model"), 1, Qt.PenStyle.DotLine))
    painter.drawPolygon(points)
    painter.restore()


def paint_heat(painter: QPainter, rect: QRectF, cells: list[list[float]]) -> None:
    pixels = np.empty((len(cells), len(cells[0]), 4), np.uint8)
    pixels[..., :3], pixels[..., 3] = (255, 120, 20), 170 * np.array(cells)
    painter.drawImage(rect, QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBA8888))


def paint_caliper(painter: QPainter, start: QPointF, end: QPointF, text: str, ink: str = "caliper") -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(colour(ink), 1, Qt.PenStyle.DotLine))
    painter.drawLine(start, end)
    painter.setPen(QPen(colour(ink), 1.5))
    for point, arm in product((start, end), (QPointF(5, 0), QPointF(0, 5))):
        painter.drawLine(point - arm, point + arm)
    # Beyond the right or the top end, clear of the nodule.
    if abs(end.x() - start.x()) > abs(end.y() - start.y()):
        place = max(start, end, key=QPointF.x) + QPointF(12 + painter.fontMetrics().horizontalAdvance(text) / 2, 0)
    else:
        place = min(start, end, key=QPointF.y) - QPointF(0, 16)
    _paint_tag(painter, text, place)


def _paint_tag(painter: QPainter, text: str, centre: QPointF) -> None:
    if text:
        tag = QRectF(painter.fontMetrics().boundingRect(text)).adjusted(-4, -1, 4, 1)
        tag.moveCenter(centre)
        if 0 < (over := tag.right() - painter.window().right()) < tag.width():
            tag.translate(-over, 16)
        painter.fillRect(tag, QColor(0, 0, 0, 170))
        painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, text)
