"""The images of the reading window, with their tools."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QPoint, QSettings, Qt, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QApplication, QMenu, QPushButton, QWidget

from engine.imaging.geometry import Plane
from stn_viewer.reading.finding import Finding
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.ui.kit.commands import Command
from stn_viewer.ui.kit.messages import StatusBar
from stn_viewer.ui.kit.widgets import ElidedLabel, button, column, label, row
from stn_viewer.ui.viewer.canvas import Canvas
from stn_viewer.ui.viewer.commands import LAYOUT_KEYS, TOOL_KEYS, ViewerCommands
from stn_viewer.ui.viewer.gestures import Tool
from stn_viewer.ui.viewer.stage import Stage
from stn_viewer.viewing.navigator import PRIOR, ImageNavigator, Layout
from stn_viewer.workspace.layout import WINDOW_FILE


class ImageWindow(QWidget):
    """The images on a second monitor. It never takes the keyboard, so every key works as it does without it."""

    closed = Signal()

    def __init__(self, session: ReadingSession, parent: QWidget) -> None:
        flags = Qt.WindowType.Tool | Qt.WindowType.WindowDoesNotAcceptFocus
        super().__init__(parent, flags)
        self.setWindowTitle("STN Viewer images")
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.patient, self.status = ElidedLabel("patient"), StatusBar(session.station, session)
        self.body = column(self.patient, self.status, spacing=3, margin=4)
        self.setLayout(self.body)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closed.emit()


class Viewer(QWidget):
    def __init__(self, session: ReadingSession, open_view: Callable[[Plane, Path], None]) -> None:
        super().__init__()
        self.session, self.navigator = session, ImageNavigator(session)
        self.stage = Stage(self.navigator, open_view)
        self.panes, self.filmstrip = self.stage.panes, self.stage.filmstrip
        self.tool, self.overlays = Tool.BOX, True
        self.image_window = ImageWindow(session, self)
        self.image_window.closed.connect(self._bring_back)
        self._settings = QSettings(str(session.station.home / WINDOW_FILE), QSettings.Format.IniFormat)
        if self._settings.value("one_image", False, bool):
            self.navigator.layout = self.navigator.pane_layout = Layout.ONE
        self.navigator.frames.finds_scan_areas = bool(self._settings.value("scan_area", False, bool))
        self._lay_out()
        for pane in self.panes.values():
            pane.calibrated.connect(partial(self.use_tool, Tool.CALIPERS))
        for each in (*self.panes.values(), self.stage.prior):
            each.pressed.connect(self._take_keyboard)
        self.navigator.drawing_reverted.connect(self._show_overlays)
        self.navigator.changed.connect(self._refresh)
        self.navigator.changed.emit()

    @property
    def canvas(self) -> Canvas:
        """That of the pane which the keys act on."""
        slot = self.navigator.slot
        return (self.stage.prior if slot == PRIOR else self.panes[slot]).canvas

    @property
    def is_loading(self) -> bool:
        return self.navigator.is_loading_prior or any(pane.is_loading for pane in self.stage.every_pane)

    @property
    def is_detached(self) -> bool:
        return self._body.parent() is self.image_window

    def commands(self) -> Iterator[Command]:
        return iter(ViewerCommands(self))

    def shut_down(self) -> None:
        self.navigator.pause()
        self.navigator.frames.close()
        self.image_window.close()
        self._settings.setValue("one_image", self.navigator.pane_layout is Layout.ONE)
        self._settings.setValue("scan_area", self.navigator.frames.finds_scan_areas)
        self._settings.sync()

    def escape(self) -> None:
        """Abandon a drag if there is one. Otherwise go back to the finding's own views."""
        self.image_window.status.banner.dismiss()
        if self.canvas.is_drawing:
            self.canvas.cancel_drag()
        else:
            self.navigator.back_to_finding()

    def empty_plane_at(self, point: QPoint) -> Plane | None:
        """The plane that a file dropped at this point of the screen would become a view of."""
        for plane in Plane if self.session.study else ():
            for widget in (self.panes[plane], self.stage.tabs[plane]):
                over = widget.isVisible() and widget.rect().contains(widget.mapFromGlobal(point))
                if over and plane not in self.session.finding.views:
                    return plane
        return None

    def compare(self, study_id: int, finding: Finding | None = None) -> None:
        self.navigator.compare(study_id, finding)

    def show_image(self, image_id: int, frame: int | None = None) -> None:
        self.navigator.reveal(image_id, frame)

    def use_tool(self, tool: Tool) -> None:
        self.tool = tool
        self._dress_canvases()

    def toggle_overlays(self) -> None:
        self.overlays = not self.overlays
        self._dress_canvases()

    def toggle_scan_area(self) -> None:
        self.navigator.frames.finds_scan_areas ^= True
        for pane in self.stage.every_pane:
            pane.canvas.reset()
        self.navigator.changed.emit()

    def toggle_image_window(self) -> None:
        window = self.image_window
        if self.is_detached:
            window.close()
            return
        window.status.banner.dismiss()
        window.body.insertWidget(1, self._body, 1)
        geometry = self._settings.value("image_window")
        if not (isinstance(geometry, QByteArray) and window.restoreGeometry(geometry)):
            others = [screen for screen in QApplication.screens() if screen is not self.screen()]
            room = (others[0] if others else self.screen()).availableGeometry()
            # With no other screen it leaves the answers in sight.
            window.setGeometry(room.adjusted(4, 30, -4 if others else -room.width() // 3, -4))
        window.show()
        self._away.show()
        self._refresh()

    def _bring_back(self) -> None:
        if self.is_detached:
            self._settings.setValue("image_window", self.image_window.saveGeometry())
            self._away.hide()
            self._home.addWidget(self._body, 1)
            self._refresh()

    def _show_overlays(self) -> None:
        if not self.overlays:
            self.toggle_overlays()

    def _take_keyboard(self) -> None:
        """A click on an image ends typing, so that the keys are commands again."""
        if self.is_detached:
            self.window().activateWindow()
        self.window().setFocus()

    def _dress_canvases(self) -> None:
        for pane in (*self.panes.values(), self.stage.prior):
            pane.canvas.cancel_drag()
            pane.canvas.tool, pane.canvas.overlays = self.tool, self.overlays
        self.navigator.changed.emit()

    def _lay_out(self) -> None:
        navigator = self.navigator
        self.tools = {tool: _switch(tool, partial(self.use_tool, tool), key) for tool, key in TOOL_KEYS.items()}
        self.layouts = {
            each: _switch(each, partial(navigator.use_layout, each), key) for each, key in LAYOUT_KEYS.items()
        }
        self.scan_area = _switch("Scan area", self.toggle_scan_area, "Zoom to the scan area (End)")
        self.priors = _switch("Prior…", self._offer_priors, "Another study of this patient, beside this one")
        self.second_screen = _switch("Detach", self.toggle_image_window, "The images in a window of their own (F12)")
        self.unviewed = ElidedLabel("small")
        views = row(self.scan_area, self.priors, self.second_screen, spacing=2)
        bar = row(
            row(*self.tools.values(), spacing=2),
            self.unviewed,
            None,
            row(*self.layouts.values(), spacing=2),
            views,
            spacing=8,
        )
        self._body, self._away = QWidget(), QWidget()
        self._body.setLayout(body := column(bar, self.stage, spacing=3))
        body.setStretch(1, 1)
        words = (
            label("The images are in a window of their own.", "muted"),
            button("Bring them back [F12]", self.toggle_image_window),
        )
        self._away.setLayout(column(None, *(row(None, each, None) for each in words), None))
        self._away.hide()
        self._home = column(self._away, self._body)
        self.setLayout(self._home)

    def _offer_priors(self) -> None:
        self._refresh()
        menu = QMenu(self.priors)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for each in reversed(self.session.study.other_studies if self.session.study else ()):
            words = str(each.identity.study_date or "Undated"), each.details.description, each.status
            menu.addAction(" · ".join(filter(None, words)).replace("&", "&&"), partial(self.compare, each.study_id))
        if self.navigator.prior:
            menu.addAction("None", self.navigator.close_prior)
        menu.popup(self.priors.mapToGlobal(self.priors.rect().bottomLeft()))

    def _refresh(self) -> None:
        navigator, study = self.navigator, self.session.study
        for tool, each in self.tools.items():
            each.setChecked(tool is self.tool)
            each.setEnabled(self.session.can_edit or (tool in (Tool.RULER, Tool.BOX) and bool(study)))
        for layout, each in self.layouts.items():
            each.setChecked(layout is navigator.layout and not navigator.prior)
        self.scan_area.setChecked(navigator.frames.finds_scan_areas)
        self.priors.setChecked(bool(navigator.prior))
        self.priors.setEnabled(bool(study and study.other_studies))
        self.second_screen.setChecked(self.is_detached)
        self.unviewed.setText(f"● {count} not looked at" if (count := len(navigator.unviewed())) else "")
        if self.is_detached:
            words = (study.summary.title, study.summary.identity.patient_id, str(study.day or "")) if study else ()
            self.image_window.patient.setText(" · ".join(filter(None, words)))


def _switch(text: str, action: Callable[[], object], tip: str) -> QPushButton:
    widget = button(text, action, "tool", tip)
    widget.setCheckable(True)
    return widget
