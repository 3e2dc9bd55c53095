"""The reading window: puts the panels together."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QSettings, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFrame, QMainWindow, QStackedWidget, QTabWidget, QWidget

from stn_viewer.reading.read import Patch
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.ui.kit import dialogs
from stn_viewer.ui.kit.commands import Command, CommandTable
from stn_viewer.ui.kit.messages import StatusBar
from stn_viewer.ui.kit.shortcut_sheet import ShortcutSheet
from stn_viewer.ui.kit.widgets import button, column, label, row, scrolling
from stn_viewer.ui.reading.commands import reading_commands
from stn_viewer.ui.reading.finding_panel import FindingPanel
from stn_viewer.ui.reading.history_panel import HistoryPanel
from stn_viewer.ui.reading.offer_bar import OfferBar
from stn_viewer.ui.reading.patient_bar import PatientBar
from stn_viewer.ui.reading.result_cards import ModelCard, ReaderCard
from stn_viewer.ui.reading.similar_panel import SimilarPanel
from stn_viewer.ui.reading.thyroid_map import ThyroidMap
from stn_viewer.ui.reporting.report_panel import ReportPanel
from stn_viewer.ui.studies.panel import StudiesPanel
from stn_viewer.ui.viewer.viewer import Viewer
from stn_viewer.workspace.layout import WINDOW_FILE

if TYPE_CHECKING:
    from stn_viewer.ui.labelling.window import LabellingWindow

FEATURES_TAB, HISTORY_TAB, REPORT_TAB, SIMILAR_TAB = range(4)
_CARD_HEIGHT, _LEFT_WIDTH, _RIGHT_WIDTH = 146, 190, 434
_KEYS_ARE_OFF = "Answer keys work only on the Features tab (Ctrl+1). To type, click in a text box first."


class MainWindow(QMainWindow):
    def __init__(self, session: ReadingSession, *, demo: bool = False) -> None:
        super().__init__()
        self.session, self.demo = session, demo
        # No patient's name: window titles end up in task switchers and screen shares.
        self.setWindowTitle("STN Viewer (synthetic demo)" if demo else "STN Viewer")
        self.studies, self.map = StudiesPanel(session), ThyroidMap(session)
        self.patient, self.viewer = PatientBar(session), Viewer(session, self.studies.open_view)
        self.offers, self.features = OfferBar(session, self.viewer), FindingPanel(session)
        self.history = HistoryPanel(session, self.viewer.compare)
        self.report, self.similar = ReportPanel(session), SimilarPanel(session)
        self.reader_card, self.model_card = ReaderCard(session, self.report.sign), ModelCard(session)
        self.question = dialogs.QuestionSheet(session, self)
        self.labelling: LabellingWindow | None = None
        self._lay_out()
        self.setStatusBar(status := StatusBar(session.station, session))
        self.banner = status.banner
        self.commands = CommandTable(
            self, self._all_commands(), session.problem.emit, self._why_answers_hidden, session.checkpoint
        )
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFocus()
        self._restore_layout()
        self.studies.table_offered.connect(lambda path: self.annotate().offer_import(path))
        session.reverted.connect(self._show_reverted)
        session.changed.connect(self._refresh)
        self._refresh()

    def annotate(self) -> "LabellingWindow":
        from stn_viewer.ui.labelling.window import LabellingWindow  # slow to import, and most readers never open it

        self.labelling = self.labelling or LabellingWindow(self.session.station)
        self.labelling.begin()
        return self.labelling

    def escape(self) -> None:
        self.setFocus()
        self.banner.dismiss()
        self.viewer.escape()
        self.session.explain(None)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dialogs.dropped_files(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        """One file on an empty pane joins the selected finding. Anything else opens afresh, and replaces nothing."""
        paths = dialogs.dropped_files(event.mimeData())
        if len(paths) == 1 and (plane := self.viewer.empty_plane_at(self.mapToGlobal(event.position().toPoint()))):
            self.studies.open_view(plane, paths[0])
        else:
            self.studies.open_paths(paths)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.session.finish_typing() or (self.labelling and not self.labelling.close()):
            event.ignore()
            return
        self._layout.setValue("geometry", self.saveGeometry())
        self._layout.setValue("worklist", not self._left.isHidden())
        self._layout.setValue("cards", not self._cards.isHidden())
        self._layout.sync()
        self.hide()  # a transfer may take a moment to end
        for part in (self.labelling, self.similar, self.report, self.viewer, self.studies):
            if part:
                part.shut_down()
        self.session.station.close()
        event.accept()

    def _all_commands(self) -> list[Command]:
        session, station = self.session, self.session.station

        def starting() -> str:
            return "" if station.is_ready else "The workspace is still opening."

        own = [
            Command("quit", "File", "Quit", "Ctrl+Q", self.close),
            Command(
                "size.type", "Finding", "Type the size", "M", self._type_size, lambda: session.why_not_editable, True
            ),
            Command(
                "prior.type",
                "Finding",
                "Type an earlier scan",
                "Ctrl+H",
                self._type_prior,
                lambda: session.why_not_editable,
            ),
            Command("prior.compare", "Finding", "Beside its prior", "Ctrl+B", self.history.show_comparison),
            Command("worklist.toggle", "View", "Worklist", "F2", lambda: self._left.setVisible(self._left.isHidden())),
            Command("images.larger", "View", "Larger images", "F11", self._toggle_larger_images),
            *(self._tab_command(tab) for tab in range(self.tabs.count())),
            Command("escape", "View", "Dismiss, or go back", "Esc", self.escape),
            Command("labelling", "Labels", "Review labels", "F6", self.annotate, starting),
            Command("blind", "Labels", "Blind mode", "F7", lambda: session.set_blind(not station.blind), starting),
            Command("help.keys", "Help", "Mouse and keys", "F1", self._show_shortcuts),
            Command("model.restart", "Help", "Restart the model", "", station.model.start, starting),
        ]
        parts = (self.studies, self.offers, self.viewer, self.report)
        return [*reading_commands(session, self), *(each for part in parts for each in part.commands()), *own]

    def _tab_command(self, tab: int) -> Command:
        title = self.tabs.tabText(tab)
        return Command(f"tab.{title.lower()}", "View", f"{title} tab", f"Ctrl+{tab + 1}", lambda: self._show_tab(tab))

    def _show_tab(self, tab: int) -> None:
        self.tabs.setCurrentIndex(tab)
        self.setFocus()

    def _toggle_larger_images(self) -> None:
        """The level stays on the finding's tab, and the suggestions beside the answers."""
        larger = not self._cards.isHidden()
        self._cards.setHidden(larger)
        self._left.setHidden(larger)

    def _why_answers_hidden(self) -> str:
        return "" if self.tabs.currentIndex() == FEATURES_TAB else _KEYS_ARE_OFF

    def _show_reverted(self, patch: Patch) -> None:
        """Undo never changes what the reader cannot see."""
        if patch.neck:
            self.tabs.setCurrentIndex(REPORT_TAB)
        elif self.tabs.currentIndex() != HISTORY_TAB:
            self.tabs.setCurrentIndex(FEATURES_TAB)

    def _type_size(self) -> None:
        self.tabs.setCurrentIndex(FEATURES_TAB)
        self.features.place.sizes.start()

    def _type_prior(self) -> None:
        self.tabs.setCurrentIndex(HISTORY_TAB)
        self.history.outside.start()

    def _show_shortcuts(self) -> None:
        ShortcutSheet(self.commands.commands.values(), self).show()

    def _restore_layout(self) -> None:
        self._layout = QSettings(str(self.session.station.home / WINDOW_FILE), QSettings.Format.IniFormat)
        self._left.setHidden(not self._layout.value("worklist", True, bool))
        self._cards.setHidden(not self._layout.value("cards", True, bool))
        geometry = self._layout.value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            self.setGeometry(self.screen().availableGeometry())
            self.setWindowState(Qt.WindowState.WindowMaximized)

    def _lay_out(self) -> None:
        self._left = QWidget()
        self._left.setLayout(column(self.studies, row(None, self.map, None), margin=6))
        self._left.setFixedWidth(_LEFT_WIDTH)

        self._welcome, self._reading = self._welcome_page(), QWidget()
        self._cards = QWidget()
        self._cards.setLayout(cards := row(self.reader_card, self.model_card))
        for index, card in enumerate((self.reader_card, self.model_card)):
            cards.setStretch(index, 1)
            card.setFixedHeight(_CARD_HEIGHT)  # or longer words would move the image under a drag
        self._reading.setLayout(
            reading := column(self.patient, self.studies.notices, self.viewer, self.offers, spacing=4)
        )
        reading.setStretchFactor(self.viewer, 1)
        self._stage = QStackedWidget()
        self._stage.addWidget(self._welcome)
        self._stage.addWidget(self._reading)
        middle = column(self._stage, self._cards, spacing=4, margin=4)
        middle.setStretchFactor(self._stage, 1)

        self.tabs = QTabWidget(documentMode=True)
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabs.setFixedWidth(_RIGHT_WIDTH)
        pages = {"Features": self.features, "History": self.history, "Report": self.report, "Similar": self.similar}
        for title, panel in pages.items():
            self.tabs.addTab(scrolling(panel), title)
        self.setCentralWidget(body := QWidget())
        body.setLayout(row(self._left, middle, self.tabs, spacing=0))

    def _refresh(self) -> None:
        self._stage.setCurrentWidget(self._reading if self.session.study or self.session.first_look else self._welcome)

    def _welcome_page(self) -> QWidget:
        ways = row(
            button("Open a folder…", self.studies.choose_folder, "primary"),
            button("Open files…", self.studies.choose_files),
            button("Search the PACS…", self.studies.search_pacs),
            button("Review labels", lambda: self.commands.run("labelling")),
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
