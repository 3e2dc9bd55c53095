"""The study's nodules on the gland. A click on one selects it; a click elsewhere places the open one."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from stn_viewer.reading.read import Read
from stn_viewer.reporting import diagram
from stn_viewer.ui.kit.theme import colour
from stn_viewer.ui.reading.desk import Desk

ZOOM = 1.6
_REACH = 9


class ThyroidMap(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.setFixedSize(int(diagram.SIDE * ZOOM), int(diagram.SIDE * ZOOM))
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("Click to place this nodule, or click another to go to it")
        desk.changed.connect(self.update)

    def _reads(self) -> dict[int, Read]:
        return {nodule.number: nodule.read for nodule in self._desk.study.present} if self._desk.study else {}

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, opened = QPainter(self), self._desk.opened
        painter.scale(ZOOM, ZOOM)
        diagram.paint_diagram(
            painter, self._reads(), colour("raised"), colour("faint"), opened.number if opened else None
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not (study := self._desk.study):
            return
        at, centres = event.position() / ZOOM, diagram.marker_centres(self._reads())
        for nodule in study.present:
            near = nodule.number in centres and (centres[nodule.number] - at).manhattanLength() < _REACH
            if near and nodule is not self._desk.opened:
                self._desk.select(nodule)
                return
        self._desk.editor.set_location(*diagram.place_at(at.x(), at.y()))
