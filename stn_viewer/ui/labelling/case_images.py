"""All the views of the open case, each with its box."""

from functools import partial

from PySide6.QtWidgets import QFrame, QGridLayout, QWidget

from engine.imaging.geometry import Box
from stn_viewer.ui.kit.widgets import column, label, row
from stn_viewer.ui.labelling.annotator import Annotator, Loaded
from stn_viewer.ui.viewer.canvas import Canvas


class CaseImages(QWidget):
    def __init__(self, annotator: Annotator) -> None:
        super().__init__()
        self._annotator = annotator
        self._shown: Loaded | None = None
        self._panes: list[_Pane] = []
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(4)
        self._overlays = True
        for _ in range(2):
            self._add_pane()
        annotator.changed.connect(self._refresh)

    @property
    def canvases(self) -> list[Canvas]:
        return [pane.canvas for pane in self._panes if not pane.isHidden()]

    def reset(self) -> None:
        for canvas in self.canvases:
            canvas.reset()

    def toggle_overlays(self) -> None:
        self._overlays = not self._overlays
        self._refresh()

    def _add_pane(self) -> None:
        pane, place = _Pane(), len(self._panes)
        pane.canvas.box_dragged.connect(partial(self._drag, place))
        pane.canvas.box_dropped.connect(partial(self._annotator.set_box, place))
        self._panes.append(pane)

    def _drag(self, place: int, box: Box | None) -> None:
        saved = self._shown.opened.draft.boxes[place] if self._shown and place < len(self._shown.images) else None
        self._panes[place].canvas.box = box or saved

    def _refresh(self) -> None:
        if (loaded := self._annotator.current) is not self._shown:
            self._shown = loaded
            self._lay_out(loaded)
        for pane, box in zip(self._panes, loaded.opened.draft.boxes if loaded else (), strict=False):
            pane.canvas.box, pane.canvas.overlays = box, self._overlays
            pane.hint.setText("" if box else "Drag a box around the nodule.")
            pane.canvas.update()

    def _lay_out(self, loaded: Loaded | None) -> None:
        images = loaded.images if loaded else []
        while len(self._panes) < len(images):
            self._add_pane()
        across = 2 if len(images) <= 4 else 3
        for place, pane in enumerate(self._panes):
            pane.canvas.cancel_drag()  # a drag begun on one case must not end on another
            self._grid.addWidget(pane, *divmod(place, across))
            pane.setVisible(place < len(images))
            if loaded and place < len(images):
                picture, pixels = images[place]
                plane = loaded.opened.case.views[place].plane
                pane.title.setText(plane.capitalize() if plane else f"View {place + 1}")
                pane.canvas.show_picture(picture, pixels)
                pane.canvas.mm_scale = picture.scan.scale


class _Pane(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "pane")
        self.canvas, self.title, self.hint = Canvas(), label(role="heading"), label(role="small")
        self.canvas.editable = self.canvas.active = True
        self.setLayout(column(row(self.title, None, self.hint, margin=4), self.canvas, spacing=0, margin=1))
