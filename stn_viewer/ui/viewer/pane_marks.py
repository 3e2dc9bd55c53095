"""The model's marks on one pane."""

from dataclasses import replace

from engine.data.sample import View
from engine.imaging.geometry import Box, Plane, Point
from engine.inference.protocol import Task
from engine.tirads import DESCRIPTORS, Feature
from stn_viewer.reading.measurement import ACROSS, Axis
from stn_viewer.reading.outline_calipers import calipers_for
from stn_viewer.studies.records import Picture
from stn_viewer.ui.model.finder_client import Inquiry
from stn_viewer.ui.reading.desk import Desk
from stn_viewer.ui.viewer.marks import Marks

_SAME_NODULE_IOU = 0.3


class PaneMarker:
    def __init__(self, desk: Desk, plane: Plane) -> None:
        self._desk, self._plane = desk, plane
        self.clicked: Point | None = None

    def proposals(self, picture: Picture, frame: int, taken: list[Box]) -> Marks:
        """For a pane with no box. `taken` are boxes on this frame that belong to something else."""
        proposer, view = self._desk.proposer, View(picture.path, None, frame=frame)
        found = proposer.answer(Inquiry(Task.FIND, (view,)), self._plane)
        picked = self.clicked and proposer.answer(Inquiry(Task.PICK, (view,), self.clicked), self._plane)
        shown = list(picked.nodules) if picked else []
        for each in found.nodules if found else ():
            if all(each.box.iou(box) < _SAME_NODULE_IOU for box in (*taken, *(other.box for other in shown))):
                shown.append(each)
        if picked and picked.refused:
            return Marks(tuple(shown), hint=f"No box: {picked.refused}.")
        if shown:
            return Marks(tuple(shown), hint=f"Enter takes it as {self._plane}. Or click, or drag a box.")
        return Marks(hint="Click in a nodule, or drag a box around it." if found and not found.refused else "")

    def around(self, picture: Picture, frame: int, box: Box, *, measuring: bool) -> Marks:
        """For a pane with a saved box. Calipers are proposed only for axes that have no size yet."""
        desk, view = self._desk, View(picture.path, box, self._plane, frame)
        found = desk.proposer.answer(Inquiry(Task.OUTLINE, (view,)), self._plane)
        marks = Marks(outline=found.nodules[0].outline) if found and found.nodules else Marks()
        if measuring and marks.outline:
            wanted = set(desk.assessment.unmeasured)
            if self._plane is Plane.LONGITUDINAL and desk.read.transverse:
                wanted.discard(Axis.DEPTH)
            lines = calipers_for(marks.outline, picture.scan.pixel_aspect)
            calipers = tuple(
                pair for pair in zip((ACROSS[self._plane], Axis.DEPTH), lines, strict=True) if pair[0] in wanted
            )
            marks = replace(
                marks, calipers=calipers, hint="Enter takes these calipers, or drag your own." * bool(calipers)
            )
        return self._with_heat(marks, desk.explained) if desk.explained else marks

    def _with_heat(self, marks: Marks, feature: Feature) -> Marks:
        desk, suggestion = self._desk, self._desk.suggester.suggestion
        if not (desk.opened and suggestion and desk.suggester.is_current):
            return marks
        if not (found := desk.proposer.answer(Inquiry(Task.EXPLAIN, desk.opened.model_views(desk.read)))):
            return marks
        heat = next((each for each in found.heat if (each.feature, each.plane) == (feature, self._plane)), None)
        if not (heat and (value := suggestion.findings[feature])):
            return replace(marks, hint=f"No heat map: {found.refused}." if found.refused else marks.hint)
        return replace(marks, heat=heat, hint=f"Evidence for {feature}: {DESCRIPTORS[feature][value].phrase}")
