"""The real window and model process, offscreen, for the benchmarks to drive."""

import gc
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

import psutil
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from engine.assets import starter_folder
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.ui.kit.loop import QtLoop
from stn_viewer.ui.kit.theme import apply_theme
from stn_viewer.ui.reading.main_window import MainWindow
from stn_viewer.workspace.workspace import Workspace
from stn_viewer.workstation import Workstation


def wait(condition: Callable[[], object]) -> None:
    while not condition():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)


def resident_mb(pid: int | None = None) -> float:
    return psutil.Process(pid).memory_info().rss / 1e6


class Heartbeat(QTimer):
    """Notices how long the window's thread is kept from its events, and the most memory that the app holds."""

    def __init__(self) -> None:
        super().__init__(interval=5, timerType=Qt.TimerType.PreciseTimer)
        self._beats, self.peak_mb = [time.perf_counter()], 0.0
        self.timeout.connect(self._beat)
        self.start()

    def _beat(self) -> None:
        self._beats.append(time.perf_counter())
        self.peak_mb = max(self.peak_mb, resident_mb())

    @property
    def longest_stall_ms(self) -> float:
        return 1000 * max(later - earlier for earlier, later in pairwise(self._beats))


@contextmanager
def open_window(home: Path) -> Iterator[MainWindow]:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    apply_theme(QApplication([]))
    with closing(Workspace(home)) as workspace:
        window = MainWindow(ReadingSession(station := Workstation(home, lambda: workspace, QtLoop())))
        station.start(lambda _: starter_folder(), sys.exit)
        window.showNormal()
        window.resize(1920, 1080)
        gc.freeze()  # as the app does once it has started
        try:
            wait(lambda: station.model.status.state in ("ready", "failed"))
            if station.model.status.state == "failed":
                raise SystemExit(station.model.status.text)
            yield window
        finally:
            window.close()
