"""What the app does for its studies in the background: noticing others' changes, and having new ones prepared."""

import os
from functools import partial

from engine.processes import Child
from stn_viewer.tasks import Task, Worker
from stn_viewer.workstation import Workstation

PREPARE_VARIABLE = "STN_PREPARE"  # 0 leaves preparing to a service, or to nobody
_LOOK_EVERY_SECONDS = 3


class Upkeep:
    def __init__(self, station: Workstation) -> None:
        self._station, self._worker = station, Worker(station.loop)
        self._looking = Task(self._worker, delay=_LOOK_EVERY_SECONDS)
        self._seen: object = None
        self._prepared_at: object = None
        self._child: Child | None = None
        station.ready.connect(self._fill_in_details)

    def start(self) -> None:
        """Until this is called, nothing here depends on the clock, and no child is started."""
        self._looking.start(self._look, self._follow, lambda _: self.start())

    def close(self) -> None:
        self._worker.close()
        if child := self._child:
            child.kill()
            child.wait()

    def _fill_in_details(self) -> None:
        def work() -> bool:
            from stn_viewer.studies.headers import fill_in_details

            return fill_in_details(self._station.workspace)

        def go_on(filled_any: bool) -> None:
            if filled_any:
                self._station.studies_changed.emit()
                self._fill_in_details()

        self._worker.run(work, go_on, bool)

    def _look(self) -> tuple[object, object]:
        from stn_viewer.studies.notices import settle_quiet_studies
        from stn_viewer.studies.prepared import unprepared_studies
        from stn_viewer.studies.worklist import activity

        settle_quiet_studies(self._station.workspace)
        with self._station.workspace.transaction() as session:
            return activity(session), unprepared_studies(session, receiving=False)

    def _follow(self, found: tuple[object, object]) -> None:
        if self._seen not in (None, found):
            self._station.studies_changed.emit()
        self._seen, waiting = found, found[1]
        # The window's own model goes first. Studies at which a child has failed wait until something changes.
        may_start = not self._child and self._station.model.status.state in ("ready", "failed")
        if may_start and waiting and waiting != self._prepared_at and os.environ.get(PREPARE_VARIABLE) != "0":
            self._prepared_at = waiting
            self._prepare()
        self.start()

    def _prepare(self) -> None:
        station = self._station
        encoder = [f"--encoder-weights={station.model.encoder}"] if station.model.encoder else []
        try:
            self._child = Child(
                "stn_viewer.admin",
                [f"--home={station.home}", "prepare", *encoder],
                on_line=lambda _: station.loop.post(station.studies_changed.emit),
                on_end=lambda _: station.loop.post(partial(setattr, self, "_child", None)),
            )
        except OSError:  # the study can be read without its proposals
            self._child = None
