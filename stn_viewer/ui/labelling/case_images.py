"""All the views of the open case, in the reading window's panes."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QWidget

from engine.imaging.geometry import Plane
from stn_viewer.labelling.labels import Kind
from stn_viewer.labelling.sessions.annotator import Loaded
from stn_viewer.labelling.sessions.editor import LabelEditor
from stn_viewer.reading.measurement import Axis, Caliper, Measurement, SizeSource
from stn_viewer.reading.measuring import measured
from stn_viewer.ui.kit.answer_keys import GIVE_KEYS
from stn_viewer.ui.kit.fields import Choice
from stn_viewer.ui.viewer.canvas import Canvas, Tool
from stn_viewer.ui.viewer.pane import Pane
from stn_viewer.viewing.marks import Marks, Reference

TOOL_KEYS = {Tool.BOX: "F3", Tool.CALIPERS: "F4", Tool.BRUSH: "F8", Tool.ERASER: "Shift+F8", Tool.POINTS: "F9"}
_OUTLINE_HINTS = {
    Tool.BRUSH: "Paint to add to the outline. Ctrl erases, and Shift with the wheel sizes the brush.",
    Tool.ERASER: "Paint to take away from the outline.",
    Tool.POINTS: "Drag a point of the outline.",
}
_PLANES: dict[object, str] = {plane: f"{plane.capitalize()}  {key}" for plane, key in GIVE_KEYS.items()}


class CaseImages(QWidget):
    tool_changed = Signal()

    def __init__(self, editor: LabelEditor) -> None:
        super().__init__()
        self.tool, self.overlays, self.active = Tool.BOX, True, 0
        self.panes: list[Pane] = []
        self._editor, self._planes = editor, list[Choice]()
        self._shown: Loaded | None = None
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(4)
        editor.assistant.changed.connect(self._refresh)

    @property
    def canvases(self) -> list[Canvas]:
        return [pane.canvas for pane in self.panes[: len(self._shown.images) if self._shown else 0]]

    def use_tool(self, tool: Tool) -> None:
        """It stays in hand from case to case."""
        self.tool, self.overlays = tool, True
        self._editor.assistant.set_outlining(tool in _OUTLINE_HINTS)
        self.tool_changed.emit()

    def activate_next(self) -> None:
        self._activate((self.active + 1) % len(self.canvases))

    def reset(self) -> None:
        for canvas in self.canvases:
            canvas.reset()

    def toggle_overlays(self) -> None:
        self.overlays = not self.overlays
        self._refresh()

    def _activate(self, place: int) -> None:
        self.active = place
        self._refresh()

    def _add_pane(self) -> None:
        pane, place, editor = Pane(), len(self.panes), self._editor
        plane = Choice(lambda chosen: editor.set_plane(place, Plane(str(chosen)) if chosen else None))
        plane.setMinimumWidth(150)
        pane.header.addWidget(plane)
        pane.pressed.connect(partial(self._activate, place))
        pane.canvas.clicked.connect(partial(editor.click, place))
        pane.canvas.box_dropped.connect(partial(editor.set_box, place))
        pane.canvas.outline_dropped.connect(partial(editor.set_outline, place))
        pane.canvas.caliper_dropped.connect(lambda start, end, _moved: editor.set_caliper(place, start, end))
        pane.canvas.editable = True
        self.panes.append(pane)
        self._planes.append(plane)

    def _refresh(self) -> None:
        if (loaded := self._editor.annotator.current) is not self._shown:
            self._shown, self.active = loaded, 0
            self._lay_out(loaded)
        for place, marks in enumerate(self._editor.assistant.marks if loaded else ()):
            assert loaded
            self._present(loaded, place, marks)

    def _present(self, loaded: Loaded, place: int, marks: Marks) -> None:
        opened, pane, canvas = loaded.opened, self.panes[place], self.panes[place].canvas
        marking, plane = opened.draft.marking(place), opened.case.planes(opened.draft)[place]
        canvas.box, canvas.outline, canvas.marks = marking.box, marking.outline, marks
        canvas.tool, canvas.overlays, canvas.calipers = self.tool, self.overlays, []
        if line := marking.caliper:
            caliper = Caliper(0, 0, *line, plane or Plane.TRANSVERSE)
            canvas.calipers = [Measurement(Axis.LARGEST, measured(canvas.mm_scale, *line), SizeSource.CALIPER, caliper)]
        canvas.references = [Reference("Another nodule", box) for box in opened.neighbours[place]]
        hint = _OUTLINE_HINTS.get(self.tool) or marks.hint
        if opened.kind is Kind.RULING:
            theirs = [(vote.reader, vote.label.marking(place)) for vote in opened.votes]
            readers = [
                Reference(name, each.box, each.outline) for name, each in theirs if each.box not in (None, marking.box)
            ]
            canvas.references += readers
            hint = "Click in the box that is right, or drag your own." if readers and not marking.box else hint
        pane.hint.setText("No nodule." if opened.draft.no_nodule else hint)
        pane.set_active(place == self.active)
        can_be_unknown = not (plane and opened.case.views[place].plane)
        self._planes[place].present(({None: "Plane not known"} if can_be_unknown else {}) | _PLANES, plane)
        canvas.update()

    def _lay_out(self, loaded: Loaded | None) -> None:
        images = loaded.images if loaded else []
        while len(self.panes) < len(images):
            self._add_pane()
        across = 2 if len(images) <= 4 else 3
        for place, pane in enumerate(self.panes):
            pane.canvas.cancel_drag()  # a drag begun on one case must not end on another
            self._grid.addWidget(pane, *divmod(place, across))
            pane.setVisible(place < len(images))
            if place < len(images):
                picture, pixels = images[place]
                pane.title.setText(f"View {place + 1}")
                pane.canvas.show_picture(picture, pixels)
                pane.canvas.mm_scale = picture.scan.scale
