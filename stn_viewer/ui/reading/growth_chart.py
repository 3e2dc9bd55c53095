"""A nodule's largest diameter at each of its scans."""

from datetime import date

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from engine.tirads import Size
from stn_viewer.ui.kit.theme import colour


class GrowthChart(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(190)
        self._scans: list[tuple[date, Size]] = []

    def present(self, scans: list[tuple[date, Size]]) -> None:
        """The earliest first."""
        self._scans = scans
        self.setVisible(len(scans) > 1)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        area = QRectF(self.rect()).adjusted(40, 52, -40, -26)
        first, last = self._scans[0][0], self._scans[-1][0]
        days, most = max((last - first).days, 1), max(size.tenths for _, size in self._scans)
        points = [  # up from zero, so that a small change looks small
            area.bottomLeft() + QPointF(area.width() * (day - first).days / days, -area.height() * size.tenths / most)
            for day, size in self._scans
        ]
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), colour("panel"))
            painter.setPen(colour("line"))
            painter.drawLine(area.bottomLeft(), area.bottomRight())
            painter.setPen(QPen(colour("reader"), 2))
            painter.setBrush(colour("reader"))
            painter.drawPolyline(points)
            for point in points:
                painter.drawEllipse(point, 3, 3)
            painter.setPen(colour("muted"))
            painter.drawText(8, 18, "Largest diameter")
            free_until = float(self.width())
            for (day, size), point in zip(reversed(self._scans), reversed(points), strict=True):
                words = QRectF(point.x() - 30, point.y() - 24, 60, 18)
                if words.right() <= free_until:  # of scans close together, the later is labelled
                    free_until = words.left()
                    painter.drawText(words, Qt.AlignmentFlag.AlignCenter, f"{size} mm")
                    words.moveTop(area.bottom() + 4)
                    painter.drawText(words, Qt.AlignmentFlag.AlignCenter, f"{day:%Y-%m}")
