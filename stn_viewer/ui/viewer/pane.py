"""One plane of the open nodule: its image, box and calipers, or an image that is being looked at."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QLineEdit, QStackedWidget, QWidget

from engine.imaging.geometry import Box, Plane, Point
from stn_viewer.reading.measurement import Axis, Caliper
from stn_viewer.reading.measuring import calipers_on, scale_of
from stn_viewer.reading.read import ReadView
from stn_viewer.studies.records import Picture
from stn_viewer.ui.kit.answer_keys import GIVE_KEYS
from stn_viewer.ui.kit.dialogs import Sheet, choose_files
from stn_viewer.ui.kit.widgets import ElidedLabel, button, column, label, row, set_role
from stn_viewer.ui.reading.desk import Desk
from stn_viewer.ui.studies.importer import Importer
from stn_viewer.ui.viewer.canvas import Canvas, Tool
from stn_viewer.ui.viewer.marks import Marks
from stn_viewer.ui.viewer.navigator import ImageNavigator
from stn_viewer.ui.viewer.pane_marks import PaneMarker


class Pane(QFrame):
    calibrated = Signal()

    def __init__(self, desk: Desk, browser: ImageNavigator, importer: Importer, plane: Plane) -> None:
        super().__init__()
        self._desk, self._browser, self._importer, self.plane = desk, browser, importer, plane
        self._shown: object = None
        self.canvas, self._marker = Canvas(), PaneMarker(desk, plane)
        self.title, self.file_name, self.hint = label(role="heading"), ElidedLabel("small"), ElidedLabel("small")
        self.share = button("Same image (split screen)", partial(desk.editor.share_image, plane))
        self.invitation = label(role="muted")
        self.invitation.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._empty, self._loading = QWidget(), QWidget()
        self.open_file = button("Open a file…", self.choose_file)
        self._empty.setLayout(column(None, row(None, column(self.invitation, self.open_file, self.share), None), None))
        self._stack = QStackedWidget()
        for page in (self._empty, self._loading, self.canvas):
            self._stack.addWidget(page)
        header = row(self.title, self.file_name, None, spacing=10, margin=4)
        self.setLayout(column(header, self._stack, row(self.hint, margin=4), spacing=0, margin=1))

        self.canvas.pressed.connect(self._take_over)
        self.canvas.clicked.connect(self._click)
        self.canvas.box_dragged.connect(self._drag_box)
        self.canvas.box_dropped.connect(self._drop_box)
        self.canvas.caliper_dropped.connect(self._drop_caliper)
        self.canvas.ruler_dropped.connect(self._ask_length)
        browser.changed.connect(self.refresh)
        desk.dragged.connect(lambda moved: self.refresh() if moved == plane else None)
        desk.proposer.changed.connect(self.refresh)
        desk.suggester.changed.connect(lambda: self.refresh() if desk.explained else None)
        self.refresh()

    @property
    def is_loading(self) -> bool:
        return self._stack.currentWidget() is self._loading

    def choose_file(self) -> None:
        title = f"Open the {self.plane} view"
        choose_files(self, title, lambda paths: self._importer.open_view(self.plane, paths[0]), several=False)

    def mousePressEvent(self, _event: object) -> None:
        self._take_over()

    def refresh(self) -> None:
        desk, canvas, read = self._desk, self.canvas, self._desk.read
        source, entry = self._browser.source(self.plane), self._browser.entry(self.plane)
        if (shown := (desk.opened, source)) != self._shown:
            self._shown, self._marker.clicked = shown, None
            canvas.cancel_drag()  # a drag begun on one nodule or frame must not end on another
        canvas.marks = Marks()
        view = read.views.get(self.plane)
        own = view if view and view.source == source else None
        canvas.active = desk.active_plane is self.plane
        set_role(self, "active pane" if canvas.active else "pane")
        self.title.setText("Looking at" if source and not own else self.plane.capitalize())
        self.file_name.setText(entry.name if entry else "")
        if picture := desk.first_look.get(self.plane):
            self._show_first(picture)
            return
        if not (source and entry):
            self._invite()
            return
        exact = self._browser.frames.get(self.plane, entry, source[1])
        if not (decoded := exact or self._browser.frames.latest_of(entry)):
            self._stack.setCurrentWidget(self._loading)
            return
        self._stack.setCurrentWidget(canvas)
        canvas.show_picture(*decoded)
        canvas.editable, canvas.mm_scale = desk.can_edit and exact is not None, scale_of(read, decoded[0])
        canvas.box = own.box if own and exact else None
        canvas.calipers = calipers_on(read, source) if own and exact else []
        canvas.marks = self._marks(decoded[0], source) if exact else Marks()
        canvas.update()
        frame = [f"Frame {source[1] + 1} of {entry.frames}"] if entry.frames > 1 else []
        self.hint.setText(" · ".join(filter(None, [*frame, self._advice(own is not None)])))

    def proposed_view(self) -> ReadView | None:
        source = self._browser.adopt(self.plane) if self.canvas.marks.proposals else None
        return ReadView(*source, self.canvas.marks.proposals[0].box) if source else None

    def proposed_calipers(self) -> list[tuple[Axis, Caliper]]:
        source = self._browser.source(self.plane)
        return [(axis, Caliper(*source, *line)) for axis, line in self.canvas.marks.calipers] if source else []

    def _marks(self, picture: Picture, source: tuple[int, int]) -> Marks:
        desk, canvas = self._desk, self.canvas
        if desk.blind or desk.is_dragging or self._browser.is_playing or not (canvas.overlays and desk.study):
            return Marks()
        if canvas.box:
            measuring = canvas.editable and canvas.tool is Tool.CALIPERS and bool(canvas.mm_scale.measure(canvas.box))
            return self._marker.around(picture, source[1], canvas.box, measuring=measuring)
        own = desk.read.views.get(self.plane)
        if not canvas.editable or canvas.tool is not Tool.BOX or (own and own.box):  # one key never replaces a box
            return Marks()
        if not canvas.active and self._browser.source(self.plane.other) == source:
            return Marks()  # either half of a split screen could be either plane, so one is taken at a time
        views = (view for nodule in desk.study.present for view in nodule.read.views.values())
        taken = [view.box for view in views if view.box and view.source == source]
        return self._marker.proposals(picture, source[1], taken)

    def _click(self, point: Point) -> None:
        """In a proposal, it takes that. Elsewhere, it asks for one."""
        if self.canvas.box:
            return
        x, y = map(round, point)
        hit = next((each.box for each in self.canvas.marks.proposals if each.box.holds(Box(x, y, x, y))), None)
        self._marker.clicked = None if hit else point
        if hit:
            self._drop_box(hit)
        self.refresh()

    def _show_first(self, picture: Picture) -> None:
        """With no plane named, since an earlier read of these files may have them the other way round."""
        self.title.setText("Opening…")
        self.file_name.setText(picture.name)
        self._stack.setCurrentWidget(self.canvas)
        self.canvas.show_picture(picture, picture.scan.decode(0))

    def _invite(self) -> None:
        self._stack.setCurrentWidget(self._empty)
        self.hint.setText("")
        editable = self._desk.can_edit
        ways = f"Drop the {self.plane} view here,\nor pick it below and press {GIVE_KEYS[self.plane]}"
        self.invitation.setText(ways if editable else f"No {self.plane} view")
        self.open_file.setVisible(editable)
        self.share.setVisible(editable and self.plane.other in self._desk.read.views)

    def _advice(self, is_own: bool) -> str:
        canvas = self.canvas
        if not self._desk.can_edit:
            return canvas.marks.hint
        if not canvas.overlays:
            return "Overlays are hidden. O shows them."
        if canvas.tool is Tool.RULER:
            return "Drag between two marks of the ruler."
        if not is_own and not self._marker.clicked:
            return "Press " + " or ".join(f"{key} for {plane}" for plane, key in GIVE_KEYS.items())
        if canvas.marks.hint:
            return canvas.marks.hint
        if not canvas.mm_scale.regions and (canvas.box or canvas.tool is Tool.CALIPERS):
            return f"No millimetres: {canvas.mm_scale.why_unmeasured}."
        if canvas.tool is Tool.CALIPERS:
            return "Drag across the nodule, or down it."
        if not canvas.box:
            return "Drag a box around the nodule."
        return "" if canvas.mm_scale.measure(canvas.box) else f"No millimetres: {canvas.mm_scale.why_unmeasured}."

    def _take_over(self) -> None:
        self._desk.leaving.emit()
        self._browser.pause()
        self._desk.activate(self.plane)

    def _drag_box(self, box: Box | None) -> None:
        source = self._browser.adopt(self.plane) if box else None
        self._desk.refresh((self.plane, ReadView(*source, box)) if source else None)

    def _drop_box(self, box: Box) -> None:
        if source := self._browser.adopt(self.plane):
            self._desk.editor.set_box(self.plane, ReadView(*source, box))

    def _drop_caliper(self, start: Point, end: Point, axis: Axis | None) -> None:
        if source := self._browser.adopt(self.plane):
            self._desk.editor.set_caliper(self.plane, Caliper(*source, start, end), axis)

    def _ask_length(self, start: Point, end: Point) -> None:
        if not (source := self._browser.adopt(self.plane)):
            return
        opened, length = self._desk.opened, QLineEdit(placeholderText="such as 30 mm or 3 cm")

        def calibrate() -> bool:
            if self._desk.opened is opened and self._desk.editor.calibrate(source[0], start, end, length.text()):
                self.calibrated.emit()
            return True

        question = label("How long is the part of the ruler that you dragged along?")
        Sheet(self.window(), "Calibrate", question, length, action="Calibrate", run=calibrate).open()
        length.setFocus()
