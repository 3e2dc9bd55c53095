"""The reading session: the open study and the selected finding, and the only way to change them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from psygnal import Signal

from engine.data.sample import View
from engine.errors import UserError
from engine.imaging.geometry import Plane
from engine.inference.suggestion import Suggestion
from engine.tirads import Feature, Location
from engine.tirads.systems import ACR, RiskSystem
from stn_viewer.model.finder_client import FinderClient
from stn_viewer.model.suggester import Suggester
from stn_viewer.reading.assessment import AssessedNodule, Sizing, assess_nodules, sizing_of
from stn_viewer.reading.finding import Finding, FindingView, Kind, Presence, new_tracking_uid
from stn_viewer.reading.read import Read
from stn_viewer.reading.study import OpenStudy
from stn_viewer.session import Session
from stn_viewer.studies.records import ChangedElsewhere, Picture
from stn_viewer.tasks import Task
from stn_viewer.workspace.users import Permission
from stn_viewer.workstation import Workstation

if TYPE_CHECKING:  # the window shows before SQLAlchemy has been imported
    from stn_viewer.reading.store.reads import ReadingStore


@dataclass(frozen=True)
class Place:
    """What to open."""

    study_id: int
    views: Mapping[Plane, int] = field(default_factory=dict)  # images, to show as one nodule's views
    second_read: bool = False


class ReadingSession(Session):
    changed = Signal()  # the open study, or anything in it
    dragged = Signal(Plane)  # a box in mid-drag, when that is all that has changed
    reverted = Signal(object)  # the `Patch` that undo or redo applied, so that the window can show it

    def __init__(self, station: Workstation) -> None:
        super().__init__()
        self.station = station
        self.suggester, self.finder = Suggester(station.model), FinderClient(station.model)
        self.first_look: Mapping[Plane, Picture] = {}  # files on show until their study has opened
        self.study: OpenStudy | None = None
        self.key = 0  # of the selected finding
        self.active_plane = Plane.TRANSVERSE
        self.explained: Feature | None = None  # whose heat map is on show
        self.openings = 0  # how many have been asked for
        self.system: RiskSystem = ACR
        self._blank = Finding()  # stands at `key` until its first edit saves it
        self._dragged: Finding | None = None
        self._repeating: str | None = None
        self._edited = False  # since the study was opened
        self._asked_about: object = None
        self._kept: Suggestion | None = None
        self._opening, self._reloading = Task(station.worker), Task(station.worker)
        self.suggester.changed.connect(self._keep_suggestion)
        station.studies_changed.connect(self.reload)
        station.blind_changed.connect(self._follow_blind)
        station.model.restarted.connect(self._say_restarted)

    @cached_property
    def store(self) -> "ReadingStore":
        from stn_viewer.reading.store.reads import ReadingStore

        return ReadingStore(self.station.workspace)

    @property
    def read(self) -> Read:
        return self.study.read if self.study else Read()

    @property
    def saved_finding(self) -> Finding:
        return self.read.findings.get(self.key, self._blank)

    @property
    def finding(self) -> Finding:
        """The selected one, with any box that is in mid-drag."""
        return self._dragged or self.saved_finding

    @property
    def is_blank(self) -> bool:
        """Whether the selected finding is only offered, and is not part of the read."""
        return self.key not in self.read.findings

    @property
    def is_dragging(self) -> bool:
        return self._dragged is not None

    @property
    def is_opening(self) -> bool:
        return self._opening.is_running

    @property
    def sizing(self) -> Sizing | None:
        return sizing_of(self.study, self.finding) if self.study else None

    @property
    def nodule(self) -> AssessedNodule | None:
        """The selected finding's assessment, if it is a nodule that was seen."""
        return assess_nodules(self.study, {self.key: self.finding}).get(self.key) if self.study else None

    @property
    def why_not_editable(self) -> str:
        if self.is_opening:
            return "Another study is opening."
        if not self.study:
            return "No study is open."
        if self.study.locked:
            return "This study is signed. To correct it, amend the report on the Report tab."
        if not (user := self.station.workspace.user).may(Permission.READ):
            return f"As {user.role}, you may look at a study but not change it."
        return ""

    @property
    def can_edit(self) -> bool:
        return not self.why_not_editable

    def hides(self, author: str | None) -> bool:
        """Blind mode's filter for the screen: whether that person's answers are hidden. Advice counts them anyway."""
        return self.station.blind and author != self.station.workspace.user.name

    def set_blind(self, blind: bool) -> None:
        try:
            self.station.set_blind(blind)
        except UserError as error:
            self.problem.emit(f"That was not saved: {error}.")

    def use_system(self, system: RiskSystem) -> None:
        self.system = system
        if self.study:
            self.study.system = system
        self.refresh()

    def show_first(self, pictures: Mapping[Plane, Picture]) -> None:
        if not self.study:
            self.first_look = pictures
            self.changed.emit()

    def open_study(self, study_id: int, *, second_read: bool = False) -> None:
        self.open_with(lambda: Place(study_id, second_read=second_read))

    def open_with(self, find: Callable[[], Place], text: str = "Opening…") -> None:
        """What is on screen stays, and takes no edits, until the study that `find` names has loaded whole."""
        if not self.finish_typing():
            return

        def load() -> tuple[OpenStudy, Place]:
            place = find()
            # A blind reader cannot be shown another's read, so theirs is an independent one.
            second_read = place.second_read or (self.station.blind and self.store.is_others_work(place.study_id))
            return self.store.open(place.study_id, second_read=second_read), place

        self.openings += 1
        self._reloading.cancel()
        self._opening.start(load, lambda loaded: self._show(*loaded), self.fail)
        self.busy.emit(text)
        self.refresh()

    def reload(self) -> None:
        """Catch up with new images, and with what others have saved, without interrupting the reader."""
        if (shown := self.study) and not self.is_opening:
            load = partial(self.store.open, shown.study_id, second_read=shown.is_second_read)
            self._reloading.start(load, partial(self._catch_up, _state_of(shown)), self.fail)

    def close_study(self) -> None:
        self._opening.cancel()
        self._reloading.cancel()
        self.study, self._blank = None, Finding()
        self.refresh()

    def select(self, key: int) -> None:
        if key in self.read.findings and self.finish_typing():
            self._select(key)

    def select_next(self) -> None:
        if keys := list(self.read.findings):
            self.select(next((key for key in keys if key > self.key), keys[0]))

    def offer(self, blank: Finding) -> None:
        """Select a finding that joins the read at its first edit."""
        if self.study and self.finish_typing():
            self._offer(blank)

    def new_finding(self, kind: Kind = Kind.NODULE, location: Location | None = None) -> Finding:
        assert self.study
        if kind is Kind.LOBE:
            return Finding(str(location), kind=kind, location=location)
        return Finding(new_tracking_uid(), self.study.next_number(kind), kind, location=location)

    def next_key(self) -> int:
        """One that no finding of this read has had, the one on offer included."""
        return max(self.study.history.last_key if self.study else 0, self.key) + 1

    def activate(self, plane: Plane) -> None:
        self.active_plane = plane
        self.changed.emit()

    def explain(self, feature: Feature | None) -> None:
        self.explained = feature
        self.changed.emit()

    def explain_next(self) -> None:
        """Each feature's heat map in turn, and then none."""
        suggested = self.suggester.suggestion.features if self.suggester.suggestion else {}
        turns = [*(feature for feature, each in suggested.items() if each.source == "model"), None]
        self.explain(turns[(turns.index(self.explained) + 1) % len(turns)] if self.explained in turns else None)

    def note_viewed(self, image_id: int) -> None:
        if self.study and image_id in self.study.images and image_id not in self.study.viewed:
            self.study.viewed.add(image_id)
            self.station.worker.run(partial(self.store.note_viewed, image_id), bool, bool)

    def edit(
        self, label: str, change: Callable[[Read], Read], *, repeating: bool = False, select: int | None = None
    ) -> bool:
        """Whether it was saved. A run of `repeating` edits with one label, such as keystrokes, is one step to undo."""
        if reason := self.why_not_editable:
            self.problem.emit(reason)
            return False

        def write(study: OpenStudy) -> None:
            if (after := change(study.read)) != study.read:
                was_saved = not self.is_blank
                self.store.edit(study, label, after, continues=repeating and self._repeating == label)
                self._repeating, self._edited = label if repeating else None, True
                if select is not None:
                    self._select(select)
                elif was_saved and self.is_blank:
                    self._select_any()

        return self.save(write)

    def undo(self) -> None:
        self._revert(undoing=True)

    def redo(self) -> None:
        self._revert(undoing=False)

    def checkpoint(self) -> Callable[[], bool]:
        """A function that undoes every edit made to this read from now on."""
        where, steps = _read_of(self.study), len(self.study.history.done) if self.study else 0

        def take_back() -> bool:
            if (stayed := _read_of(self.study) == where) and self.study:
                for _ in self.study.history.done[steps:]:
                    self.undo()
            return stayed

        return take_back

    def save(self, write: Callable[[OpenStudy], object]) -> bool:
        """Run something that writes to the workspace, and say so if it could not."""
        if not (study := self.study):
            return False
        self.leaving.emit()
        before = study.summary.status, study.locked
        try:
            write(study)
        except UserError as error:
            if isinstance(error, ChangedElsewhere):
                self.reload()
            self.problem.emit(f"That was not saved: {error}.")
            self.refresh()
            return False
        self.saved.emit()
        if before != (study.summary.status, study.locked):
            self._repeating = self._repeating if before[1] == study.locked else None
            self.station.studies_changed.emit()
        self.refresh()
        return True

    def drag(self, plane: Plane, view: FindingView) -> None:
        """Show a box in mid-drag, which nothing saves. `refresh` ends it."""
        was_dragging, self._dragged = self.is_dragging, self.saved_finding.with_view(plane, view)
        self._follow_boxes()
        if was_dragging:
            self.dragged.emit(plane)
        else:
            self.changed.emit()

    def refresh(self) -> None:
        self._dragged = None
        self._follow_boxes()
        self.changed.emit()

    def fail(self, message: str) -> None:
        self.first_look = {}
        self.busy.emit("")
        self.problem.emit(message)
        self.refresh()

    def model_views(self) -> tuple[View, ...]:
        """The selected nodule's boxed views. There are none in blind mode, so the model is never asked."""
        finding, study = self.finding, self.study
        if not study or self.station.blind or finding.kind is not Kind.NODULE or finding.presence is not Presence.SEEN:
            return ()
        boxed = ((plane, view) for plane, view in finding.views.items() if view.box)
        return tuple(View(study.images[view.image_id].path, view.box, plane, view.frame) for plane, view in boxed)

    def _show(self, study: OpenStudy, place: Place) -> None:
        if self.question:
            self.answer(None)
        self.study, self.first_look, self._edited, self._repeating, self.key = study, {}, False, None, 0
        study.system = self.system
        self.busy.emit("")
        wanted = set(place.views.values())
        for key, finding in study.read.findings.items():
            if wanted and wanted <= {view.image_id for view in finding.views.values()}:
                self._select(key)
                break
        else:
            if wanted and not study.locked:
                views = {plane.value: FindingView(image_id) for plane, image_id in place.views.items()}
                self._offer(replace(self.new_finding(), **views))  # type: ignore[arg-type]
            else:
                self._select_any()
        self.station.worker.run(partial(self.station.workspace.log, "opened", study.study_id), bool, self.problem.emit)
        if place.views:
            self.station.studies_changed.emit()

    def _catch_up(self, state: object, loaded: OpenStudy) -> None:
        if not (shown := self.study):
            return
        if _state_of(shown) != state:  # edited while its copy was loading
            self.reload()
            return
        if self.station.blind and not shown.is_second_read and any(map(self.hides, loaded.history.contributors)):
            self.open_study(shown.study_id)
            return
        was_saved, by_another = not self.is_blank, loaded.revision != shown.revision
        loaded.system, loaded.pictures, loaded.viewed = self.system, shown.pictures | loaded.pictures, shown.viewed
        self.study, loaded.skipped = loaded, shown.skipped
        if by_another:
            self._repeating = None
            self.busy.emit("This study was changed in another window, and now shows those changes.")
        # Another window may have used the key that is on offer here.
        if by_another and (self.is_blank or not was_saved):
            self._select_any()
        elif not self.is_dragging:
            self.refresh()

    def _revert(self, *, undoing: bool) -> None:
        if not self.finish_typing():
            return
        if reason := self.why_not_editable:
            self.problem.emit(reason)
            return
        assert self.study
        if not (steps := self.study.history.done if undoing else self.study.history.undone):
            return
        step, self._repeating = steps[-1], None
        if self.save(self.store.undo if undoing else self.store.redo):
            patch = step.before if undoing else step.after
            if self.key not in patch.findings and (there := [key for key, each in patch.findings.items() if each]):
                self._select(there[0])
            elif self.is_blank and (gone := step.after.findings.get(self.key) or step.before.findings.get(self.key)):
                views = {plane.value: replace(view, box=None) for plane, view in gone.views.items()}
                location = gone.location if gone.kind is Kind.LOBE else None
                self._blank = replace(self.new_finding(gone.kind, location), **views)  # type: ignore[arg-type]
                self.refresh()
            self.reverted.emit(patch)
            self.busy.emit(f"{'Undone' if undoing else 'Redone'}: {step.label}")

    def _select(self, key: int) -> None:
        self.key, self.explained = key, None
        self.active_plane = next(iter(self.saved_finding.views), Plane.TRANSVERSE)
        self.refresh()

    def _offer(self, blank: Finding) -> None:
        self._blank = blank
        self._select(self.next_key())

    def _select_any(self) -> None:
        if lesions := [key for key, finding in self.read.findings.items() if finding.kind is not Kind.LOBE]:
            self._select(lesions[0])
        else:
            self._offer(self.new_finding())

    def _follow_blind(self) -> None:
        self.finder.muted = self.station.blind
        study = self.study
        if study and not study.is_second_read and self.station.blind and self.store.is_others_work(study.study_id):
            self.close_study()
            self.open_study(study.study_id)
        self.refresh()

    def _follow_boxes(self) -> None:
        study, views = self.study, self.model_views()
        nodule, moved = study and (study.study_id, study.is_second_read, self.key), self.finding != self.saved_finding
        if self._asked_about != (about := (nodule, views, moved)):
            self._asked_about, stored = about, None
            if study and study.read_id and views and not moved:
                stored = self.store.stored_suggestion(study, self.finding)
            ask = not (study and study.locked and stored)
            self.suggester.follow(nodule, views, dragging=moved, stored=stored, ask=ask)
        self._keep_suggestion()

    def _keep_suggestion(self) -> None:
        """Record what was shown for the saved boxes. Only looking at a study records nothing."""
        study, suggestion = self.study, self.suggester.suggestion
        if not (study and study.read_id and suggestion and self._edited) or study.locked or suggestion is self._kept:
            return
        if self.suggester.is_current and not self.is_dragging:
            self._kept = suggestion
            keep = partial(self.store.keep_suggestion, study.read_id, self.finding, suggestion)
            self.station.worker.run(keep, bool, lambda why: self.problem.emit(f"The suggestion was not saved: {why}"))

    def _say_restarted(self) -> None:
        self.problem.emit("The model process stopped, and was restarted. Your read is saved.")


def _read_of(study: OpenStudy | None) -> object:
    return (study.study_id, study.is_second_read) if study else None


def _state_of(study: OpenStudy) -> object:
    return study.study_id, study.revision, study.locked, study.summary.status, study.biopsies, study.visits
