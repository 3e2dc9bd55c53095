"""The read on screen. A change reaches the disk first, so the screen never shows what is not saved."""

from collections.abc import Callable
from dataclasses import dataclass, field

from engine.data.sample import View
from stn_viewer.reading.history import Change, ChangeKind, History
from stn_viewer.reading.read import Read
from stn_viewer.studies.records import Picture

Save = Callable[[int, Change], None]  # given the revision that the change was made to


@dataclass(eq=False)
class OpenRead:
    read_id: int
    nodule_id: int
    number: int
    read: Read
    revision: int
    history: History
    pictures: dict[int, Picture]  # shared with the study
    save: Save
    _repeating: str | None = field(default=None, init=False)

    def reachable_images(self) -> set[int]:
        """Those on screen, and those that undo or redo can bring back."""
        reads = [self.read, *(each.before for each in self.history.done), *(each.after for each in self.history.undone)]
        return {view.image_id for read in reads for view in read.views.values()}

    def model_views(self, read: Read) -> tuple[View, ...]:
        return tuple(
            View(self.pictures[view.image_id].path, view.box, plane, view.frame)
            for plane, view in read.views.items()
            if view.box
        )

    def edit(self, label: str, after: Read, *, repeating: bool = False) -> None:
        """A run of `repeating` edits with one label, such as key nudges, is one step to undo."""
        if after != self.read:
            continues = repeating and self._repeating == label
            self._commit(ChangeKind.CONTINUE if continues else ChangeKind.EDIT, label, after)
            self._repeating = label if repeating else None

    def undo(self) -> None:
        if self.history.done:
            self._commit(ChangeKind.UNDO, self.history.done[-1].label, self.history.done[-1].before)

    def redo(self) -> None:
        if self.history.undone:
            self._commit(ChangeKind.REDO, self.history.undone[-1].label, self.history.undone[-1].after)

    def _commit(self, kind: ChangeKind, label: str, after: Read) -> None:
        change = Change(kind, label, self.read, after)
        self.save(self.revision, change)
        self.read, self._repeating = after, None
        self.revision += 1
        self.history.record(change)
