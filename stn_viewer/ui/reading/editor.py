"""Everything that the reader can do to the open nodule."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any

from engine.imaging.geometry import Plane, Point
from engine.tirads import DESCRIPTORS, Feature, Location, Size, parse_sizes
from stn_viewer.reading.measurement import Axis, Caliper
from stn_viewer.reading.measuring import calibrated, calipers_on, with_caliper
from stn_viewer.reading.read import Pole, Read, ReadView
from stn_viewer.reading.trust import with_trusted
from stn_viewer.studies.records import Picture
from stn_viewer.ui.viewer.box_editing import Grip, dragged

if TYPE_CHECKING:
    from stn_viewer.ui.reading.desk import Desk


class Editor:
    def __init__(self, desk: "Desk") -> None:
        self._desk = desk

    def edit(self, label: str, change: Callable[[Read], Read], *, repeating: bool = False) -> bool:
        desk = self._desk
        if desk.is_signed:
            desk.problem.emit("This study is signed. To correct it, add an addendum on the Report tab.")
        if not (desk.can_edit and (opened := desk.opened)):
            return False
        return desk.save(lambda: opened.edit(str(label), change(opened.read), repeating=repeating))

    def set(self, label: str, **fields: Any) -> None:
        self.edit(label, lambda read: replace(read, **fields))

    def undo(self) -> None:
        if self._desk.opened and not self._desk.is_signed:
            self._desk.save(self._desk.opened.undo)

    def redo(self) -> None:
        if self._desk.opened and not self._desk.is_signed:
            self._desk.save(self._desk.opened.redo)

    def set_image(self, plane: Plane, source: tuple[int, int]) -> None:
        self._desk.active_plane = plane
        self.edit(f"{plane} image", lambda read: _showing(read, plane, source))

    def share_image(self, plane: Plane) -> None:
        """For a split screen: show the other pane's image in this one too."""
        if other := self._desk.read.views.get(plane.other):
            self.set_image(plane, other.source)

    def close_view(self, plane: Plane) -> None:
        self.edit(f"close {plane} view", lambda read: read.with_view(plane, None))

    def swap_views(self) -> None:
        self._desk.active_plane = self._desk.active_plane.other
        self.edit("swap views", Read.swapped)

    def set_box(self, plane: Plane, view: ReadView) -> None:
        if view.box and view.box.is_empty:
            self._desk.problem.emit("That box is empty. Drag from one corner of the nodule to the opposite one.")
            self._desk.refresh()
        else:
            self.edit(f"{plane} box", lambda read: read.with_view(plane, view))

    def remove_box(self, plane: Plane) -> None:
        if plane in self._desk.read.views:
            self.edit(f"remove {plane} box", lambda read: read.with_box(plane, None))

    def nudge_box(self, grip: Grip, dx: int, dy: int) -> None:
        plane = self._desk.active_plane
        if (view := self._desk.read.views.get(plane)) and view.box:
            box = dragged(view.box, grip, dx, dy, self._picture(view.image_id).scan.bounds)
            self.edit(f"nudge {plane} box", lambda read: read.with_box(plane, box), repeating=True)

    def set_caliper(self, plane: Plane, caliper: Caliper, axis: Axis | None) -> None:
        picture = self._picture(caliper.image_id)
        axis = axis or caliper.axis(plane, picture.scan.pixel_aspect)
        self.edit(
            f"{axis} caliper", lambda read: with_caliper(_showing(read, plane, caliper.source), picture, caliper, axis)
        )

    def remove_calipers(self, plane: Plane) -> None:
        if view := self._desk.read.views.get(plane):
            gone = calipers_on(self._desk.read, view.source)
            self.set("remove calipers", sizes=tuple(each for each in self._desk.read.sizes if each not in gone))

    def calibrate(self, image_id: int, start: Point, end: Point, length: str) -> bool:
        return self.edit(
            "calibration", lambda read: calibrated(read, self._picture(image_id), start, end, Size.parse(length))
        )

    def type_sizes(self, text: str) -> None:
        self.edit("size", lambda read: read.with_typed_sizes(parse_sizes(text) if text.strip() else []))

    def confirm_estimates(self) -> None:
        self.edit("confirm size", lambda read: read.with_sizes(*self._desk.assessment.estimates))

    def choose(self, feature: Feature, value: str) -> None:
        self.edit(feature, lambda read: read.with_choice(feature, value))

    def clear(self, feature: Feature) -> None:
        self.edit(f"clear {feature}", lambda read: read.with_answer(feature, None))

    def accept(self, feature: Feature) -> None:
        suggestion = self._desk.suggester.suggestion
        if not suggestion or not (value := suggestion.findings[feature]):
            return
        if (descriptor := DESCRIPTORS[feature][value]).covers:
            self._desk.problem.emit(f"The model says only “{descriptor.phrase}”. Choose which.")
        else:
            self.edit(f"accept {feature}", lambda read: read.with_answer(feature, value))

    def accept_all(self) -> None:
        desk, suggester = self._desk, self._desk.suggester
        if suggester.suggestion and suggester.is_current:
            findings, left = with_trusted(desk.read.findings, suggester.suggestion)
            if self.edit("accept all", lambda read: replace(read, findings=findings)) and left:
                desk.busy.emit("Left for you: " + ", ".join(f"{feature} ({why})" for feature, why in left.items()))

    def take_boxes(self, views: dict[Plane, ReadView]) -> None:
        self.edit(
            "proposed box", lambda read: reduce(lambda so_far, each: so_far.with_view(*each), views.items(), read)
        )

    def take_calipers(self, calipers: list[tuple[Axis, Caliper]]) -> None:
        def measured(read: Read) -> Read:
            for axis, caliper in calipers:
                read = with_caliper(read, self._picture(caliper.image_id), caliper, axis)
            return read

        self.edit("proposed calipers", measured)

    def set_location(self, location: Location, pole: Pole | None = None) -> None:
        read = self._desk.read
        self.set("location", location=location, pole=pole or (read.pole if location is read.location else None))

    def _picture(self, image_id: int) -> Picture:
        assert self._desk.study
        return self._desk.study.pictures[image_id]


def _showing(read: Read, plane: Plane, source: tuple[int, int]) -> Read:
    """A view that is there already keeps its box."""
    return (
        read if plane in read.views and read.views[plane].source == source else read.with_view(plane, ReadView(*source))
    )
