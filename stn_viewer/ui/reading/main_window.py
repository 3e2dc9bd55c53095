"""The window: puts the panels together."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QSettings, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFrame, QMainWindow, QStackedWidget, QTabWidget, QWidget

from engine.imaging.geometry import Plane
from stn_viewer.ui.kit import dialogs
from stn_viewer.ui.kit.messages import Banner, StatusBar
from stn_viewer.ui.kit.shortcut_sheet import ShortcutSheet
from stn_viewer.ui.kit.widgets import button, column, label, row, scrolling
from stn_viewer.ui.pacs.dialogs import SearchSheet, SettingsSheet
from stn_viewer.ui.pacs.link import PacsLink
from stn_viewer.ui.reading.commands import commands, install
from stn_viewer.ui.reading.desk import Desk
from stn_viewer.ui.reading.feature_panel import FeaturePanel
from stn_viewer.ui.reading.history_panel import HistoryPanel
from stn_viewer.ui.reading.patient_bar import PatientBar
from stn_viewer.ui.reading.place_panel import PlacePanel
from stn_viewer.ui.reading.result_cards import ModelCard, ReaderCard
from stn_viewer.ui.reading.similar_panel import SimilarPanel
from stn_viewer.ui.reading.thyroid_map import ThyroidMap
from stn_viewer.ui.reporting.report_panel import ReportPanel
from stn_viewer.ui.reporting.reporter import Reporter
from stn_viewer.ui.studies.importer import Importer
from stn_viewer.ui.studies.worklist_panel import WorklistPanel
from stn_viewer.reading.box_editing import Grip
from stn_viewer.ui.viewer.canvas import Canvas, Tool
from stn_viewer.ui.viewer.filmstrip import Filmstrip
from stn_viewer.ui.viewer.navigator import ImageNavigator
from stn_viewer.ui.viewer.pane import Pane
from stn_viewer.workspace.layout import WINDOW_FILE

if TYPE_CHECKING:
    from stn_viewer.ui.labelling.window import AnnotatingWindow

_CARD_HEIGHT, _LEFT_WIDTH, _RIGHT_WIDTH = 166, 190, 434


class MainWindow(QMainWindow):
    def __init__(self, desk: Desk, *, demo: bool = False) -> None:
        super().__init__()
        self.desk, self.browser, self.importer = desk, ImageNavigator(desk), Importer(desk)
        self.demo = demo
        self.pacs = PacsLink(desk, self.importer)
        self.reporter = Reporter(desk, self.importer, self.pacs, self)
        # No patient's name: window titles end up in task switchers and screen shares.
        self.setWindowTitle("STN Viewer (synthetic demo)" if demo else "STN Viewer")
        self.worklist, self.map, self.banner = WorklistPanel(desk), ThyroidMap(desk), Banner(desk)
        self.patient, self.filmstrip = PatientBar(desk, self.use_tool), Filmstrip(desk, self.browser)
        self.panes = {plane: Pane(desk, self.browser, self.importer, plane) for plane in Plane}
        self.features, self.place, self.history = FeaturePanel(desk), PlacePanel(desk), HistoryPanel(desk)
        self.report, self.similar = ReportPanel(desk, self.reporter, self.pacs), SimilarPanel(desk)
        self.reader_card, self.model_card = ReaderCard(desk, self.reporter.sign), ModelCard(desk)
        self.annotating: AnnotatingWindow | None = None
        self.importer.table_offered.connect(lambda path: self.annotate().offer_import(path))
        self._lay_out()
        self.setStatusBar(StatusBar(desk, desk))
        self._actions = install(self, list(commands(self)))
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFocus()
        self._restore_layout()
        self.use_tool(Tool.BOX)
        for pane in self.panes.values():
            pane.calibrated.connect(lambda: self.use_tool(Tool.CALIPERS))
        desk.changed.connect(self._refresh)
        self._refresh()

    @property
    def canvas(self) -> Canvas:
        return self.panes[self.desk.active_plane].canvas

    def choose_files(self) -> None:
        dialogs.choose_files(self, "Open a nodule's views, a zip or a DICOMDIR", self.importer.open_paths, several=True)

    def choose_folder(self) -> None:
        dialogs.choose_folder(self, "Open a folder of studies", lambda folder: self.importer.open_paths([folder]))

    def annotate(self) -> "AnnotatingWindow":
        from stn_viewer.ui.labelling.window import AnnotatingWindow  # slow to import, and most readers never open it

        self.annotating = self.annotating or AnnotatingWindow(self.desk)
        self.annotating.begin()
        return self.annotating

    def search_worklist(self) -> None:
        self._left.show()
        self.worklist.search.setFocus()
        self.worklist.search.selectAll()

    def set_up_pacs(self) -> None:
        SettingsSheet(self.pacs, self).open()

    def search_pacs(self) -> None:
        (SearchSheet if self.pacs.settings else SettingsSheet)(self.pacs, self).open()

    def retrieve_priors(self) -> None:
        if self.desk.study:
            self.pacs.fetch(self.desk.study.summary.identity, itself=False)

    def use_tool(self, tool: Tool) -> None:
        for each, tool_button in self.patient.tools.items():
            tool_button.setChecked(each is tool)
        for pane in self.panes.values():
            pane.canvas.tool = tool
            pane.refresh()

    def nudge_box(self, grip: Grip, dx: int, dy: int) -> None:
        if self.canvas.box and self.canvas.overlays:  # never one that is out of sight
            self.desk.editor.nudge_box(grip, dx, dy)

    def take_proposed(self) -> None:
        panes = self.panes.values()
        if calipers := [each for pane in panes for each in pane.proposed_calipers()]:
            self.desk.editor.take_calipers(calipers)
        elif views := {pane.plane: view for pane in panes if (view := pane.proposed_view())}:
            self.desk.editor.take_boxes(views)
            if len(views) == 1 and not self.panes[self.desk.active_plane.other].canvas.box:
                self.desk.activate(self.desk.active_plane.other)

    def remove_drawing(self) -> None:
        if self.canvas.tool is Tool.CALIPERS and self.canvas.calipers:
            self.desk.editor.remove_calipers(self.desk.active_plane)
        elif self.canvas.tool is Tool.BOX and self.canvas.box:
            self.desk.editor.remove_box(self.desk.active_plane)

    def type_size(self) -> None:
        self.tabs.setCurrentIndex(0)
        self.place.sizes.start()

    def toggle_overlays(self) -> None:
        shown = not self.canvas.overlays
        for pane in self.panes.values():
            pane.canvas.overlays = shown
            pane.refresh()

    def toggle_worklist(self) -> None:
        self._left.setVisible(self._left.isHidden())

    def escape(self) -> None:
        self.setFocus()
        self.banner.hide()
        self.desk.explained = None
        self.canvas.cancel_drag()
        self.browser.back_to_nodule()

    def show_shortcuts(self) -> None:
        ShortcutSheet(self._actions, self).show()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dialogs.dropped_files(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        """One file on an empty pane joins the open nodule. Anything else opens afresh, and replaces nothing."""
        paths = dialogs.dropped_files(event.mimeData())
        for plane, pane in self.panes.items():
            over = pane.isVisible() and pane.rect().contains(pane.mapFrom(self, event.position().toPoint()))
            if over and len(paths) == 1 and plane not in self.desk.read.views:
                self.importer.open_view(plane, paths[0])
                break
        else:
            self.importer.open_paths(paths)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.desk.finish_typing() or (self.annotating and not self.annotating.close()):
            event.ignore()
            return
        self._layout.setValue("geometry", self.saveGeometry())
        self._layout.setValue("worklist", not self._left.isHidden())
        self._layout.sync()
        self.hide()  # a transfer may take a moment to end
        if self.annotating:
            self.annotating.shut_down()
        self.browser.pause()
        self.similar.shut_down()
        for part in (self.pacs, self.importer, self.browser.frames, self.desk):
            part.close()
        event.accept()

    def _restore_layout(self) -> None:
        self._layout = QSettings(str(self.desk.home / WINDOW_FILE), QSettings.Format.IniFormat)
        self._left.setHidden(not self._layout.value("worklist", True, bool))
        geometry = self._layout.value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            self.setGeometry(self.screen().availableGeometry())
            self.setWindowState(Qt.WindowState.WindowMaximized)

    def _lay_out(self) -> None:
        self._left = QWidget()
        self._left.setLayout(column(self.worklist, row(None, self.map, None), margin=6))
        self._left.setFixedWidth(_LEFT_WIDTH)

        self._welcome, self._reading = _welcome(self), QWidget()
        panes, cards = row(*self.panes.values()), row(self.reader_card, self.model_card)
        for index, card in enumerate((self.reader_card, self.model_card)):
            panes.setStretch(index, 1)
            cards.setStretch(index, 1)
            card.setFixedHeight(_CARD_HEIGHT)  # or longer words would move the image under a drag
        self._reading.setLayout(reading := column(self.patient, panes, self.filmstrip, spacing=4))
        reading.setStretchFactor(panes, 1)
        self._stage = QStackedWidget()
        self._stage.addWidget(self._welcome)
        self._stage.addWidget(self._reading)
        self.banner.lie_over(self._stage)
        middle = column(self._stage, cards, spacing=4, margin=4)
        middle.setStretchFactor(self._stage, 1)

        self.tabs = QTabWidget(documentMode=True)
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabs.setFixedWidth(_RIGHT_WIDTH)
        pages = {"Features": (self.features, self.place, None), "History": (self.history,), "Report": (self.report,)}
        for title, panels in (pages | {"Similar": (self.similar,)}).items():
            self.tabs.addTab(scrolling(*panels), title)
        self.setCentralWidget(body := QWidget())
        body.setLayout(row(self._left, middle, self.tabs, spacing=0))

    def _refresh(self) -> None:
        opened = self.desk.opened
        self._stage.setCurrentWidget(self._reading if opened or self.desk.first_look else self._welcome)
        self.banner.raise_()
        steps = {"Undo": opened.history.done, "Redo": opened.history.undone} if opened else {}
        for command, action in self._actions.items():
            if command.text in steps:
                action.setText(" ".join([command.text, *(change.label for change in steps[command.text][-1:])]))
                action.setEnabled(bool(steps[command.text]) and not self.desk.is_signed)
            else:
                action.setEnabled(opened is not None or not command.needs_read)


def _welcome(window: MainWindow) -> QWidget:
    ways = row(
        button("Open a folder…", window.choose_folder, "primary"),
        button("Open files…", window.choose_files),
        button("Search the PACS…", window.search_pacs),
        button("Review labels", window.annotate),
    )
    lines = (
        label("Open a study", "patient"),
        label("Drop a folder, a DICOMDIR or a zip here,", "muted"),
        label("or one nodule's views as DICOM, PNG or JPEG.", "muted"),
        ways,
    )
    page = QFrame()
    page.setProperty("role", "pane")
    page.setLayout(column(None, *(row(None, line, None) for line in lines), None, spacing=10))
    return page
