"""The annotator's session: the case on screen, the one loaded behind it, and the only way to change them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from psygnal import Signal

from engine.errors import Problems, UserError
from engine.imaging.crop import Frame
from engine.imaging.scan import Pixels
from stn_viewer.labelling.case import CaseView, Lane, LoggedChange, OpenCase
from stn_viewer.labelling.deidentify import Withheld
from stn_viewer.labelling.labels import Kind, Label, Stage, Verdict
from stn_viewer.labelling.store.cleaning import Cleaner
from stn_viewer.labelling.store.queue import LabelQueue
from stn_viewer.labelling.store.signed import catch_up
from stn_viewer.labelling.store.votes import VoteStore
from stn_viewer.labelling.visibility import why_answers_hidden
from stn_viewer.session import Session
from stn_viewer.studies.records import ChangedElsewhere, Picture
from stn_viewer.tasks import Task, Worker
from stn_viewer.workstation import Workstation

_TO_RULE_ON = (Stage.CONTESTED, Stage.SETTLED, Stage.UNUSABLE)


@dataclass(eq=False)
class Loaded:
    opened: OpenCase
    images: list[tuple[Picture, Pixels]]
    trouble: str = ""  # why it has no images
    done: list[Label] = field(default_factory=list)
    undone: list[Label] = field(default_factory=list)

    @property
    def case_id(self) -> int:
        return self.opened.case.case_id

    @property
    def sources(self) -> set[str]:
        return {view.source for view in self.opened.case.views}


class Annotator(Session):
    changed = Signal()  # the case on screen, or its draft
    preloaded = Signal()
    counted = Signal()
    cases_changed = Signal()  # by anything but the queue, such as an import

    def __init__(self, station: Workstation) -> None:
        super().__init__()
        self.station, self.workspace, self.lane = station, station.workspace, Lane.FIRST
        self.current: Loaded | None = None
        self.upcoming: Loaded | None = None
        self.is_loading = False
        self.counts: dict[Stage, int] = {}
        self.decided = 0  # since the window opened
        self.picked: list[int] = []  # cases chosen from a list, which take the queue's place
        # The second is for counting and the leader's pages, so that the next case never waits behind them.
        self._worker, self.background = Worker(station.loop), Worker(station.loop)
        self._fetching, self._counting = Task(self._worker), Task(self.background, finish_started=True)
        self._queue, self._votes = LabelQueue(self.workspace), VoteStore(self.workspace)
        self._cleaner, self._trail, self._is_paused = Cleaner(self.workspace), list[int](), True
        station.blind_changed.connect(self.reload)
        self.cases_changed.connect(self.recount)

    @property
    def why_answers_hidden(self) -> str:
        return why_answers_hidden(self.workspace.user, self.workspace.blind)

    @property
    def lanes(self) -> list[Lane]:
        return [lane for lane in Lane if not (lane is Lane.SETTLE and self.why_answers_hidden)]

    def close(self) -> None:
        self._worker.close()
        self.background.close()

    def resume(self) -> None:
        """Where the reader left off, with whatever has been signed since."""

        def caught_up() -> list[str]:
            catch_up(self.workspace, problems := Problems())
            return problems.found

        def report(failures: list[str]) -> None:
            self.cases_changed.emit()
            if failures:
                self.files_failed.emit(failures)

        self._is_paused = False
        self._clear()
        self._fetching.start(self._queue.left_off_in, self._start, self._fail)
        self.background.run(caught_up, report, self.problem.emit)

    def pause(self) -> None:
        """Only the case on screen stays this reader's, as the place to come back to."""
        keeping, self._is_paused = self.current.case_id if self.current else None, True
        self._clear()
        self._attempt(partial(self._queue.release, keeping))

    def start(self, lane: Lane | None = None, picked: Sequence[int] = (), *, afresh: bool = False) -> None:
        """At the case that this reader holds, unless `afresh`."""
        if not self._is_paused and self.finish_typing():
            self._start(lane, picked, afresh=afresh)

    def _start(self, lane: Lane | None = None, picked: Sequence[int] = (), *, afresh: bool = False) -> None:
        self.lane, self.picked, self._trail = lane or self.lane, list(picked), []
        if self.lane not in self.lanes:
            self.lane = Lane.FIRST
        if afresh:
            self._worker.run(self._queue.release, bool, self.problem.emit)
        self._clear()
        self._fetch(self.picked[0] if self.picked else None)
        self.recount()

    def fill_if_empty(self) -> None:
        if not (self._is_paused or self.current or self.is_loading):
            self._clear()
            self._fetching.start(self._queue.left_off_in, self._start, self._fail)

    def take_new_order(self, *, watched: bool) -> None:
        """A case that is begun stays. So does one in sight, or a key meant for it would land on another."""
        if self.picked or not self.current:
            return
        if watched or self.current.opened.edits:
            self._worker.run(partial(self._queue.release, self.current.case_id), bool, self.problem.emit)
            self.reload()
        else:
            self.start(afresh=True)

    def reload(self) -> None:
        """What the reader may see can have changed, so the old view goes at once, whatever is being typed."""
        if self._is_paused:
            return
        self.leaving.emit()
        if self.question:
            self.answer(None)
        current, was_loading = self.current, self.is_loading
        self._clear()
        if was_loading and not self.picked:  # the queue that the reader left off in may not be known yet
            self._fetching.start(self._queue.left_off_in, self._start, self._fail)
        elif current and not (self.why_answers_hidden and (self.picked or self.lane is Lane.SETTLE)):
            self._fetch(current.case_id)
        else:
            self._start()

    def back(self) -> None:
        if self._trail and self.finish_typing():
            self._clear()
            self._fetch(self._trail.pop())

    def bring_back_skipped(self) -> None:
        self._worker.run(self._queue.bring_back_skipped, lambda _: self.start(), self.problem.emit)

    def decide(self, verdict: Verdict, note: str = "") -> None:
        if self._conclude(partial(self._votes.decide, verdict=verdict, note=note), verdict is Verdict.CONFIRMED):
            self._advance()

    def hand_over(self) -> None:
        if self._conclude(self._votes.hand_over, needs_images=True):
            self._advance()

    def add_nodule(self) -> None:
        """Confirm this one, or hand it over if it is only boxed, and begin another on the same images."""
        if not (self.finish_typing() and (current := self.current)):
            return
        confirm, added = partial(self._votes.decide, verdict=Verdict.CONFIRMED), []
        if not self._conclude(confirm if current.opened.draft.has_answers else self._votes.hand_over, True):
            return
        if self._attempt(lambda: added.append(self._votes.add_nodule(current.opened))):
            if self.picked:
                self.picked.insert(self.picked.index(current.case_id) + 1, added[0])
            self._trail.append(current.case_id)
            self._clear()
            self._fetch(added[0])
            self.recount()

    def skip(self) -> None:
        if self.finish_typing() and self.current and (self.picked or self._save(self._votes.skip)):
            self._advance()

    def edit(self, action: str, change: Callable[[Label], Label]) -> bool:
        """Whether it was saved."""

        def write(opened: OpenCase) -> None:
            assert self.current
            if (after := change(before := opened.draft)) != before:
                self._votes.edit(opened, str(action), after)
                self.current.done.append(before)
                self.current.undone.clear()

        return self._save(write)

    def undo(self) -> None:
        if self.finish_typing() and self.current:
            self._step("undo", self.current.done, self.current.undone)

    def redo(self) -> None:
        if self.finish_typing() and self.current:
            self._step("redo", self.current.undone, self.current.done)

    def checkpoint(self) -> Callable[[], bool]:
        """A function that undoes the edits made from now on to the case then on screen. A decision stays."""
        case, steps = self.current, len(self.current.done) if self.current else 0

        def take_back() -> bool:
            stayed = self.current is case
            for _ in self.current.done[steps if stayed else 0 :] if self.current else ():
                self.undo()
            return stayed

        return take_back

    def note_seen(self, *, model: bool = False, box: bool = False) -> None:
        """The model's answers, or a box that it proposed, have been on screen."""
        if self.current:
            opened = self.current.opened
            if (model and not opened.saw_model) or (box and not opened.saw_box):
                opened.saw_model, opened.saw_box = opened.saw_model or model, opened.saw_box or box
                self._worker.run(partial(self._votes.note_shown, opened), bool, self.problem.emit)

    def load_log(self, done: Callable[[list[LoggedChange]], object]) -> None:
        if self.current:
            self.background.run(partial(self._votes.log, self.current.opened), done, self.problem.emit)

    def recount(self) -> None:
        def show(counts: dict[Stage, int]) -> None:
            self.counts = counts
            self.counted.emit()

        self._counting.start(self._queue.counts, show, self.problem.emit)

    def _conclude(self, write: Callable[[OpenCase], None], needs_images: bool) -> bool:
        if not (self.finish_typing() and self.current):
            return False
        if needs_images and self.current.trouble:
            self.problem.emit(self.current.trouble)
            return False
        self.decided += (saved := self._save(write))
        return saved

    def _step(self, action: str, source: list[Label], target: list[Label]) -> None:
        assert self.current
        before = self.current.opened.draft
        if source and self._save(lambda opened: self._votes.edit(opened, action, source[-1])):
            source.pop()
            target.append(before)

    def _save(self, write: Callable[[OpenCase], None]) -> bool:
        self.leaving.emit()
        if not (current := self.current):
            return False
        if saved := self._attempt(lambda: write(current.opened)):
            self.saved.emit()
        self.changed.emit()
        return saved

    def _attempt(self, write: Callable[[], None]) -> bool:
        try:
            write()
        except UserError as error:
            if isinstance(error, ChangedElsewhere):
                self.reload()
            self.problem.emit(f"That was not saved: {error}.")
            return False
        return True

    def _clear(self) -> None:
        self._fetching.cancel()
        self.current = self.upcoming = None
        self.is_loading = not self._is_paused
        self.changed.emit()

    def _advance(self) -> None:
        finished, upcoming = self.current, self.upcoming
        assert finished
        self._trail.append(finished.case_id)
        self.recount()
        if self.picked[-1:] == [finished.case_id]:
            self.start()
        elif upcoming and upcoming.sources.isdisjoint(finished.sources):
            self._show(upcoming)
        else:
            self.current, self.upcoming, self.is_loading = None, None, True
            self.changed.emit()
            # A case on the same image is loaded again, to show the box that was just drawn beside it.
            if not self._fetching.is_running:
                self._fetch(upcoming.case_id if upcoming else self._after(finished))

    def _after(self, loaded: Loaded) -> int | None:
        return self.picked[self.picked.index(loaded.case_id) + 1] if self.picked else None

    def _show(self, loaded: Loaded | None) -> None:
        self.current, self.upcoming, self.is_loading = loaded, None, False
        self.changed.emit()
        if not loaded:
            return
        if loaded.trouble:
            self.problem.emit(loaded.trouble)
        self._worker.run(partial(self._votes.note_shown, loaded.opened), bool, self.problem.emit)
        if self.picked[-1:] != [loaded.case_id]:
            self._fetch(self._after(loaded))

    def _fetch(self, case_id: int | None) -> None:
        """That case or the queue's next. It takes the screen if that is empty, and otherwise waits behind."""
        lane, is_picked = self.lane, bool(self.picked)
        besides = [self.current.case_id] if self.current else []

        def load() -> Loaded | None:
            if not (found := case_id or self._queue.take(lane, besides)):
                return None
            if not is_picked:
                return self._with_images(self._votes.open(found, Kind.RULING if lane is Lane.SETTLE else Kind.READ))
            opened = self._votes.open(found, to_inspect=True)
            return self._with_images(
                self._votes.open(found, Kind.RULING) if opened.case.stage in _TO_RULE_ON else opened
            )

        def arrive(loaded: Loaded | None) -> None:
            if self.current:
                self.upcoming = loaded
                self.preloaded.emit()
            else:
                self._show(loaded)

        self._fetching.start(load, arrive, self._fail)

    def _fail(self, message: str) -> None:
        self.is_loading = False
        self.changed.emit()
        self.problem.emit(message)

    def _with_images(self, opened: OpenCase) -> Loaded:
        """A case whose image is lost still opens, so that it can be skipped or called unusable."""
        try:
            return Loaded(opened, [self._image(view, cleaned=not opened.sight.others) for view in opened.case.views])
        except UserError as error:
            return Loaded(
                opened, [], str(error) if opened.sight.others else "This case's images cannot be shown blind."
            )

    def _image(self, view: CaseView, *, cleaned: bool) -> tuple[Picture, Pixels]:
        picture = view.image.open()
        if not cleaned:
            return picture, picture.scan.decode(view.frame)
        if isinstance(pixels := self._cleaner.for_blind_reader(view, Frame(picture.scan, view.frame)), Withheld):
            raise UserError(pixels.reason)
        return picture, pixels
