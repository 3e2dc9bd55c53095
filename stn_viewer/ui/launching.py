"""The order of start-up: the window, then the images that were asked for, and then the workspace and the model."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QTimer

from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Plane
from engine.imaging.scan import check_one_nodule
from stn_viewer.studies.planes import assign_planes
from stn_viewer.studies.records import Picture
from stn_viewer.studies.staging import readable
from stn_viewer.studies.unpacking import are_views
from stn_viewer.ui.reading.main_window import MainWindow


def launch(window: MainWindow, paths: Sequence[Path], model: Path | None, failed: Callable[[str], None]) -> None:
    """`failed` is told why the workspace cannot be used."""
    desk = window.desk

    def carry_on(first_look: dict[Plane, Picture]) -> None:
        if first_look and not desk.study:
            desk.first_look = first_look
            desk.changed.emit()
        QTimer.singleShot(0, desk, lambda: desk.start(model, failed))  # once it is painted, which imports would slow

    def open_something() -> None:
        desk.busy.emit("")
        if paths:
            window.importer.open_paths(paths)
        elif last := desk.workspace.last_edited():
            desk.open_study(*last)
        elif window.demo:
            from stn_viewer.demo import fill_demo

            desk.open_with(lambda: (fill_demo(desk.workspace), None), "Simulating the demo's images…")

    desk.ready.connect(open_something)
    desk.busy.emit("Opening…")
    # Whatever is wrong with a file is said when it is opened in earnest.
    desk.background.run(lambda: _first_look(paths) if are_views(paths) else {}, carry_on, lambda _: carry_on({}))
    window.show()


def _first_look(paths: Sequence[Path]) -> dict[Plane, Picture]:
    pictures = [Picture(0, readable(path.name), path, open_scan(path)) for path in paths]
    check_one_nodule(pictures[0].scan.identity, pictures[-1].scan.identity)
    return dict(
        zip(assign_planes([f"{each.name} {each.scan.description}" for each in pictures]), pictures, strict=True)
    )
