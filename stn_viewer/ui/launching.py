"""The order of start-up: the window, then the images that were asked for, and then the workspace and the model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Plane
from engine.imaging.scan import check_one_nodule
from stn_viewer.reading.sessions.reading import Place
from stn_viewer.studies.planes import assign_planes
from stn_viewer.studies.records import Picture
from stn_viewer.studies.staging import readable
from stn_viewer.studies.unpacking import are_views
from stn_viewer.ui.reading.main_window import MainWindow
from stn_viewer.workspace.layout import WINDOW_FILE

if TYPE_CHECKING:
    from stn_viewer.workspace.workspace import Workspace


def launch(window: MainWindow, paths: Sequence[Path], model: Path | None, failed: Callable[[str], None]) -> None:
    """`failed` is told why the workspace cannot be used."""
    session, station = window.session, window.session.station

    def choose_model(workspace: "Workspace") -> Path:
        from stn_viewer.labelling.models.registry import ModelRegistry

        return model or ModelRegistry(workspace).in_use()

    def carry_on(first_look: dict[Plane, Picture]) -> None:
        if first_look:
            session.show_first(first_look)
        # Once the window is painted, which the imports would slow.
        QTimer.singleShot(0, window, lambda: station.start(choose_model, failed))

    def open_something() -> None:
        session.busy.emit("")
        window.studies.upkeep.start()
        if paths:
            window.studies.open_paths(paths)
        elif window.demo:
            session.open_with(demo_place, "Simulating the demo's images…")
        elif last := session.store.last_edited():
            session.open_study(last[0], second_read=last[1])

    def demo_place() -> Place:
        from stn_viewer.demo import fill_demo

        if station.workspace.home.joinpath(WINDOW_FILE).exists() and (last := session.store.last_edited()):
            return Place(last[0], second_read=last[1])
        place = Place(fill_demo(station.workspace))
        station.loop.post(station.studies_changed.emit)
        return place

    station.ready.connect(open_something)
    session.busy.emit("Opening…")
    # Whatever is wrong with a file is said when it is opened in earnest.
    station.worker.run(lambda: _first_look(paths) if are_views(paths) else {}, carry_on, lambda _: carry_on({}))
    window.show()


def _first_look(paths: Sequence[Path]) -> dict[Plane, Picture]:
    pictures = [Picture(0, readable(path.name), path, open_scan(path)) for path in paths]
    check_one_nodule(pictures[0].scan.identity, pictures[-1].scan.identity)
    return dict(
        zip(assign_planes([f"{each.name} {each.scan.description}" for each in pictures]), pictures, strict=True)
    )
