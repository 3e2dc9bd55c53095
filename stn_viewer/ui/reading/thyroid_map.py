"""The study's nodules on the gland. A click on one selects it; a click elsewhere places the selected one."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from engine.assembly.records import Pole
from stn_viewer.reading.finding import Kind, Presence
from stn_viewer.reading.sessions.editor import Editor
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reporting import diagram
from stn_viewer.ui.kit.theme import colour

ZOOM = 1.6
_REACH = 9


class ThyroidMap(QWidget):
    def __init__(self, session: ReadingSession) -> None:
        super().__init__()
        self._session = session
        self.setFixedSize(int(diagram.SIDE * ZOOM), int(diagram.SIDE * ZOOM))
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("Click to place this nodule, or click another to go to it")
        session.changed.connect(lambda: self.update())

    def _markers(self) -> dict[int, diagram.Marker]:
        """By the finding's key."""
        markers, study = {}, self._session.study
        for key, finding in study.findings(Kind.NODULE).items() if study else ():
            assert study
            category = study.system.assess(finding.descriptors, finding.largest).category
            markers[key] = diagram.Marker(
                study.number(finding), finding.location, finding.pole, category.rank if category else 0
            )
        return markers

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, markers, findings = QPainter(self), self._markers(), self._session.read.findings.values()
        current = markers[self._session.key].number if self._session.key in markers else None
        absent = [
            str(each.location) for each in findings if each.kind is Kind.LOBE and each.presence is Presence.REMOVED
        ]
        painter.scale(ZOOM, ZOOM)
        diagram.paint_diagram(painter, list(markers.values()), colour("raised"), colour("faint"), current, absent)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        at, markers = event.position() / ZOOM, self._markers()
        centres = diagram.marker_centres(list(markers.values()))
        for key, marker in markers.items():
            near = marker.number in centres and (centres[marker.number] - at).manhattanLength() < _REACH
            if near and key != self._session.key:
                self._session.select(key)
                return
        if self._session.finding.kind is Kind.NODULE:
            location, pole = diagram.place_at(at.x(), at.y())
            Editor(self._session).set_location(location, Pole(pole) if pole else None)
