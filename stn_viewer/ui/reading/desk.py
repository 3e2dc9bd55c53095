"""What is open, and the one path by which it changes. Panels show this."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal

from engine.errors import UserError
from engine.imaging.geometry import Plane
from engine.tirads import Feature
from stn_viewer.reading.assessment import Assessment, assess
from stn_viewer.reading.open_read import OpenRead
from stn_viewer.reading.read import Read, ReadView
from stn_viewer.reading.study import OpenStudy
from stn_viewer.studies.records import ChangedElsewhere, Picture
from stn_viewer.ui.kit.background import Background
from stn_viewer.ui.kit.notices import Notices
from stn_viewer.ui.model.client import ModelClient
from stn_viewer.ui.model.finder_client import FinderClient
from stn_viewer.ui.model.suggester import Suggester
from stn_viewer.ui.reading.editor import Editor

if TYPE_CHECKING:  # the window shows before the store has been imported
    from stn_viewer.workspace.workspace import Workspace

Place = tuple[int, int | None]  # a study, and the read to show in it


class Desk(Notices):
    ready = Signal()  # the workspace is open
    changed = Signal()  # the open study, or anything in it
    dragged = Signal(object)  # the plane of a box in mid-drag, when that box is all that has changed
    studies_changed = Signal()  # what the worklist would show
    blind_changed = Signal()

    def __init__(self, home: Path, open_workspace: Callable[[], "Workspace"], model: ModelClient) -> None:
        super().__init__()
        self.home, self.model = home, model
        self._open_workspace, self._opening = open_workspace, threading.Lock()
        self._workspace: Workspace | None = None
        self.first_look: dict[Plane, Picture] = {}  # files on show until their study has opened
        self.study: OpenStudy | None = None
        self.opened: OpenRead | None = None
        self.active_plane = Plane.TRANSVERSE
        self.openings = 0  # asked for so far; only the latest may reach the screen
        self.background = Background(self)
        self.editor = Editor(self)
        self.suggester = Suggester(model, lambda: self.workspace.suggestions, self)
        self.suggester.problem.connect(self.problem)
        self.proposer = FinderClient(model, self)
        self.explained: Feature | None = None  # whose heat map is on show
        self._dragged: Read | None = None
        model.restarted.connect(
            lambda: self.problem.emit("The model process stopped, and was restarted. Your read is saved.")
        )

    def start(self, model: Path | None, failed: Callable[[str], None]) -> None:
        """Opens the workspace in the background, and then starts that model, or else the workspace's own."""

        def load() -> Path:
            workspace = self.workspace
            return model or workspace.models.in_use()

        def begin(chosen: Path) -> None:
            self.model.use(chosen)
            for signal in (self.ready, self.blind_changed, self.studies_changed):
                signal.emit()

        self.background.run(load, begin, failed)

    def close(self) -> None:
        self.leaving.emit()
        self.background.close()
        self.model.stop()

    @property
    def workspace(self) -> "Workspace":
        """Whatever needs it before it is `ready` waits for it."""
        with self._opening:
            self._workspace = self._workspace or self._open_workspace()
            return self._workspace

    @property
    def reader(self) -> str:
        return self._workspace.reader if self._workspace else ""

    @property
    def read(self) -> Read:
        """The saved read, with any box that is in mid-drag."""
        return self._dragged or (self.opened.read if self.opened else Read())

    @property
    def is_dragging(self) -> bool:
        return self._dragged is not None

    @property
    def assessment(self) -> Assessment:
        return assess(self.read, self.study.pictures if self.study else {})

    @property
    def is_signed(self) -> bool:
        return bool(self.study and self.study.signed)

    @property
    def can_edit(self) -> bool:
        return bool(self.opened and not self.is_signed and not self.opened.read.removed)

    @property
    def blind(self) -> bool:
        """While it is set, nothing may show the model's answers or another reader's."""
        return bool(self._workspace and self._workspace.blind)

    def toggle_blind(self) -> None:
        try:
            self.workspace.set_blind(not self.workspace.blind)
        except UserError as error:
            self.problem.emit(f"That was not saved: {error}.")
        self.blind_changed.emit()
        if self.study and self.opened:
            self.study.priors = {}  # some may be another reader's
            self.refresh()
            self.open_study(self.study.summary.study_id, self.opened.read_id)

    def open_study(self, study_id: int, read_id: int | None = None) -> None:
        self.open_with(lambda: (study_id, read_id))

    def open_with(self, find: Callable[[], Place], text: str = "Opening…") -> None:
        """What is on screen stays until the study that `find` names has loaded whole."""
        self.leaving.emit()
        self.openings = opening = self.openings + 1

        def load() -> tuple[OpenStudy, int | None]:
            study_id, read_id = find()
            return self.workspace.open(study_id), read_id

        def show(loaded: tuple[OpenStudy, int | None]) -> None:
            study, read_id = loaded
            self.studies_changed.emit()
            if opening != self.openings:
                return
            self.leaving.emit()
            if self.study and self.study.is_ahead_of(study):  # edited while its copy was loading
                self.open_study(study.summary.study_id, read_id)
                return
            self.study = study
            self.busy.emit("")
            self.select(
                next((each for each in study.nodules if each.read_id == read_id), (study.present or study.nodules)[0])
            )

        self.busy.emit(text)
        self.background.run(load, show, self.fail)

    def select(self, nodule: OpenRead) -> None:
        if self.study and any(each is self.opened for each in self.study.nodules):
            self.leaving.emit()
        self.opened, self.explained, self.first_look = nodule, None, {}
        self.active_plane = next(iter(nodule.read.views), Plane.TRANSVERSE)
        self.refresh()

    def next_nodule(self) -> None:
        if self.study and self.opened:
            nodules = self.study.nodules
            self.select(nodules[(nodules.index(self.opened) + 1) % len(nodules)])

    def add_nodule(self) -> None:
        """On the same images, if the study has no others."""
        if not (study := self.study) or self.is_signed:
            return
        views = (
            {plane: replace(view, box=None) for plane, view in self.read.views.items()}
            if len(study.images) <= 2
            else {}
        )
        read = Read(views.get(Plane.TRANSVERSE), views.get(Plane.LONGITUDINAL), calibrations=self.read.calibrations)
        study_id = study.summary.study_id
        self.open_with(lambda: (study_id, self.workspace.add_nodule(study_id, read)))

    def explain_next(self) -> None:
        """Each feature's heat map in turn, and then none."""
        suggested = self.suggester.suggestion.features if self.suggester.suggestion else {}
        turns = [*(feature for feature, each in suggested.items() if each.source == "model"), None]
        self.explained = turns[(turns.index(self.explained) + 1) % len(turns)] if self.explained in turns else None
        self.changed.emit()

    def activate(self, plane: Plane) -> None:
        self.active_plane = plane
        self.changed.emit()

    def save(self, change: Callable[[], None]) -> bool:
        """Run something that writes to the workspace, and say so if it could not."""
        if not self.study:
            return False
        self.leaving.emit()
        try:
            change()
        except UserError as error:
            if isinstance(error, ChangedElsewhere):
                self.open_study(self.study.summary.study_id, self.opened.read_id if self.opened else None)
            self.problem.emit(f"That was not saved: {error}.")
            self.refresh()
            return False
        self.saved.emit()
        self.refresh()
        return True

    def refresh(self, dragging: tuple[Plane, ReadView] | None = None) -> None:
        was_dragging = self.is_dragging
        self._dragged = self.opened.read.with_view(*dragging) if self.opened and dragging else None
        if self.opened:
            self.suggester.follow(self.opened, self.read, signed=self.is_signed, blind=self.blind)
        if dragging and was_dragging:
            self.dragged.emit(dragging[0])
        else:
            self.changed.emit()

    def fail(self, message: str) -> None:
        self.first_look = {}
        self.busy.emit("")
        self.problem.emit(message)
        self.changed.emit()
