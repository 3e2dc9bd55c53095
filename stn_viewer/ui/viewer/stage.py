"""The panes, the grid and the filmstrip, arranged so that the images are as large as the room allows."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractButton, QBoxLayout, QSizePolicy, QWidget

from engine.imaging.geometry import Plane
from stn_viewer.ui.kit.theme import colour
from stn_viewer.ui.kit.widgets import column, row
from stn_viewer.ui.viewer.filmstrip import THICKNESS, CineBar, Filmstrip
from stn_viewer.ui.viewer.grid import Grid
from stn_viewer.ui.viewer.study_panes import PlanePane, PriorPane, StudyPane
from stn_viewer.viewing.navigator import PRIOR, ImageNavigator, Layout

_USUAL_SHAPE = 4 / 3  # of a scanner's screen. One fixed shape keeps the panes still from image to image
_PANE_TRIM_PX = 40  # its header and hint
_Direction = QBoxLayout.Direction


class PlaneTab(QAbstractButton):
    """Stands at the edge for the plane whose pane is not on screen."""

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Expanding)
        self.setFixedWidth(20)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), colour("raised" if self.underMouse() else "panel"))
            painter.setPen(colour("muted"))
            painter.rotate(90)
            painter.drawText(0, -self.width(), self.height(), self.width(), Qt.AlignmentFlag.AlignCenter, self.text())


class Stage(QWidget):
    def __init__(self, navigator: ImageNavigator, open_view: Callable[[Plane, Path], None]) -> None:
        super().__init__()
        self._navigator, session = navigator, navigator.session
        self.panes = {plane: PlanePane(navigator, plane, open_view) for plane in Plane}
        self.prior, self.grid = PriorPane(navigator), Grid(navigator)
        self.filmstrip, self.cine = Filmstrip(navigator), CineBar(navigator)
        self.tabs = {plane: PlaneTab() for plane in Plane}
        for plane, tab in self.tabs.items():
            tab.clicked.connect(partial(self._turn_to, plane))
        self._images = row(self.prior, *self.panes.values(), self.grid, spacing=4)
        for index, each in enumerate((self.prior, *self.panes.values(), self.grid)):
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)  # words never resize a pane
            self._images.setStretch(index, 1)
        framed = row(self.tabs[Plane.TRANSVERSE], self._images, self.tabs[Plane.LONGITUDINAL], spacing=3)
        self._whole = column(shown := column(framed, self.cine, spacing=3), self.filmstrip, spacing=3)
        shown.setStretch(0, 1)
        self._whole.setStretch(0, 1)
        self.setLayout(self._whole)
        self.setMinimumSize(320, 240)
        self._upright = False
        navigator.changed.connect(self.refresh)
        session.dragged.connect(self._follow_drag)
        session.finder.changed.connect(self._refresh_panes)
        session.suggester.changed.connect(self._follow_suggestion)

    @property
    def open_panes(self) -> list[PlanePane]:
        return [pane for plane, pane in self.panes.items() if plane in self._navigator.open_slots]

    @property
    def every_pane(self) -> list[StudyPane]:
        return [*self.panes.values(), self.prior, *self.grid.tiles]

    def refresh(self) -> None:
        navigator, session = self._navigator, self._navigator.session
        slots, in_grid = navigator.open_slots, navigator.layout is Layout.GRID and bool(session.study)
        for pane in (self.prior, *self.panes.values()):
            pane.setVisible(pane.slot in slots)
        self.grid.setVisible(in_grid)
        for plane, tab in self.tabs.items():
            is_there = plane in session.saved_finding.views
            tab.setText(f"{plane.capitalize()} [Space]" if is_there else f"Add the {plane} view [Space]")
            tab.setVisible(bool(session.study or session.first_look) and not in_grid and plane not in slots)
        self.filmstrip.setVisible(any(len(study) > 1 for study in navigator.frame_counts()))
        self._arrange()
        self.prior.canvas.match(self.panes[session.active_plane].canvas if PRIOR in slots else None)
        self._refresh_panes()
        if in_grid:
            self._whole.activate()
            self.grid.refresh()
        for tile in () if in_grid else self.grid.tiles:
            tile.clear()
        self.filmstrip.refresh()
        self.cine.refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _turn_to(self, plane: Plane) -> None:
        self._navigator.activate(plane)

    def _refresh_panes(self) -> None:
        """One that is off screen holds nothing, so no key can act on it."""
        slots = self._navigator.open_slots
        panes: tuple[PlanePane | PriorPane, ...] = (*self.panes.values(), self.prior)
        for pane in panes:
            if pane.slot in slots:
                pane.refresh()
            else:
                pane.canvas.cancel_drag()
                pane.clear()

    def _follow_drag(self, plane: Plane) -> None:
        for pane in self.open_panes:
            if pane.plane_shown is plane:
                pane.refresh()

    def _follow_suggestion(self) -> None:
        if self._navigator.session.explained:
            self._refresh_panes()

    def _arrange(self) -> None:
        """Two panes stand side by side or one over the other, and the filmstrip lies under them or beside them."""
        count = len(self._navigator.open_slots)
        shapes = [(2, 2)] if not count else [(count, 1), (1, count)]

        def image_width(choice: tuple[bool, tuple[int, int]]) -> float:
            upright, (columns, rows) = choice
            width, height = self.width(), self.height()
            if not self.filmstrip.isHidden():
                width, height = (width - THICKNESS.width(), height) if upright else (width, height - THICKNESS.height())
            return min(width / columns, (height / rows - _PANE_TRIM_PX) * _USUAL_SHAPE)

        upright, (_, rows) = max(((side, shape) for side in (False, True) for shape in shapes), key=image_width)
        self._images.setDirection(_Direction.TopToBottom if rows > 1 else _Direction.LeftToRight)
        if upright != self._upright:
            self._upright = upright
            self.filmstrip.set_upright(upright)
            self._whole.setDirection(_Direction.RightToLeft if upright else _Direction.TopToBottom)
