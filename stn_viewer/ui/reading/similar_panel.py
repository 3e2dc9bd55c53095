"""The confirmed nodules that look most like the open one."""

from itertools import zip_longest

from PySide6.QtGui import QHideEvent, QPixmap, QShowEvent
from PySide6.QtWidgets import QWidget

from stn_viewer.labelling.similar import MOST_SHOWN, Likeness, SimilarNodules
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reporting.qt_images import as_qimage
from stn_viewer.ui.kit.widgets import column, label, row


class SimilarPanel(QWidget):
    def __init__(self, session: ReadingSession) -> None:
        super().__init__()
        self.similar = SimilarNodules(session)
        self.status = label(role="muted", wrap=True)
        self.rows = [_Row() for _ in range(MOST_SHOWN)]
        self.setLayout(column(self.status, *self.rows, None))
        self.similar.changed.connect(self._refresh)

    def shut_down(self) -> None:
        self.similar.close()

    def showEvent(self, event: QShowEvent) -> None:
        self.similar.want(True)

    def hideEvent(self, event: QHideEvent) -> None:
        self.similar.want(False)

    def _refresh(self) -> None:
        self.status.setText(self.similar.status)
        for each, likeness in zip_longest(self.rows, self.similar.found):
            each.present(likeness)


class _Row(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.picture, self.level, self.description = label(), label(role="heading"), label(role="muted", wrap=True)
        self.setLayout(layout := row(self.picture, column(self.level, self.description, None, spacing=2), spacing=10))
        layout.setStretch(1, 1)
        self.hide()

    def present(self, likeness: Likeness | None) -> None:
        self.setVisible(likeness is not None)
        if likeness:
            self.picture.setPixmap(QPixmap.fromImage(as_qimage(likeness.picture)))
            self.level.setText(likeness.level)
            self.description.setText(likeness.description)
