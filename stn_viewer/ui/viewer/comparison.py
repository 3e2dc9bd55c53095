"""A nodule beside its prior, plane by plane."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QGridLayout, QWidget

from engine.imaging.geometry import Plane
from engine.imaging.scan import Pixels
from stn_viewer.reading.follow_up import follow_up
from stn_viewer.reading.measuring import calipers_on, scale_of
from stn_viewer.reading.read import ReadView
from stn_viewer.reporting.wording import comparison
from stn_viewer.studies.records import Picture, Prior
from stn_viewer.ui.kit.widgets import label
from stn_viewer.ui.reading.desk import Desk
from stn_viewer.ui.viewer.canvas import Canvas

_Loaded = list[tuple[int, Plane, ReadView, Picture, Pixels]]


class Comparison(QDialog):
    """It closes when the read changes, so that it never shows another patient or an old size."""

    def __init__(self, desk: Desk, prior: Prior, parent: QWidget) -> None:
        super().__init__(parent)
        assert desk.study and desk.opened
        self.setWindowTitle("Prior and current")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(parent.size() * 0.85)
        self._desk, self._opened, self._reads = desk, desk.opened, (prior.read, desk.read)
        self.canvases: list[Canvas] = []
        summary = desk.study.summary
        self._grid = grid = QGridLayout(self)
        for side, title in enumerate((f"Prior, {prior.study_date}", f"Current, {summary.identity.study_date}")):
            grid.addWidget(label(title, "patient"), 0, side)
            grid.setColumnStretch(side, 1)
        course = follow_up(desk.study, desk.opened.number, desk.read)
        grid.addWidget(label(f"{summary.title}. {comparison(course)}", wrap=True), 3, 0, 1, 2)

        def load() -> _Loaded:
            loaded = []
            for side, (study_id, read) in enumerate(zip((prior.study_id, summary.study_id), reads, strict=True)):
                images = desk.workspace.images(study_id)
                for plane, view in read.views.items():
                    picture = images[view.image_id].open()
                    loaded.append((side, plane, view, picture, picture.scan.decode(view.frame)))
            return loaded

        reads, self._is_open = self._reads, True
        desk.background.run(load, self._show_views, desk.fail)
        desk.changed.connect(self._close_if_stale)

    def done(self, result: int) -> None:
        self._is_open = False
        super().done(result)

    def _close_if_stale(self) -> None:
        if self._desk.opened is not self._opened or self._desk.read != self._reads[1]:
            self.close()

    def _show_views(self, loaded: _Loaded) -> None:
        for side, plane, view, picture, pixels in loaded if self._is_open else ():
            self.canvases.append(canvas := Canvas())
            canvas.show_picture(picture, pixels)
            read = self._reads[side]
            canvas.box, canvas.calipers, canvas.mm_scale = (
                view.box,
                calipers_on(read, view.source),
                scale_of(read, picture),
            )
            self._grid.addWidget(canvas, line := 1 + list(Plane).index(plane), side)
            self._grid.setRowStretch(line, 1)
