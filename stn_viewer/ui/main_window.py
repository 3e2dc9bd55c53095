"""The window: puts the panels together."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFrame, QMainWindow, QScrollArea, QStackedWidget, QWidget

from engine.imaging.geometry import Plane
from stn_viewer.ui.box_canvas import BoxCanvas
from stn_viewer.ui.commands import commands, install
from stn_viewer.ui.desk import Desk
from stn_viewer.ui.dialogs import choose_files, dropped_files
from stn_viewer.ui.feature_panel import FeaturePanel
from stn_viewer.ui.messages import Banner, StatusBar
from stn_viewer.ui.pane import Pane
from stn_viewer.ui.patient_bar import PatientBar
from stn_viewer.ui.place_panel import PlacePanel
from stn_viewer.ui.result_cards import ModelCard, ReaderCard
from stn_viewer.ui.shortcut_sheet import ShortcutSheet
from stn_viewer.ui.widgets import button, column, label, row
from stn_viewer.ui.worklist_panel import WorklistPanel

_CARD_HEIGHT = 158


class MainWindow(QMainWindow):
    def __init__(self, desk: Desk, *, demo: bool = False) -> None:
        super().__init__()
        self.desk = desk
        # No patient's name: window titles end up in task switchers and screen shares.
        self.setWindowTitle("STN Viewer (synthetic demo)" if demo else "STN Viewer")
        self.worklist, self.patient, self.banner = WorklistPanel(desk), PatientBar(desk), Banner(desk)
        self.panes = {plane: Pane(desk, plane) for plane in Plane}
        self.features, self.place = FeaturePanel(desk), PlacePanel(desk)
        self.reader_card, self.model_card = ReaderCard(desk), ModelCard(desk)
        self._lay_out()
        self.setStatusBar(StatusBar(desk))
        self._actions = install(self, list(commands(self)))
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFocus()
        self.setGeometry(self.screen().availableGeometry())
        self.setWindowState(Qt.WindowState.WindowMaximized)
        desk.changed.connect(self._refresh)
        self._refresh()

    @property
    def canvas(self) -> BoxCanvas:
        return self.panes[self.desk.active_plane].canvas

    def choose_files(self) -> None:
        choose_files(self, "Open one nodule's transverse and longitudinal views", self.desk.open_files, several=True)

    def toggle_overlays(self) -> None:
        shown = not self.canvas.overlays
        for pane in self.panes.values():
            pane.show_overlays(shown)

    def toggle_worklist(self) -> None:
        self.worklist.setVisible(not self.worklist.isVisible())

    def escape(self) -> None:
        self.banner.hide()
        self.canvas.cancel_drag()

    def show_shortcuts(self) -> None:
        ShortcutSheet(self._actions, self).show()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_files(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        """One file on an empty pane joins the open read. Anything else starts a new one, and replaces nothing."""
        paths = dropped_files(event.mimeData())
        for plane, pane in self.panes.items():
            over = pane.isVisible() and pane.rect().contains(pane.mapFrom(self, event.position().toPoint()))
            if over and len(paths) == 1 and plane not in self.desk.read.views:
                self.desk.open_view(plane, paths[0])
                break
        else:
            self.desk.open_files(paths)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.desk.close()
        event.accept()

    def _lay_out(self) -> None:
        self._welcome, self._reading = _welcome(self), QWidget()
        panes = row(*self.panes.values())
        for index in range(panes.count()):
            panes.setStretch(index, 1)
        self._reading.setLayout(column(self.patient, panes))
        self._stage = QStackedWidget()
        self._stage.addWidget(self._welcome)
        self._stage.addWidget(self._reading)
        self.banner.lie_over(self._stage)

        cards = row(self.reader_card, self.model_card)
        for index, card in enumerate((self.reader_card, self.model_card)):
            cards.setStretch(index, 1)
            card.setFixedHeight(_CARD_HEIGHT)
        answers = QWidget()
        answers.setLayout(column(self.features, self.place, None, spacing=12, margin=8))
        side = QScrollArea(widgetResizable=True)
        side.setFrameShape(QFrame.Shape.NoFrame)
        side.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        side.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        side.setWidget(answers)
        side.setFixedWidth(max(answers.sizeHint().width(), 420) + side.verticalScrollBar().sizeHint().width())
        self.setCentralWidget(body := QWidget())
        body.setLayout(row(self.worklist, column(self._stage, cards, margin=4), side, spacing=0))

    def _refresh(self) -> None:
        opened = self.desk.opened
        self._stage.setCurrentWidget(self._reading if opened else self._welcome)
        self.banner.raise_()
        steps = {"Undo": opened.history.done, "Redo": opened.history.undone} if opened else {}
        for command, action in self._actions.items():
            if command.text in steps:
                action.setText(" ".join([command.text, *(change.label for change in steps[command.text][-1:])]))
            action.setEnabled(bool(steps.get(command.text, opened or not command.needs_read)))


def _welcome(window: MainWindow) -> QWidget:
    lines = (
        label("Open a nodule", "patient"),
        label("Drop its transverse and longitudinal views here: DICOM, PNG or JPEG.", "muted"),
        label("One view alone works, and so does a split screen.", "muted"),
        button("Open views… [Ctrl+O]", window.choose_files),
    )
    page = QFrame()
    page.setProperty("role", "pane")
    page.setLayout(column(None, *(row(None, line, None) for line in lines), None, spacing=10))
    return page
