"""Drawing a box, its handles and its size, in screen pixels so that zoom does not thicken them."""

from itertools import product

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from stn_viewer.ui.theme import colour

_HANDLE = 3.0


def paint_box(painter: QPainter, rect: QRectF, text: str, *, active: bool) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (QPen(QColor(0, 0, 0, 150), 3), QPen(colour("reader"), 1.4)):
        painter.setPen(pen)
        painter.drawRect(rect)
    if active:
        xs, ys = (rect.left(), rect.center().x(), rect.right()), (rect.top(), rect.center().y(), rect.bottom())
        for point in (QPointF(x, y) for x, y in product(xs, ys)):
            if point != rect.center():
                painter.fillRect(QRectF(point, point).adjusted(-_HANDLE, -_HANDLE, _HANDLE, _HANDLE), colour("reader"))
    if text:
        tag = QRectF(painter.fontMetrics().boundingRect(text)).adjusted(-4, -1, 4, 1)
        tag.moveCenter(QPointF(rect.center().x(), rect.bottom() + tag.height() / 2 + 7))
        painter.fillRect(tag, QColor(0, 0, 0, 170))
        painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, text)
