"""Time a box to its suggestion through the real window and model process, beside the bare encoder in the same run."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import psutil
from PIL import Image
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from engine.assets import starter_folder
from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.sample import View
from engine.imaging.geometry import Box, Plane
from stn_viewer.store.workspace import Workspace
from stn_viewer.ui.desk import Desk
from stn_viewer.ui.main_window import MainWindow
from stn_viewer.ui.model_client import ModelClient
from stn_viewer.ui.theme import apply_theme

MOVES = 30
ZOOMS = (1, 2, 4)


def time_bare_encoder() -> float:
    """Milliseconds for one view through stock timm in fp32. Runs in a process of its own."""
    import timm
    import torch

    from engine.models.encoder_spec import DEFAULT_ENCODER, ENCODERS

    encoder = timm.create_model(ENCODERS[DEFAULT_ENCODER].architecture, img_size=224, num_classes=0).eval()
    with torch.no_grad():
        return statistics.median(milliseconds(lambda: encoder(torch.zeros(1, 3, 224, 224))) for _ in range(MOVES))


def milliseconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return 1000 * (time.perf_counter() - start)


def wait(condition: Callable[[], object]) -> None:
    while not condition():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)


def enlarged(view: View, zoom: int) -> tuple[Path, Box]:
    assert view.box
    path = view.image.with_stem(f"{view.image.stem}-x{zoom}")
    with Image.open(view.image) as image:
        image.resize((image.width * zoom, image.height * zoom), Image.Resampling.BICUBIC).save(path)
    return path, Box(*(edge * zoom for edge in view.box))


def time_pair(window: MainWindow, pair: list[tuple[Path, Box]], bare: float) -> None:
    desk = window.desk

    def to_suggestion(plane: Plane, box: Box) -> float:
        def job() -> None:
            desk.editor.set_box(plane, replace(desk.read.views[plane], box=box))
            wait(lambda: desk.suggester.is_current)
            assert desk.suggester.suggestion, desk.suggester.refusal

        return milliseconds(job)

    ticks = [time.perf_counter()]
    timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    before = desk.opened
    window.importer.open_paths([path for path, _ in pair])
    wait(lambda: desk.opened is not before)
    first = max(to_suggestion(plane, box) for plane, (_, box) in zip(Plane, pair, strict=True))
    moved = statistics.median(to_suggestion(Plane.TRANSVERSE, pair[0][1].shifted(n + 1, 0)) for n in range(MOVES))
    timer.stop()
    stall = 1000 * max(later - earlier for earlier, later in pairwise(ticks))
    width, height = Image.open(pair[0][0]).size
    print(f"| {width} x {height} | {first:.0f} ms | {moved:.0f} ms | {moved / bare:.2f} | {stall:.0f} ms |")


def main() -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with get_context("spawn").Pool(1) as pool:
        bare = pool.apply(time_bare_encoder)
    print(f"Bare encoder, one view: {bare:.0f} ms\n")
    print("| Image | First box | Moved box | Moved box / bare encoder | Longest stall |\n|---|---|---|---|---|")
    apply_theme(QApplication([]))
    with tempfile.TemporaryDirectory() as scratch, closing(Workspace(Path(scratch) / "home")) as workspace:
        (sample,) = write_phantoms(Path(scratch), [random_nodule(10)], "png")
        desk = Desk(workspace, ModelClient(starter_folder()))
        window = MainWindow(desk)
        window.show()
        wait(lambda: desk.model.status.state in ("ready", "failed"))
        if desk.model.status.state == "failed":
            raise SystemExit(desk.model.status.text)
        for zoom in ZOOMS:
            time_pair(window, [enlarged(view, zoom) for view in sample.views], bare)
        app, model = (psutil.Process(pid).memory_info().rss / 1e6 for pid in (None, desk.model.process.processId()))
        print(f"\nResident memory: app {app:.0f} MB + model {model:.0f} MB = {app + model:.0f} MB")
        window.close()


if __name__ == "__main__":
    main()
