"""The labelling window: puts its sessions and pages together."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QCheckBox, QMainWindow, QProgressBar, QTabWidget

from engine.errors import UserError
from stn_viewer.labelling.sessions.annotator import Annotator
from stn_viewer.labelling.sessions.assistant import Assistant
from stn_viewer.labelling.sessions.case_list import CaseList
from stn_viewer.labelling.sessions.editor import LabelEditor
from stn_viewer.labelling.sessions.exporting import ExportSession
from stn_viewer.labelling.sessions.figures import FigureSession
from stn_viewer.labelling.sessions.importing import Importer
from stn_viewer.labelling.sessions.jobs import Jobs
from stn_viewer.labelling.sessions.models import ModelSession
from stn_viewer.ui.kit import dialogs
from stn_viewer.ui.kit.commands import CommandTable
from stn_viewer.ui.kit.messages import StatusBar
from stn_viewer.ui.kit.shortcut_sheet import ShortcutSheet
from stn_viewer.ui.kit.widgets import button
from stn_viewer.ui.labelling.cases_page import CasesPage
from stn_viewer.ui.labelling.commands import commands
from stn_viewer.ui.labelling.dashboard_page import DashboardPage
from stn_viewer.ui.labelling.export_page import ExportPage
from stn_viewer.ui.labelling.import_sheet import ImportSheet, offer_undo
from stn_viewer.ui.labelling.model_page import ModelPage
from stn_viewer.ui.labelling.queue_page import QueuePage
from stn_viewer.workstation import Workstation


class LabellingWindow(QMainWindow):
    def __init__(self, station: Workstation) -> None:
        super().__init__()
        self.setWindowTitle("STN Viewer: labels")
        self.station, self.annotator = station, Annotator(station)
        annotator = self.annotator
        self.assistant, self.jobs = Assistant(annotator), Jobs(station, annotator)
        self.editor, self.importer = LabelEditor(annotator, self.assistant), Importer(annotator, self.jobs)
        self.models, self.exporter = ModelSession(annotator, self.jobs), ExportSession(annotator, self.jobs)
        self.queue = QueuePage(self.editor, self.jobs, lambda command: self.commands.run(command))
        self.dashboard = DashboardPage(annotator, FigureSession(annotator), self.open_cases)
        self.export, self.model = ExportPage(annotator, self.exporter), ModelPage(self.models, self.jobs)
        self.cases = CasesPage(annotator, CaseList(annotator), self.open_cases)
        self.blind = QCheckBox("Blind mode [F7]  ")
        self.blind.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.blind.clicked.connect(self.toggle_blind)
        self.progress, self.cancel = QProgressBar(textVisible=False), button("Cancel", self.jobs.cancel, "small")
        self._lay_out()
        self.question = dialogs.QuestionSheet(annotator, self)
        self.commands = CommandTable(
            self, list(commands(self)), annotator.problem.emit, self._why_answers_hidden, annotator.checkpoint
        )
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.tabs.currentChanged.connect(self._focus_queue)
        self.jobs.changed.connect(self._show_job)
        self.jobs.ended.connect(annotator.fill_if_empty)
        self.importer.imported.connect(self._rank_if_needed)
        self.models.ranked.connect(self._take_new_order)
        station.blind_changed.connect(self._show_blind)
        self._show_job()
        self._show_blind()

    def begin(self) -> None:
        """Show the window, with whatever has been signed since it was last open."""
        if not self.isVisible():
            self.show()
            self._focus_queue()
            self.annotator.resume()
        self.raise_()
        self.activateWindow()

    def shut_down(self) -> None:
        for part in (self.jobs, self.exporter, self.annotator):
            part.close()

    def choose_file(self) -> None:
        title = "Import a table or an annotation file"
        dialogs.choose_files(self, title, lambda paths: self.offer_import(paths[0]), several=False)

    def choose_folder(self) -> None:
        dialogs.choose_folder(self, "Import a folder of images, with or without annotations", self.offer_import)

    def offer_import(self, path: Path) -> None:
        if reason := self.importer.why_not():
            self.annotator.problem.emit(reason)
        else:
            ImportSheet(self, self.importer, self.importer.begin(path)).open()

    def offer_undo(self) -> None:
        self.importer.list_past(lambda past: offer_undo(self, past, self.importer.undo))

    def open_cases(self, case_ids: list[int]) -> None:
        self.annotator.start(picked=case_ids)
        self.tabs.setCurrentWidget(self.queue)

    def toggle_blind(self) -> None:
        try:
            if self.annotator.finish_typing():
                self.station.set_blind(not self.station.blind)
        except UserError as error:
            self.annotator.problem.emit(f"That was not saved: {error}.")
        self._show_blind()

    def show_shortcuts(self) -> None:
        ShortcutSheet(self.commands.commands.values(), self).show()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if len(dialogs.dropped_files(event.mimeData())) == 1:
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.offer_import(dialogs.dropped_files(event.mimeData())[0])

    def closeEvent(self, event: QCloseEvent) -> None:
        """A job carries on until the app itself is closed."""
        if not self.annotator.finish_typing():
            self.raise_()
            event.ignore()
            return
        if self.isVisible():
            self.annotator.pause()
        event.accept()

    def _lay_out(self) -> None:
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        pages = self.queue, self.dashboard, self.export, self.model, self.cases
        for title, page in zip(("Queue", "Dashboard", "Export", "Models", "Cases"), pages, strict=True):
            self.tabs.addTab(page, title)
        self.tabs.setCornerWidget(self.blind)
        self.setCentralWidget(self.tabs)
        self.setStatusBar(status := StatusBar(self.station, self.annotator))
        self.status, self.banner = status, status.banner
        self.progress.setFixedWidth(140)
        status.insertPermanentWidget(1, self.progress)
        status.insertPermanentWidget(2, self.cancel)
        self.setGeometry(self.screen().availableGeometry())
        self.setWindowState(Qt.WindowState.WindowMaximized)

    def _why_answers_hidden(self) -> str:
        return "" if self.queue.isVisible() or self.export.isVisible() else "The answer keys work on the Queue tab."

    def _focus_queue(self) -> None:
        if self.tabs.currentWidget() is self.queue:
            self.setFocus()

    def _show_job(self) -> None:
        percent = self.jobs.progress.percent
        self.progress.setRange(0, 0 if self.jobs.is_running and percent is None else 100)
        self.progress.setValue(percent or 0)
        for widget in (self.progress, self.cancel):
            widget.setVisible(self.jobs.is_running)

    def _rank_if_needed(self, needed: bool) -> None:
        if needed:
            self.models.rank_queue()

    def _take_new_order(self) -> None:
        self.annotator.take_new_order(watched=self.queue.isVisible())

    def _show_blind(self) -> None:
        self.blind.setChecked(self.station.blind)
