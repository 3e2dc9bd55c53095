"""Opening what the user points at. A whole study loads in the background, and shows as soon as it has one image."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from engine.imaging.geometry import Plane
from stn_viewer.studies.records import ImageEntry, Imported, Picture
from stn_viewer.studies.unpacking import are_views, is_collection, is_table
from stn_viewer.ui.kit.background import Background
from stn_viewer.ui.reading.desk import Desk
from stn_viewer.wording import counted

CarryOn = Callable[[Imported], bool]

_REPORT_EVERY_SECONDS = 0.4


class Importer(QObject):
    table_offered = Signal(object)
    _progressed = Signal(object, object, str)

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._desk = desk
        # A slow PACS must not hold up a folder.
        self._local, self._remote = Background(self), Background(self)
        self._closing = False
        self._running: dict[object, list[int]] = {}  # the studies that each import has reached so far
        self._may_open: dict[object, int] = {}
        self._progressed.connect(self._show_progress)

    def close(self) -> None:
        self._closing = True
        self._local.close()
        self._remote.close()

    def is_loading(self, study_id: int | None = None) -> bool:
        return any(study_id is None or study_id in ids for ids in self._running.values())

    def open_paths(self, paths: Sequence[Path]) -> None:
        """One or two image files are a nodule's views. Anything else is studies."""
        desk = self._desk
        if len(paths) == 1 and is_table(paths[0]):
            self.table_offered.emit(paths[0])
        elif are_views(paths):
            desk.open_with(lambda: desk.workspace.intake.views(paths))
        else:
            self.run(lambda carry_on: desk.workspace.intake.studies(paths, carry_on))

    def open_view(self, plane: Plane, path: Path) -> None:
        """Put a file in one pane of the open nodule."""
        desk, study, opened = self._desk, self._desk.study, self._desk.opened
        if not study or is_collection(path) or not desk.can_edit:
            self.open_paths([path])
            return

        def load() -> tuple[dict[int, ImageEntry], Picture]:
            image_id = desk.workspace.intake.into_study(study.summary, path)
            images = desk.workspace.images(study.summary.study_id)
            return images, images[image_id].open()

        def place(loaded: tuple[dict[int, ImageEntry], Picture]) -> None:
            study.images, picture = loaded
            desk.busy.emit("")
            if desk.opened is opened:
                study.pictures[picture.image_id] = picture
                desk.editor.set_image(plane, (picture.image_id, 0))

        desk.busy.emit("Opening…")
        desk.background.run(load, place, desk.fail)

    def run(self, job: Callable[[CarryOn], Imported], *, remote: bool = False) -> None:
        """A study from the PACS may come minutes later, so it never takes the place of one that is being read."""
        token, reported_at, reached = object(), 0.0, 0
        self._running[token] = []
        if not (remote and self._desk.study):
            self._may_open[token] = self._desk.openings

        def carry_on(result: Imported) -> bool:
            nonlocal reported_at, reached
            if len(result.study_ids[:1]) > reached or time.monotonic() - reported_at > _REPORT_EVERY_SECONDS:
                reported_at, reached = time.monotonic(), len(result.study_ids[:1])
                self._progressed.emit(
                    token, list(result.study_ids), f"Loading {result.looked_at} of {result.total} files…"
                )
            return not self._closing

        def finish(result: Imported) -> None:
            studies = f" in {len(result.study_ids)} studies" if len(result.study_ids) > 1 else ""
            self._show_progress(token, result.study_ids, f"Added {counted(result.added, 'image')}{studies}")
            forget()
            if result.failures:
                self._desk.files_failed.emit(result.failures)
            elif not result.study_ids:
                self._desk.fail("No images were found.")

        def forget() -> None:
            self._running.pop(token)
            self._may_open.pop(token, None)

        def fail(message: str) -> None:
            forget()
            self._desk.fail(message)

        self._desk.busy.emit("Retrieving…" if remote else "Loading…")
        (self._remote if remote else self._local).run(lambda: job(carry_on), finish, fail)

    def _show_progress(self, token: object, study_ids: list[int], text: str) -> None:
        desk = self._desk
        if self._closing or token not in self._running:
            return
        self._running[token] = study_ids
        desk.busy.emit(text)
        desk.studies_changed.emit()
        if study_ids and self._may_open.pop(token, None) == desk.openings:
            desk.open_study(study_ids[0])
        # Queued behind any opening, so that the last images cannot be missed.
        desk.background.run(lambda: None, lambda _: self._catch_up(), desk.fail)

    def _catch_up(self) -> None:
        desk = self._desk
        if study := desk.study:
            study.images = desk.workspace.images(study.summary.study_id)
            desk.changed.emit()
