"""Time a box to its suggestion through the real window and model process, beside the bare encoder in the same run."""

import statistics
import tempfile
import time
from dataclasses import replace
from itertools import count, pairwise
from multiprocessing import get_context
from pathlib import Path

from harness import Heartbeat, open_window, resident_mb, wait
from PIL import Image
from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from timing import milliseconds, table_row

from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.sample import View
from engine.imaging.geometry import Box, Plane
from stn_viewer.reading.sessions.measurer import Measurer
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.ui.reading.main_window import MainWindow

MOVES = 30
ZOOMS = (1, 2, 4)


def time_bare_encoder() -> float:
    """Milliseconds for one view through stock timm in fp32. Runs in a process of its own."""
    import timm
    import torch

    from engine.models.encoder_spec import ENCODERS

    spec = ENCODERS["dinov2-small"]
    encoder = timm.create_model(spec.architecture, img_size=spec.side, num_classes=0).eval()
    with torch.no_grad():
        return statistics.median(
            milliseconds(lambda: encoder(torch.zeros(1, 3, spec.side, spec.side))) for _ in range(MOVES)
        )


def enlarged(view: View, zoom: int) -> tuple[Path, Box]:
    assert view.box
    path = view.image.with_stem(f"{view.image.stem}-x{zoom}")
    with Image.open(view.image) as image:
        image.resize((image.width * zoom, image.height * zoom), Image.Resampling.BICUBIC).save(path)
    return path, Box(*(edge * zoom for edge in view.box))


def interval_in_a_long_drag(session: ReadingSession, box: Box) -> float:
    """Milliseconds from one suggestion to the next, while the mouse reports a move 125 times a second."""
    steps, answered = count(), list[float]()

    def move() -> None:
        view = replace(session.finding.views[Plane.TRANSVERSE], box=box.shifted(*divmod(next(steps), 20)))
        session.drag(Plane.TRANSVERSE, view)

    mouse = QTimer(interval=8, timerType=Qt.TimerType.PreciseTimer)
    mouse.timeout.connect(move)
    session.suggester.changed.connect(note := lambda *_: answered.append(time.perf_counter()))
    mouse.start()
    wait(lambda: len(answered) > MOVES)
    mouse.stop()
    session.suggester.changed.disconnect(note)
    return 1000 * statistics.median(later - earlier for earlier, later in pairwise(answered))


def time_pair(window: MainWindow, pair: list[tuple[Path, Box]], bare: float) -> None:
    session = window.session

    def to_suggestion(plane: Plane, box: Box, *, dragging: bool = False) -> float:
        def job() -> None:
            view = replace(session.finding.views[plane], box=box)
            session.drag(plane, view) if dragging else Measurer(session).set_box(plane, view)
            wait(lambda: session.suggester.is_current)
            QApplication.processEvents()  # paints it
            assert session.suggester.suggestion, session.suggester.refusal

        return milliseconds(job)

    heartbeat = Heartbeat()
    window.studies.open_paths([path for path, _ in pair])
    wait(lambda: not (session.is_opening or window.viewer.is_loading))
    QTest.qWait(10)  # nobody draws on an image before it is painted
    first = max(to_suggestion(plane, box) for plane, (_, box) in zip(Plane, pair, strict=True))
    wait(lambda: all(pane.canvas.marks.outline for pane in window.viewer.panes.values()))
    boxes = (pair[0][1].shifted(n + 1, 0) for n in range(MOVES))
    moved = statistics.median(to_suggestion(Plane.TRANSVERSE, box, dragging=True) for box in boxes)
    following = interval_in_a_long_drag(session, pair[0][1])
    session.refresh()
    stall = heartbeat.longest_stall_ms
    width, height = Image.open(pair[0][0]).size
    table_row(
        f"{width} x {height}", *(f"{ms:.0f} ms" for ms in (first, moved, following, stall)), f"{moved / bare:.2f}"
    )


def main() -> None:
    with get_context("spawn").Pool(1) as pool:
        bare = pool.apply(time_bare_encoder)
    print(f"Bare encoder, one view: {bare:.0f} ms\n")
    print("| Image | First box | Moved box | Long drag | Longest stall | Moved box / bare |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch, open_window(Path(scratch) / "home") as window:
        (sample,) = write_phantoms(Path(scratch), [random_nodule(10)], "png")
        QTest.qWait(2000)  # as long as a reader takes to pick a study
        for zoom in ZOOMS:
            time_pair(window, [enlarged(view, zoom) for view in sample.views], bare)
        app, model = resident_mb(), resident_mb(window.session.station.model.process_id)
        print(f"\nResident memory: app {app:.0f} MB + model {model:.0f} MB = {app + model:.0f} MB")


if __name__ == "__main__":
    main()
