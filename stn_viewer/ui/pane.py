"""One plane of the open read: its image and box, or the ways to get one."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QStackedWidget, QWidget

from engine.imaging.geometry import Plane
from stn_viewer.ui.box_canvas import BoxCanvas
from stn_viewer.ui.desk import Desk
from stn_viewer.ui.dialogs import choose_files
from stn_viewer.ui.widgets import ElidedLabel, button, column, label, row, set_role


class Pane(QFrame):
    def __init__(self, desk: Desk, plane: Plane) -> None:
        super().__init__()
        self._desk, self.plane = desk, plane
        self._shown: object = None
        self.canvas = BoxCanvas()
        self.file_name = ElidedLabel("small")
        self.hint = ElidedLabel("small")
        self.share = button("Same image (split screen)", partial(desk.share_image, plane))
        invitation = label(f"Drop the {plane} view here", "muted")
        invitation.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._empty = QWidget()
        choices = column(invitation, button("Open a file…", self.choose_file), self.share)
        self._empty.setLayout(column(None, row(None, choices, None), None))
        self._stack = QStackedWidget()
        self._stack.addWidget(self._empty)
        self._stack.addWidget(self.canvas)
        header = row(label(plane.capitalize(), "heading"), self.file_name, None, spacing=10, margin=5)
        self.setLayout(column(header, self._stack, row(self.hint, margin=4), spacing=0, margin=1))

        self.canvas.pressed.connect(self._take_over)
        self.canvas.box_dragged.connect(partial(desk.drag_box, plane))
        self.canvas.box_dropped.connect(partial(desk.set_box, plane))
        desk.changed.connect(self._refresh)
        self._refresh()

    def choose_file(self) -> None:
        title = f"Open the {self.plane} view"
        choose_files(self, title, lambda paths: self._desk.open_view(self.plane, paths[0]), several=False)

    def show_overlays(self, shown: bool) -> None:
        self.canvas.overlays = shown
        self._refresh()

    def _take_over(self) -> None:
        self._desk.leaving.emit()
        self._desk.activate(self.plane)

    def _refresh(self) -> None:
        opened, view, canvas = self._desk.opened, self._desk.read.views.get(self.plane), self.canvas
        picture = opened.picture(self.plane) if opened else None
        shown = opened and view and (opened.summary.read_id, view.image_id)
        if shown != self._shown:
            self._shown = shown
            canvas.cancel_drag()  # a drag begun on one nodule must not end on another
        canvas.active = self._desk.active_plane is self.plane
        canvas.box = view.box if view else None
        set_role(self, "active pane" if canvas.active and view else "pane")
        self._stack.setCurrentWidget(canvas if picture else self._empty)
        self.file_name.setText(picture.name if picture else "")
        if not picture:
            self.hint.setText("")
            return
        canvas.show_picture(picture)
        canvas.viewport().update()
        notes = [f"Frame 1 of {picture.scan.frames}"] if picture.scan.frames > 1 else []
        if not canvas.overlays:
            notes.append("The box is hidden. O shows it.")
        elif not canvas.box:
            notes.append("Drag a box around the nodule.")
        elif not picture.scan.scale.measure(canvas.box):
            notes.append(f"No millimetres: {picture.scan.scale.why_unmeasured}.")
        self.hint.setText(" · ".join(notes))
