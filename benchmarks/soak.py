"""Open, read, sign and leave 500 synthetic studies in one window, with the model, and watch what the processes hold."""

import argparse
import random
import tempfile
from pathlib import Path

import psutil
from harness import open_window, resident_mb, wait
from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication
from scripted_read import Patients, read_study
from timing import table_row


def holdings(pid: int | None) -> list[str]:
    process = psutil.Process(pid)
    handles = process.num_handles() if psutil.WINDOWS else process.num_fds()
    return [f"{resident_mb(pid):.0f}", str(process.num_threads()), str(handles)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    studies = parser.parse_args().studies
    with tempfile.TemporaryDirectory() as scratch, open_window(Path(scratch, "home")) as window:
        patients, chance = Patients(Path(scratch)), random.Random(0)
        table_row("Studies", "App, MB", "Threads", "Handles", "Model, MB", "Threads", "Handles", "Qt objects")
        for number in range(1, studies + 1):
            read_study(window, patients.write(f"SOAK-{number}"), chance)
            wait(lambda: not window.viewer.is_loading)
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # as the app's own event loop does
            if number % max(studies // 10, 1) == 0:
                model, objects = window.session.station.model.process_id, len(window.findChildren(QObject))
                table_row(str(number), *holdings(None), *holdings(model), str(objects))


if __name__ == "__main__":
    main()
