"""A reader at the real window, using only the mouse and the keyboard."""

from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QScrollArea
from support import wait

from engine.imaging.geometry import Box
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.ui.kit.dialogs import QuestionSheet, keep_dialog_settings_in
from stn_viewer.ui.kit.loop import QtLoop
from stn_viewer.ui.kit.theme import apply_theme
from stn_viewer.ui.launching import launch
from stn_viewer.ui.reading.main_window import MainWindow
from stn_viewer.workspace.layout import QT_SETTINGS_FOLDER
from stn_viewer.workspace.workspace import Workspace
from stn_viewer.workstation import Workstation

LEFT, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def delete_closed_windows():
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


class Reader:
    def __init__(self, home, model, paths=(), gate=None, account="reader"):
        """With a `gate`, the app starts as it does by itself, and its workspace waits for that event."""

        def open_workspace():
            assert not gate or gate.wait(60)
            return self.workspace

        if not QApplication.instance().styleSheet():
            apply_theme(QApplication.instance())
        keep_dialog_settings_in(home / QT_SETTINGS_FOLDER)
        self.gestures, self.front, self.gate, started = 0, None, gate, []
        self.workspace = Workspace(home, account)
        self.station = Workstation(home, open_workspace, QtLoop())
        self.session = ReadingSession(self.station)
        self.window = MainWindow(self.session)
        self.station.ready.connect(lambda: started.append("ready"))
        if gate:
            launch(self.window, paths, model, started.append)
        else:
            self.station.start(lambda _: model, started.append)
        self.window.showNormal()
        self.window.resize(1366, 720)
        self.window.activateWindow()
        self.wait(lambda: (gate or started) and self.window.isActiveWindow())
        assert gate or started == ["ready"]

    def close(self):
        for dialog in self.window.findChildren(QDialog):
            dialog.close()
        if self.window.isVisible():
            self.window.close() or self.press("Esc") or self.window.close()
        self.station.close()
        self.workspace.close()

    @staticmethod
    def wait(condition, seconds=90):
        wait(condition, seconds, QApplication.processEvents)

    def drop(self, paths, on=None):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(path) for path in paths])
        at = on.mapTo(self.window, on.rect().center()) if on else QPoint(50, 300)
        for kind in (QDragEnterEvent, QDropEvent):
            QApplication.sendEvent(self.window, kind(at, Qt.DropAction.CopyAction, data, LEFT, NO_MODIFIER))
        self.settle()

    def settle(self):
        window = self.window
        for _ in range(3):  # one job's end may start another
            self.wait(lambda: not (self.session.is_opening or window.studies.is_loading() or window.viewer.is_loading))
            finished = []
            self.station.worker.run(lambda: None, finished.append, finished.append)
            self.wait(finished.__len__)

    def press(self, *keys):
        for key in keys:
            self.gestures += 1
            combination = QKeySequence(key)[0]
            target = QApplication.activeModalWidget() or self.front or self.window
            QTest.keyClick(target.windowHandle(), combination.key(), combination.keyboardModifiers())

    def click(self, widget, at=None):
        self.gestures += 1
        if widget.visibleRegion().isEmpty():  # it has just been shown, or its tab must be scrolled
            QApplication.processEvents()
            for scroller in widget.window().findChildren(QScrollArea):
                if scroller.isAncestorOf(widget):
                    scroller.ensureWidgetVisible(widget)
        at = widget.mapTo(widget.window(), at or widget.rect().center())
        QTest.mouseClick(widget.window().windowHandle(), LEFT, NO_MODIFIER, at)

    def drag(self, plane, start, end, button=LEFT, *, release=True):
        """From one image pixel to another."""
        self.gestures += 1
        canvas, handle = self.window.viewer.panes[plane].canvas, self.window.windowHandle()
        corners = canvas.to_screen(Box(*start, *start)).center(), canvas.to_screen(Box(*end, *end)).center()
        first, last = (canvas.mapTo(self.window, QPointF(corner)).toPoint() for corner in corners)
        QTest.mousePress(handle, button, NO_MODIFIER, first)
        for point in ((first + last) / 2, last):
            QTest.mouseMove(handle, point)
        self.release = lambda: QTest.mouseRelease(handle, button, NO_MODIFIER, last)
        if release:
            self.release()

    def type(self, text):
        """As a keyboard or dictation software does: to the window, and so past its shortcuts."""
        self.gestures += 1
        for character in text:
            target = QApplication.activeModalWidget() or self.front or self.window
            QTest.keyClick(target.windowHandle(), character)

    def dialog(self, kind=QDialog):
        """The one that is open, once it has the keyboard."""
        window = self.front or self.window
        self.wait(lambda: any(each.isVisible() for each in window.findChildren(kind)), 5)
        dialog = next(each for each in window.findChildren(kind) if each.isVisible())
        dialog.activateWindow()
        self.wait(dialog.isActiveWindow, 5)
        return dialog

    def back_to_window(self):
        self.window.activateWindow()
        self.wait(self.window.isActiveWindow, 5)
        self.settle()

    def annotate(self):
        """From here on, keys go to the annotators' window."""
        self.press("F6")
        self.front = window = self.window.labelling
        window.showNormal()
        window.resize(1366, 720)
        self.back_to_annotating()
        return window

    def back_to_annotating(self):
        self.front.activateWindow()
        self.wait(self.front.isActiveWindow, 5)

    def sign(self):
        self.press("Ctrl+Return")
        self.dialog()
        self.press("Return")
        self.back_to_window()

    def choose(self, choice, starting):
        """From a drop-down list."""
        self.click(choice)
        view = choice.view()
        row = next(row for row in range(choice.count()) if choice.itemText(row).startswith(starting))
        view.setCurrentIndex(view.model().index(row, 0))
        QTest.keyClick(view, Qt.Key.Key_Return)
        self.back_to_window()

    def answer(self, starting):
        """The session's question."""
        self.dialog(QuestionSheet)
        self.click(next(each for each in self.window.question.options if each.text().startswith(starting)))
        self.back_to_window()

    def draw(self, plane, box):
        self.drag(plane, box[:2], box[2:])

    def box(self, plane):
        return self.session.finding.views[plane].box

    def suggestion(self):
        suggester = self.session.suggester
        self.wait(lambda: suggester.is_current and suggester.suggestion)
        return suggester.suggestion

    @property
    def problem(self):
        return self.window.banner.message.text() if self.window.banner.isVisible() else ""
