"""What is drawn over an image besides the reader's own work: the model's marks, and others' boxes and outlines."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from engine.data.sample import View
from engine.imaging.geometry import Box, Plane, Point
from engine.inference.protocol import Task
from engine.inference.suggestion import HeatMap, Proposal
from engine.tirads import DESCRIPTORS, Feature, Location
from stn_viewer.model.finder_client import Inquiry
from stn_viewer.reading.finding import Finding, Kind
from stn_viewer.reading.measurement import ACROSS, DOWN, Axis, Source
from stn_viewer.reading.outline_calipers import Line, calipers_for
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reading.study import OpenStudy
from stn_viewer.studies.records import Picture

_SAME_NODULE_IOU = 0.3
_SHORT_KINDS = {Kind.NODULE: "N", Kind.NODE: "LN", Kind.BED: "Bed", Kind.PARATHYROID: "PT"}
_SHORT_LOBES = {Location.RIGHT: "R lobe", Location.LEFT: "L lobe", Location.ISTHMUS: "Isthmus"}


@dataclass(frozen=True)
class Marks:
    """The model's. None of them is part of the read until the reader takes it."""

    proposals: tuple[Proposal, ...] = ()  # Enter takes the first
    outline: tuple[Point, ...] = ()
    calipers: tuple[tuple[Axis, Line], ...] = ()
    heat: HeatMap | None = None
    hint: str = ""


@dataclass(frozen=True)
class Reference:
    """Another finding's or another reader's work, which is shown and cannot be changed."""

    name: str
    box: Box | None = None
    outline: tuple[Point, ...] = ()
    lines: tuple[Line, ...] = ()


def references(study: OpenStudy, findings: Iterable[Finding], source: Source) -> list[Reference]:
    """What these findings have on one frame."""
    found = []
    for finding in findings:
        for plane, view in finding.views.items():
            if view.source == source and finding.has_work_on(plane):
                lines = tuple((line.start, line.end) for each in finding.calipers_on(plane) if (line := each.caliper))
                found.append(Reference(study.title(finding), view.box, lines=lines))
    return found


def image_uses(study: OpenStudy, findings: Iterable[Finding]) -> dict[int, str]:
    """For each image that is a view of one of these findings, a label as short as "N1 T, LN2 L"."""
    uses: dict[int, list[str]] = {}
    for finding in findings:
        if finding.kind is Kind.LOBE and finding.location:
            name = _SHORT_LOBES[finding.location]
        else:
            name = f"{_SHORT_KINDS[finding.kind]}{study.number(finding)}"
        for plane, view in finding.views.items():
            uses.setdefault(view.image_id, []).append(f"{name} {plane[0].upper()}")
    return {image_id: ", ".join(names) for image_id, names in uses.items()}


class PaneMarker:
    """Asks the model for the marks of one pane."""

    def __init__(self, session: ReadingSession) -> None:
        self._session = session
        self.clicked: Point | None = None

    def proposals(self, picture: Picture, frame: int, plane: Plane, taken: list[Box]) -> Marks:
        """For a pane with no box. `taken` are boxes on this frame that belong to something else."""
        finder, view = self._session.finder, View(picture.path, None, frame=frame)
        found = finder.answer(Inquiry(Task.FIND, (view,)), self)
        picked = self.clicked and finder.answer(Inquiry(Task.PICK, (view,), self.clicked), self)
        shown = list(picked.nodules) if picked else []
        for each in found.nodules if found else ():
            if all(each.box.iou(box) < _SAME_NODULE_IOU for box in (*taken, *(other.box for other in shown))):
                shown.append(each)
        if picked and picked.refused:
            return Marks(tuple(shown), hint=f"No box: {picked.refused}.")
        if shown:
            return Marks(tuple(shown), hint=f"Enter takes it as {plane}. Or click, or drag a box.")
        return Marks(hint="Click in a nodule, or drag a box around it." if found and not found.refused else "")

    def around(self, picture: Picture, frame: int, plane: Plane, box: Box, *, measuring: bool) -> Marks:
        """For a pane with a saved box. Calipers are proposed only for axes that have no size yet."""
        session = self._session
        found = session.finder.answer(Inquiry(Task.OUTLINE, (View(picture.path, box, plane, frame),)), self)
        marks = Marks(outline=found.nodules[0].outline) if found and found.nodules else Marks()
        if measuring and marks.outline and session.sizing:
            across, down = calipers_for(marks.outline, picture.scan.pixel_aspect)
            unmeasured, calipers = session.sizing.unmeasured, []
            if ACROSS[plane] in unmeasured:
                calipers.append((ACROSS[plane], across))
            if Axis.DEPTH in unmeasured and (plane is Plane.TRANSVERSE or not session.finding.transverse):
                calipers.append((DOWN[plane], down))
            if calipers:
                marks = replace(marks, calipers=tuple(calipers), hint="Enter takes these calipers, or drag your own.")
        return self._with_heat(marks, plane, session.explained) if session.explained else marks

    def _with_heat(self, marks: Marks, plane: Plane, feature: Feature) -> Marks:
        session, suggestion = self._session, self._session.suggester.suggestion
        if not (suggestion and session.suggester.is_current):
            return marks
        if not (found := session.finder.answer(Inquiry(Task.EXPLAIN, session.model_views()))):
            return marks
        heat = next((each for each in found.heat if (each.feature, each.plane) == (feature, plane)), None)
        if not (heat and (value := suggestion.findings[feature])):
            return replace(marks, hint=f"No heat map: {found.refused}." if found.refused else marks.hint)
        return replace(marks, heat=heat, hint=f"Evidence for {feature}: {DESCRIPTORS[feature][value].phrase}")
