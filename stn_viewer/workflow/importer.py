"""Opening what the user points at. A whole study loads in the background, and shows as soon as it has one image."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from psygnal import Signal

from engine.imaging.geometry import Plane
from stn_viewer.reading.sessions.measurer import Measurer
from stn_viewer.reading.sessions.reading import Place, ReadingSession
from stn_viewer.studies.records import CarryOn, ImageEntry, Imported, Picture
from stn_viewer.studies.unpacking import are_views, is_collection, is_table
from stn_viewer.tasks import Worker
from stn_viewer.wording import counted

if TYPE_CHECKING:  # the window shows before SQLAlchemy has been imported
    from stn_viewer.studies.intake import Intake

_REPORT_EVERY_SECONDS = 0.4


@dataclass(eq=False)
class _Run:
    opens_at: int | None  # its first study opens only while the session's count of openings is still this
    study_ids: list[int] = field(default_factory=list)


class Importer:
    table_offered = Signal(Path)

    def __init__(self, session: ReadingSession) -> None:
        self._session, self._station = session, session.station
        # A slow PACS must not hold up a folder.
        self._local, self._remote = Worker(self._station.loop), Worker(self._station.loop)
        self._closing = False
        self._runs: list[_Run] = []

    @cached_property
    def intake(self) -> "Intake":
        from stn_viewer.studies.intake import Intake

        return Intake(self._station.workspace)

    def close(self) -> None:
        self._closing = True
        self._local.close()
        self._remote.close()

    def is_loading(self, study_id: int | None = None) -> bool:
        return any(study_id is None or study_id in run.study_ids for run in self._runs)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """One or two image files are a nodule's views. Anything else is studies."""
        if len(paths) == 1 and is_table(paths[0]):
            self.table_offered.emit(paths[0])
        elif are_views(paths):
            self._session.open_with(lambda: Place(*self.intake.views(paths)))
        else:
            self.run(lambda carry_on: self.intake.studies(paths, carry_on))

    def open_view(self, plane: Plane, path: Path) -> None:
        """Put a file in one pane of the selected finding."""
        session = self._session
        if not session.study or is_collection(path) or not session.can_edit:
            self.open_paths([path])
            return
        summary, key = session.study.summary, session.key

        def load() -> tuple[dict[int, ImageEntry], Picture]:
            image_id = self.intake.into_study(summary, path)
            images = session.store.images(summary.study_id)
            return images, images[image_id].open()

        def place(loaded: tuple[dict[int, ImageEntry], Picture]) -> None:
            session.busy.emit("")
            if (study := session.study) and (study.study_id, session.key) == (summary.study_id, key):
                study.images, picture = loaded
                study.pictures[picture.image_id] = picture
                Measurer(session).set_image(plane, (picture.image_id, 0))
            self._station.studies_changed.emit()

        session.busy.emit("Opening…")
        self._station.worker.run(load, place, session.fail)

    def run(self, job: Callable[[CarryOn], Imported], *, remote: bool = False) -> None:
        """A study from the PACS may come minutes later, so it never takes the place of one that is being read."""
        session, reported_at, reached = self._session, 0.0, False
        self._runs.append(run := _Run(None if remote and session.study else session.openings))

        def carry_on(result: Imported) -> bool:
            nonlocal reported_at, reached
            if bool(result.study_ids) > reached or time.monotonic() - reported_at > _REPORT_EVERY_SECONDS:
                reported_at, reached = time.monotonic(), bool(result.study_ids)
                text = f"Loading {result.looked_at} of {result.total} files…"
                self._station.loop.post(partial(self._show_progress, run, list(result.study_ids), text))
            return not self._closing

        def finish(result: Imported) -> None:
            studies = f" in {len(result.study_ids)} studies" if len(result.study_ids) > 1 else ""
            self._show_progress(run, result.study_ids, f"Added {counted(result.added, 'image')}{studies}")
            self._runs.remove(run)
            if result.failures:
                session.files_failed.emit(result.failures)
            elif not result.study_ids:
                session.fail("No images were found.")
            # Queued behind any opening, so that the last images cannot be missed.
            self._station.worker.run(bool, lambda _: self._station.studies_changed.emit(), session.fail)

        def fail(message: str) -> None:
            self._runs.remove(run)
            self._station.studies_changed.emit()
            session.fail(message)

        session.busy.emit("Retrieving…" if remote else "Loading…")
        (self._remote if remote else self._local).run(lambda: job(carry_on), finish, fail)

    def _show_progress(self, run: _Run, study_ids: list[int], text: str) -> None:
        if self._closing or run not in self._runs:
            return
        run.study_ids = study_ids
        self._session.busy.emit(text)
        self._station.studies_changed.emit()
        if study_ids and run.opens_at == self._session.openings:
            run.opens_at = None
            self._session.open_study(study_ids[0])
