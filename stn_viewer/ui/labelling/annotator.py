"""The case on screen, the one loaded behind it, and everything that an annotator can do to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from PySide6.QtCore import Signal

from engine.errors import UserError
from engine.imaging.geometry import Box
from engine.imaging.scan import Pixels
from engine.tirads import DESCRIPTORS, Feature, Findings, Location, Size
from stn_viewer.labelling.case import Lane, OpenCase
from stn_viewer.labelling.labels import Kind, Label, Stage, Verdict
from stn_viewer.reading.read import Read
from stn_viewer.studies.records import ChangedElsewhere, Picture
from stn_viewer.ui.kit.background import Background, Result
from stn_viewer.ui.kit.notices import Notices
from stn_viewer.workspace.workspace import Workspace


@dataclass
class Loaded:
    opened: OpenCase
    images: list[tuple[Picture, Pixels]]
    trouble: str = ""  # why it has no images
    done: list[Label] = field(default_factory=list)
    undone: list[Label] = field(default_factory=list)

    @property
    def case_id(self) -> int:
        return self.opened.case.case_id


class Annotator(Notices):
    changed = Signal()
    counted = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace, self.lane = workspace, Lane.FIRST
        self.current: Loaded | None = None
        self.upcoming: Loaded | None = None
        self.is_loading = False
        self.counts: dict[Stage, int] = {}
        self.decided = 0  # since the window opened
        self.picked: list[int] = []  # cases from the dashboard, which take the queue's place
        self._trail: list[int] = []
        self._background, self._counter = Background(self), Background(self)
        self._round = 0  # what was asked for in an earlier one never reaches the screen
        self._fetching = self._counting = self._count_is_stale = False

    def close(self) -> None:
        self._background.close()
        self._counter.close()

    def pause(self) -> None:
        """Only the case on screen stays this reader's, as the place to come back to."""
        self.leaving.emit()
        keeping = self.current.case_id if self.current else None
        self._start_round()
        self._attempt(lambda: self.workspace.queue.release(keeping))

    def start(self, lane: Lane | None = None, picked: Sequence[int] = (), *, afresh: bool = False) -> None:
        """Where the reader left off, unless `afresh`."""
        self.leaving.emit()
        self.lane, self.picked, self._trail = lane or self.lane, list(picked), []
        if self.workspace.blind and self.lane is Lane.SETTLE:
            self.lane = Lane.FIRST
        if afresh:
            self._background.run(self.workspace.queue.release, lambda _: None, self.problem.emit)
        self._start_round()
        self._fetch(self.picked[0] if self.picked else None)
        self.recount()

    def resume(self) -> None:
        self._start_round()
        self._background.run(self.workspace.queue.left_off_in, self.start, self.problem.emit)

    def take_new_order(self, *, watched: bool) -> None:
        """A case that is begun stays. So does one in sight, or a key meant for it would land on another."""
        if self.picked:
            return
        if self.current and (watched or self.current.opened.revision):
            keeping = self.current.case_id
            self._background.run(lambda: self.workspace.queue.release(keeping), lambda _: None, self.problem.emit)
            self.reload()
        else:
            self.start(afresh=True)

    def reload(self) -> None:
        if self.current and not (self.workspace.blind and (self.picked or self.lane is Lane.SETTLE)):
            self._open(self.current.case_id)
        else:
            self.start()

    def back(self) -> None:
        if self._trail:
            self._open(self._trail.pop())

    def bring_back_skipped(self) -> None:
        self._background.run(self.workspace.queue.bring_back_skipped, lambda _: self.start(), self.problem.emit)

    def decide(self, verdict: Verdict) -> None:
        if verdict is Verdict.CONFIRMED and self.current and self.current.trouble:
            self.problem.emit(self.current.trouble)
        elif self._save(lambda opened: self.workspace.votes.decide(opened, verdict)):
            self.decided += 1
            self._advance()

    def skip(self) -> None:
        if (self.current and self.picked) or self._save(self.workspace.votes.skip):
            self._advance()

    def correct_as_suggested(self) -> None:
        if self.current and (disputed := self.disputes):
            findings = replace(self.current.opened.draft.findings, **{str(name): disputed[name] for name in disputed})
            if self._answer("correct as suggested", lambda _: findings):
                self.decide(Verdict.CONFIRMED)

    @property
    def disputes(self) -> dict[Feature, str]:
        opened = self.current.opened if self.current else None
        return opened.opinion.disputes(opened.draft.findings) if opened and opened.opinion else {}

    def choose(self, feature: Feature, value: str) -> None:
        def chosen(findings: Findings) -> Findings:
            if (answer := findings[feature]) and DESCRIPTORS[feature][answer].covers:
                findings = findings.changed(feature, None)
            return Read(findings=findings).with_choice(feature, value).findings

        self._answer(feature, chosen)

    def clear(self, feature: Feature) -> None:
        self._answer(f"clear {feature}", lambda findings: findings.changed(feature, None))

    def accept(self, feature: Feature) -> None:
        if self.current and (opinion := self.current.opened.opinion) and (value := opinion.findings[feature]):
            self._answer(f"accept {feature}", lambda findings: findings.changed(feature, value))

    def set_location(self, location: Location) -> None:
        self._edit("location", lambda label: replace(label, location=location))

    def type_size(self, text: str) -> None:
        self._edit("size", lambda label: replace(label, size=Size.parse(text) if text.strip() else None))

    def set_box(self, view: int, box: Box) -> None:
        if not box.is_empty:
            self._edit("box", lambda label: label.with_box(view, box))
        self.changed.emit()

    def undo(self) -> None:
        if self.current:
            self._step("undo", self.current.done, self.current.undone)

    def redo(self) -> None:
        if self.current:
            self._step("redo", self.current.undone, self.current.done)

    def fetch(self, job: Callable[[], Result], done: Callable[[Result], None]) -> None:
        self._counter.run(job, done, self.problem.emit)

    def recount(self) -> None:
        def show(counts: dict[Stage, int]) -> None:
            self.counts, self._counting = counts, False
            self.counted.emit()
            if self._count_is_stale:
                self.recount()

        self._count_is_stale = self._counting
        if not self._counting:
            self._counting = True
            self._counter.run(self.workspace.queue.counts, show, lambda _: setattr(self, "_counting", False))

    def _step(self, action: str, source: list[Label], target: list[Label]) -> None:
        assert self.current
        before = self.current.opened.draft
        if source and self._save(lambda opened: self.workspace.votes.edit(opened, action, source[-1])):
            source.pop()
            target.append(before)

    def _answer(self, action: str, change: Callable[[Findings], Findings]) -> bool:
        return self._edit(action, lambda label: label.with_findings(change(label.findings)))

    def _edit(self, action: str, change: Callable[[Label], Label]) -> bool:
        def write(opened: OpenCase) -> None:
            assert self.current
            if (after := change(before := opened.draft)) != before:
                self.workspace.votes.edit(opened, str(action), after)
                self.current.done.append(before)
                self.current.undone.clear()

        return self._save(write)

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

    def _start_round(self) -> None:
        self._round += 1
        self.current = self.upcoming = None
        self._fetching, self.is_loading = False, True
        self.changed.emit()

    def _open(self, case_id: int) -> None:
        self.leaving.emit()
        self._start_round()
        self._fetch(case_id)

    def _advance(self) -> None:
        assert self.current
        self._trail.append(self.current.case_id)
        self.recount()
        if self.picked and self.current.case_id == self.picked[-1]:
            self.start()
        elif self.upcoming:
            self._show(self.upcoming)
        else:
            behind, self.current, self.is_loading = self._after(self.current), None, True
            self.changed.emit()
            if not self._fetching:
                self._fetch(behind)

    def _after(self, loaded: Loaded) -> int | None:
        return self.picked[self.picked.index(loaded.case_id) + 1] if self.picked else None

    def _show(self, loaded: Loaded | None) -> None:
        self.current, self.upcoming, self.is_loading = loaded, None, False
        self.changed.emit()
        if not loaded:
            return
        if loaded.trouble:
            self.problem.emit(loaded.trouble)
        self._background.run(lambda: self.workspace.votes.note_shown(loaded.opened), lambda _: None, self.problem.emit)
        if self.picked[-1:] != [loaded.case_id]:
            self._fetch(self._after(loaded))

    def _fetch(self, case_id: int | None) -> None:
        """That case or the queue's next. It takes the screen if that is empty, and otherwise waits behind."""
        asked_in, lane, blind, picked = self._round, self.lane, self.workspace.blind, bool(self.picked)
        besides = [self.current.case_id] if self.current else []

        def load() -> Loaded | None:
            if asked_in != self._round or not (found := case_id or self.workspace.queue.take(lane, besides)):
                return None
            opened = self.workspace.votes.open(found, Kind.READ if picked else lane.kind, blind=blind)
            if picked and opened.case.stage in (Stage.CONTESTED, Stage.SETTLED):
                opened = self.workspace.votes.open(found, Kind.RULING, blind=blind)
            return _with_images(opened)

        def arrive(loaded: Loaded | None) -> None:
            if asked_in == self._round:
                self._fetching = False
                if self.current:
                    self.upcoming = loaded
                else:
                    self._show(loaded)

        def fail(message: str) -> None:
            arrive(None)
            self.problem.emit(message)

        self._fetching = True
        self._background.run(load, arrive, fail)


def _with_images(opened: OpenCase) -> Loaded:
    """A case whose image is lost still opens, so that it can be skipped or called unusable."""
    try:
        pictures = [(view.image.open(), view.frame) for view in opened.case.views]
        return Loaded(opened, [(picture, picture.scan.decode(frame)) for picture, frame in pictures])
    except UserError as error:
        return Loaded(opened, [], str(error))
