"""What is open, and everything that the reader can do to it. Panels show this and call it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from engine.errors import UserError
from engine.imaging.geometry import Box, Plane
from engine.tirads import DESCRIPTORS, Feature, Location, Size
from stn_viewer.review.assessment import Assessment, assess
from stn_viewer.review.box_editing import Grip, dragged
from stn_viewer.review.open_read import OpenRead
from stn_viewer.review.read import Read, ReadView, SizeSource
from stn_viewer.review.records import Picture, ReadSummary
from stn_viewer.store.reads import ChangedElsewhere
from stn_viewer.store.workspace import Workspace
from stn_viewer.ui.background import Background
from stn_viewer.ui.model_client import ModelClient
from stn_viewer.ui.suggester import Suggester


class Desk(QObject):
    changed = Signal()  # the open read, or anything in it
    worklist_changed = Signal()
    leaving = Signal()  # the last chance to finish an edit of the open read
    saved = Signal()
    busy = Signal(str)  # empty when the work is over
    problem = Signal(str)

    def __init__(self, workspace: Workspace, model: ModelClient) -> None:
        super().__init__()
        self.workspace, self.model = workspace, model
        self.opened: OpenRead | None = None
        self.worklist: list[ReadSummary] = []
        self.active_plane = Plane.TRANSVERSE
        self.suggester = Suggester(model, workspace.suggestions, self)
        self.suggester.problem.connect(self.problem)
        self._dragging: tuple[Plane, Box] | None = None
        self._latest_opening = 0
        self._background = Background(self)
        self._background.run(workspace.worklist, self._set_worklist, self.problem.emit)
        model.restarted.connect(
            lambda: self.problem.emit("The model process stopped, and was restarted. Your read is saved.")
        )
        model.start()

    def close(self) -> None:
        self.leaving.emit()
        self._background.close()
        self.model.stop()

    @property
    def read(self) -> Read:
        """The saved read, with any box that is in mid-drag."""
        read = self.opened.read if self.opened else Read()
        return read.with_box(*self._dragging) if self._dragging else read

    @property
    def assessment(self) -> Assessment:
        return assess(self.read, self.opened.pictures if self.opened else {})

    def open_files(self, paths: Sequence[Path]) -> None:
        self.open_with(lambda: self.workspace.import_views(paths))

    def open_read(self, read_id: int) -> None:
        self.open_with(lambda: read_id, adds_reads=False)

    def add_nodule(self) -> None:
        if opened := self.opened:
            self.open_with(lambda: self.workspace.add_nodule(opened.summary, opened.read))

    def open_with(self, find: Callable[[], int], text: str = "Opening…", *, adds_reads: bool = True) -> None:
        """What is on screen stays until the read that `find` names has loaded whole."""
        self.leaving.emit()
        self._latest_opening = opening = self._latest_opening + 1

        def show(opened: OpenRead) -> None:
            if opening == self._latest_opening:
                self.leaving.emit()
                same = self.opened and self.opened.summary.read_id == opened.summary.read_id
                if not (same and self.opened and self.opened.revision > opened.revision):
                    self.opened = opened
                self.active_plane = next(iter(self.opened.read.views if self.opened else ()), Plane.TRANSVERSE)
                self.busy.emit("")
                self._refresh()

        self.busy.emit(text)
        self._background.run(lambda: self.workspace.open(find()), show, self._fail)
        if adds_reads:
            self._background.run(self.workspace.worklist, self._set_worklist, self.problem.emit)

    def open_view(self, plane: Plane, path: Path) -> None:
        """Put a file in one pane of the open read."""
        if not (opened := self.opened):
            self.open_files([path])
            return

        def place(picture: Picture) -> None:
            self.busy.emit("")
            if self.opened is opened:
                opened.pictures[picture.image_id] = picture
                self._set_view(plane, ReadView(picture.image_id))

        self.busy.emit("Opening…")
        self._background.run(lambda: self.workspace.import_into(opened.summary, path), place, self._fail)

    def share_image(self, plane: Plane) -> None:
        """For a split screen: show the other pane's image in this one too."""
        if other := self.read.views.get(plane.other):
            self._set_view(plane, replace(other, box=None))

    def close_view(self, plane: Plane) -> None:
        if plane.other in self.read.views:
            self._edit(f"close {plane} view", lambda read: read.with_view(plane, None))

    def swap_views(self) -> None:
        self.active_plane = self.active_plane.other
        self._edit("swap views", Read.swapped)

    def activate(self, plane: Plane) -> None:
        self.active_plane = plane
        self.changed.emit()

    def drag_box(self, plane: Plane, box: Box | None) -> None:
        """Show a box, and ask the model about it, without saving it. None abandons the drag."""
        self._refresh((plane, box) if box and plane in self.read.views else None)

    def set_box(self, plane: Plane, box: Box | None) -> None:
        if box and box.is_empty:
            self.problem.emit("That box is empty. Drag from one corner of the nodule to the opposite one.")
            self._refresh()
        elif plane in self.read.views:
            self._edit(f"{plane} box" if box else f"remove {plane} box", lambda read: read.with_box(plane, box))

    def nudge_box(self, grip: Grip, dx: int, dy: int) -> None:
        plane = self.active_plane
        view = self.read.views.get(plane)
        if self.opened and view and view.box:
            box = dragged(view.box, grip, dx, dy, self.opened.pictures[view.image_id].scan.bounds)
            self._edit(f"nudge {plane} box", lambda read: read.with_box(plane, box), repeating=True)

    def choose(self, feature: Feature, value: str) -> None:
        self._edit(feature, lambda read: read.with_choice(feature, value))

    def clear(self, feature: Feature) -> None:
        self._edit(f"clear {feature}", lambda read: read.with_answer(feature, None))

    def accept(self, feature: Feature) -> None:
        suggestion = self.suggester.suggestion
        if not suggestion or not (value := suggestion.findings[feature]):
            return
        if (descriptor := DESCRIPTORS[feature][value]).covers:
            self.problem.emit(f"The model says only “{descriptor.phrase}”. Choose which.")
        else:
            self._edit(f"accept {feature}", lambda read: read.with_answer(feature, value))

    def set_location(self, location: Location) -> None:
        self._edit("location", lambda read: replace(read, location=location))

    def type_size(self, text: str) -> None:
        try:
            size = Size.parse(text) if text.strip() else None
        except UserError as error:
            self.problem.emit(f"The size was not changed: {error}.")
            self.changed.emit()
        else:
            self._edit("size", lambda read: read.with_size(size, SizeSource.TYPED))

    def confirm_box_size(self) -> None:
        if size := self.assessment.box_size:
            self._edit("confirm size", lambda read: read.with_size(size, SizeSource.BOX))

    def undo(self) -> None:
        self._change(OpenRead.undo)

    def redo(self) -> None:
        self._change(OpenRead.redo)

    def _set_view(self, plane: Plane, view: ReadView) -> None:
        self.active_plane = plane
        self._edit(f"{plane} image", lambda read: read.with_view(plane, view))

    def _edit(self, label: str, change: Callable[[Read], Read], *, repeating: bool = False) -> None:
        self._change(lambda opened: opened.edit(str(label), change(opened.read), repeating=repeating))

    def _change(self, change: Callable[[OpenRead], None]) -> None:
        if not self.opened:
            return
        self.leaving.emit()
        try:
            change(self.opened)
            self.saved.emit()
        except UserError as error:
            if isinstance(error, ChangedElsewhere):
                self.open_read(self.opened.summary.read_id)
            self.problem.emit(f"That change was not saved: {error}.")
        self._refresh()

    def _refresh(self, dragging: tuple[Plane, Box] | None = None) -> None:
        self._dragging = dragging
        if self.opened:
            self.suggester.follow(self.opened, self.read)
        self.changed.emit()

    def _set_worklist(self, worklist: list[ReadSummary]) -> None:
        self.worklist = worklist
        self.worklist_changed.emit()

    def _fail(self, message: str) -> None:
        self.busy.emit("")
        self.problem.emit(message)
        self.changed.emit()
