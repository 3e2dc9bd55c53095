"""The annotators' window: puts its pages together."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QCheckBox, QMainWindow, QProgressBar, QTabWidget

from engine.errors import Problems
from stn_viewer.labelling.labels import Verdict
from stn_viewer.ui.kit import dialogs
from stn_viewer.ui.kit.messages import Banner, StatusBar
from stn_viewer.ui.kit.shortcut_sheet import ShortcutSheet
from stn_viewer.ui.kit.widgets import button
from stn_viewer.ui.labelling.annotator import Annotator
from stn_viewer.ui.labelling.dashboard_page import DashboardPage
from stn_viewer.ui.labelling.export_page import ExportPage
from stn_viewer.ui.labelling.import_sheet import ImportSheet
from stn_viewer.ui.labelling.jobs import Jobs
from stn_viewer.ui.labelling.keys import commands
from stn_viewer.ui.labelling.model_page import ModelPage
from stn_viewer.ui.labelling.queue_page import QueuePage
from stn_viewer.ui.reading.commands import install
from stn_viewer.ui.reading.desk import Desk


class AnnotatingWindow(QMainWindow):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.desk, self.annotator = desk, Annotator(desk.workspace)
        annotator = self.annotator
        self.setWindowTitle("STN Viewer: labels")
        self.jobs, self.banner = Jobs(desk.workspace.home, annotator), Banner(annotator)
        self.queue = QueuePage(annotator, self.jobs, button("Import a label table…", self.choose_table, "primary"))
        self.dashboard, self.export = DashboardPage(annotator, self.open_cases), ExportPage(annotator, self.jobs)
        self.model = ModelPage(annotator, self.jobs, desk.model)
        self.blind = QCheckBox("Blind mode [F7]  ")
        self.blind.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.blind.setChecked(desk.blind)
        self.blind.clicked.connect(desk.toggle_blind)
        self.progress, self.cancel = QProgressBar(textVisible=False), button("Cancel", self.jobs.cancel, "small")
        self._lay_out()
        self._actions = install(self, list(commands(self)))
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.tabs.currentChanged.connect(self._enable_keys)
        self.jobs.changed.connect(self._show_job)
        self.jobs.changed.connect(self._fill_empty_queue, Qt.ConnectionType.QueuedConnection)
        self.model.ranked.connect(self._take_new_order)
        desk.blind_changed.connect(self._follow_blind)
        self._show_job()

    def begin(self) -> None:
        """Show the window, with whatever has been signed since it was last open."""
        if not self.isVisible():
            self.show()
            self._enable_keys()
            self.annotator.resume()
            self.dashboard.background.run(self._catch_up, self._caught_up, self.annotator.problem.emit)
        self.raise_()
        self.activateWindow()

    def shut_down(self) -> None:
        for part in (self.jobs, self.annotator, self.dashboard.background, self.export.background):
            part.close()

    def choose_table(self) -> None:
        dialogs.choose_files(self, "Import a label table", lambda paths: self.offer_import(paths[0]), several=False)

    def choose_folder(self) -> None:
        dialogs.choose_folder(self, "Import a DDTI folder", self.offer_import)

    def offer_import(self, path: Path) -> None:
        ImportSheet(self, path, lambda arguments: self.jobs.run("Importing…", arguments, self._imported)).open()

    def open_cases(self, case_ids: list[int]) -> None:
        self.annotator.start(picked=case_ids)
        self.tabs.setCurrentWidget(self.queue)

    def discard(self) -> None:
        if self.queue.isVisible():
            self.annotator.decide(Verdict.UNUSABLE)
        elif self.export.isVisible():
            self.export.toggle_withheld()

    def go_back(self) -> None:
        if self.queue.isVisible():
            self.annotator.back()

    def show_shortcuts(self) -> None:
        ShortcutSheet(self._actions, self, calipers=False).show()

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
        pages = {"Queue": self.queue, "Dashboard": self.dashboard, "Export": self.export, "Model": self.model}
        for title, page in pages.items():
            self.tabs.addTab(page, title)
        self.tabs.setCornerWidget(self.blind)
        self.setCentralWidget(self.tabs)
        self.banner.lie_over(self.tabs)
        self.setStatusBar(status := StatusBar(self.desk, self.annotator))
        self.progress.setFixedWidth(140)
        status.insertPermanentWidget(1, self.progress)
        status.insertPermanentWidget(2, self.cancel)
        self.setGeometry(self.screen().availableGeometry())
        self.setWindowState(Qt.WindowState.WindowMaximized)

    def _enable_keys(self) -> None:
        """A case that is out of sight takes no keys."""
        if on_queue := self.tabs.currentWidget() is self.queue:
            self.setFocus()
        for command, action in self._actions.items():
            action.setEnabled(on_queue or not command.needs_read)

    def _show_job(self) -> None:
        jobs = self.jobs
        self.annotator.busy.emit(jobs.text)
        self.progress.setRange(0, 0 if jobs.is_running and jobs.percent is None else 100)
        self.progress.setValue(jobs.percent or 0)
        for widget in (self.progress, self.cancel):
            widget.setVisible(jobs.is_running)

    def _fill_empty_queue(self) -> None:
        """Once the last of a run of jobs has ended, however it ended."""
        annotator = self.annotator
        if self.isVisible() and not (self.jobs.is_running or annotator.current or annotator.is_loading):
            annotator.start()

    def _take_new_order(self) -> None:
        if self.isVisible():
            self.annotator.take_new_order(watched=self.queue.isVisible())

    def _follow_blind(self) -> None:
        self.blind.setChecked(self.desk.blind)
        self.dashboard.refresh()
        if self.isVisible():
            self.annotator.reload()

    def _catch_up(self) -> list[str]:
        self.desk.workspace.take_in_signed(problems := Problems())
        return problems.found

    def _caught_up(self, failures: list[str]) -> None:
        self.annotator.recount()
        if failures:
            self.annotator.files_failed.emit(failures)

    def _imported(self, counts: dict[str, Any]) -> None:
        self.desk.studies_changed.emit()
        self.dashboard.refresh()
        self.export.refresh()
        self.annotator.recount()
        if counts.get("added"):
            self.model.rank_queue()
        else:
            self.annotator.busy.emit(f"No new nodules; {counts.get('relabelled', 0):,} have new labels")
