"""The reading window's panes: one for each plane of the selected finding, and one for a prior."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QLineEdit

from engine.imaging.geometry import Box, Plane, Point
from stn_viewer.reading.finding import FindingView, Kind
from stn_viewer.reading.measurement import Calibration, Caliper, Measurement, Source
from stn_viewer.reading.measuring import scale_of
from stn_viewer.reading.outline_calipers import Line
from stn_viewer.reading.sessions.measurer import Measurer, would_replace
from stn_viewer.studies.records import ImageEntry, Picture
from stn_viewer.ui.kit.answer_keys import GIVE_KEYS
from stn_viewer.ui.kit.dialogs import Sheet, choose_files
from stn_viewer.ui.kit.widgets import button, label, sentence, set_plain_tip
from stn_viewer.ui.viewer.gestures import Tool
from stn_viewer.ui.viewer.pane import Pane
from stn_viewer.viewing.marks import Marks, PaneMarker, references
from stn_viewer.viewing.navigator import PRIOR, ImageNavigator, Slot


class StudyPane(Pane):
    """Shows a frame from the navigator's cache, with its scale and its free rulers."""

    def __init__(self, navigator: ImageNavigator) -> None:
        super().__init__()
        self._navigator, self._session = navigator, navigator.session
        self.source: Source | None = None  # once that very frame is on the canvas
        self.is_loading = False
        self.canvas.wheel_pages = True
        self.canvas.rulers_dropped.connect(self._keep_rulers)
        self.canvas.painted.connect(self._note_viewed, Qt.ConnectionType.QueuedConnection)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Paging goes on while an image is being decoded, and past one that is damaged."""
        self.canvas.wheelEvent(event)

    def clear(self) -> None:
        canvas, self.source, self.is_loading = self.canvas, None, False
        canvas.box, canvas.calipers, canvas.references, canvas.rulers, canvas.marks = None, [], [], [], Marks()
        canvas.editable, canvas.mm_per_px = False, None

    def _load(self, asker: Hashable, entry: ImageEntry, frame: int, calibrations: Sequence[Calibration]) -> None:
        frames, canvas = self._navigator.frames, self.canvas
        set_plain_tip(self.detail, entry.name)
        exact = frames.get(asker, entry, frame)
        if failure := frames.failure(entry, frame):
            self.show_notice(sentence(failure))
        elif decoded := exact or frames.latest_of(entry):
            self.show_canvas()
            canvas.show_picture(decoded.picture, decoded.pixels)
            canvas.area, canvas.mm_scale = frames.scan_area(entry), scale_of(calibrations, decoded.picture)
            if exact:
                self.source = entry.image_id, frame
                canvas.rulers = self._navigator.rulers.get(self.source, [])
        else:
            self.show_notice("")
        self.is_loading = not (exact or failure)

    def _finish(self) -> None:
        """Of a split screen with two scales, the half that holds the box is the one to match."""
        canvas = self.canvas
        holding = (each for each in canvas.mm_scale.regions if canvas.box and each.box.holds(canvas.box))
        region = next(holding, canvas.mm_scale.main)
        canvas.mm_per_px = region.mm_per_px[0] if region and self.shows_canvas else None
        canvas.update()

    def _tool_advice(self) -> str:
        """What holds for a pane whether or not it can be edited."""
        canvas = self.canvas
        if not canvas.overlays:
            return "Overlays are hidden. O shows them."
        if canvas.tool is not Tool.RULER:
            return ""
        if not canvas.mm_scale.regions:
            return f"No millimetres: {canvas.mm_scale.why_unmeasured}."
        return "Drag to measure anything. It enters no finding or report."

    def _keep_rulers(self, rulers: list[Line]) -> None:
        if self.canvas.mm_scale.length(*rulers[-1]) is None:
            self._session.problem.emit(f"That cannot be measured: {self.canvas.mm_scale.why_unmeasured}.")
        elif self.source:
            self._navigator.set_rulers(self.source, rulers)

    def _note_viewed(self, picture: Picture | None) -> None:
        if picture:
            self._navigator.note_viewed(picture)


class PagedPane(StudyPane):
    """One that the wheel and the keys page through."""

    def __init__(self, navigator: ImageNavigator, slot: Slot) -> None:
        super().__init__(navigator)
        self.slot = slot
        self._shown: object = None
        self.pressed.connect(self._take_over)
        self.canvas.paged.connect(self._page)

    def _begin(self) -> bool:
        """Whether it has turned to another frame or finding."""
        navigator, session = self._navigator, self._session
        study = session.study and (session.study.study_id, session.study.is_second_read)
        shown, self._shown = self._shown, (study, session.key, navigator.source(self.slot))
        if shown != self._shown:
            self.canvas.cancel_drag()  # a drag begun on one finding or frame must not end on another
        self.clear()
        self.set_active(navigator.slot == self.slot)
        self.detail.setText(navigator.position(self.slot))
        return shown != self._shown

    def _take_over(self) -> None:
        self._session.leaving.emit()
        self._navigator.activate(self.slot)

    def _page(self, places: int, frames: bool) -> None:
        navigator = self._navigator
        if navigator.slot != self.slot:
            navigator.activate(self.slot)
        if frames or len(navigator.images()) == 1:
            navigator.step_frame(places)
        else:
            navigator.step_image(places)


class PriorPane(PagedPane):
    def __init__(self, navigator: ImageNavigator) -> None:
        super().__init__(navigator, PRIOR)
        self.close_button = button("Close", navigator.close_prior, "flat")
        self.header.addWidget(self.close_button)

    def refresh(self) -> None:
        self._begin()
        canvas, study, prior = self.canvas, self._session.study, self._navigator.prior
        source, entry = self._navigator.source(PRIOR), self._navigator.entry(PRIOR)
        self.title.setText(prior.title if prior else "")
        if not (study and prior and source and entry):
            self.show_notice("That study has no images.")
            return
        self._load(PRIOR, entry, source[1], prior.calibrations)
        if self.source:
            compared, active = prior.finding, self._session.active_plane
            views = compared.views if compared else {}
            plane = next((p for p in (active, active.other) if p in views and views[p].source == source), None)
            if compared and plane:
                canvas.box, canvas.calipers = views[plane].box, compared.calipers_on(plane)
                self.detail.setText(f"{study.title(compared)}, {plane} · {self.detail.text()}")
            canvas.references = references(study, (each for each in prior.findings if each != compared), source)
        self._finish()
        scale = "At the same scale." if canvas.is_matched else "Not at the same scale: one of the two images has none."
        self.hint.setText(self._tool_advice() or (scale if self.source else ""))


class PlanePane(PagedPane):
    calibrated = Signal()

    def __init__(self, navigator: ImageNavigator, plane: Plane, open_view: Callable[[Plane, Path], None]) -> None:
        super().__init__(navigator, plane)
        self.plane, self._open_view = plane, open_view
        self._measurer, self._marker = Measurer(self._session), PaneMarker(self._session)
        self.open_file = button("Open a file…", self.choose_file)
        self.share = button("Same image (split screen)", partial(self._measurer.share_image, plane))
        self.under_notice.addWidget(self.open_file)
        self.under_notice.addWidget(self.share)
        self.canvas.clicked.connect(self._click)
        self.canvas.box_dragged.connect(self._drag_box)
        self.canvas.box_dropped.connect(self._drop_box)
        self.canvas.caliper_dropped.connect(self._drop_caliper)
        self.canvas.calibration_dropped.connect(self._ask_length)
        self._session.asked.connect(self._follow_question)

    @property
    def plane_shown(self) -> Plane:
        return self._navigator.plane_shown(self.plane)

    def choose_file(self) -> None:
        title = f"Open the {self.plane} view"
        choose_files(self.window(), title, lambda paths: self._open_view(self.plane, paths[0]), several=False)

    def refresh(self) -> None:
        if self._begin():
            self._marker.clicked = None
        session, canvas, plane = self._session, self.canvas, self.plane_shown
        source, entry = self._navigator.source(self.plane), self._navigator.entry(self.plane)
        view = session.finding.views.get(plane)
        own = view if view and view.source == source else None
        self.title.setText("Looking at" if source and not own else plane.capitalize())
        if self._navigator.prior and session.study:
            self.detail.setText(f"{session.study.day or 'This study'} · {self.detail.text()}")
        self.open_file.setVisible(not source and session.can_edit)
        self.share.setVisible(not source and session.can_edit and plane.other in session.finding.views)
        if picture := session.first_look.get(self.plane):
            self._show_first(picture)
            return
        if not (session.study and source and entry):
            self.show_notice(f"Drop the {plane} view here." if session.can_edit else f"No {plane} view")
            self.hint.setText("")
            return
        self._load(self.plane, entry, source[1], session.read.calibrations)
        if self.source and canvas.picture:
            canvas.editable = session.can_edit
            if own:
                canvas.box, canvas.calipers = own.box, session.finding.calipers_on(plane)
            others = (each for key, each in session.read.findings.items() if key != session.key)
            canvas.references = references(session.study, others, source)
            canvas.marks = self._marks(canvas.picture, source)
        self._finish()
        self.hint.setText(self._tool_advice() or self._advice(own is not None) if self.source else "")

    def proposed_view(self) -> FindingView | None:
        source = self._navigator.adopt(self.plane) if self.canvas.marks.proposals else None
        return FindingView(*source, self.canvas.marks.proposals[0].box) if source else None

    def proposed_calipers(self) -> list[Caliper]:
        source = self.source
        return [Caliper(*source, *line, self.plane_shown) for _, line in self.canvas.marks.calipers] if source else []

    def _marks(self, picture: Picture, source: Source) -> Marks:
        session, canvas, plane = self._session, self.canvas, self.plane_shown
        finding = session.finding
        if finding.kind is not Kind.NODULE or session.is_dragging or self._navigator.is_playing or not canvas.overlays:
            return Marks()
        if canvas.box:
            measuring = canvas.editable and canvas.tool is Tool.CALIPERS and bool(canvas.mm_scale.measure(canvas.box))
            return self._marker.around(picture, source[1], plane, canvas.box, measuring=measuring)
        if not canvas.editable or canvas.tool is not Tool.BOX or self._would_replace(source):
            return Marks()
        if not canvas.active and self._navigator.source(self.plane.other) == source:
            return Marks()  # either half of a split screen could be either plane, so one is taken at a time
        views = (
            view
            for each in session.read.findings.values()
            if each.kind is not Kind.LOBE
            for view in each.views.values()
        )
        taken = [view.box for view in views if view.box and view.source == source]
        return self._marker.proposals(picture, source[1], plane, taken)

    def _would_replace(self, source: Source) -> bool:
        return would_replace(self._session.saved_finding, self.plane_shown, source)

    def _show_first(self, picture: Picture) -> None:
        """With no plane named, since an earlier read of these files may have them the other way round."""
        self.title.setText("Opening…")
        self.detail.setText(picture.name)
        self.show_canvas()
        self.canvas.show_picture(picture, picture.scan.decode(0))

    def _advice(self, is_own: bool) -> str:
        session, canvas = self._session, self.canvas
        thing = session.finding.kind.title.lower()
        if not session.can_edit:
            return canvas.marks.hint
        if canvas.tool is Tool.CALIBRATE:
            return "Drag between two marks of the image's ruler."
        if not is_own and not (self._marker.clicked or canvas.marks.proposals):
            keys = " or ".join(f"{key} for {plane}" for plane, key in GIVE_KEYS.items())
            free = self.source and not self._would_replace(self.source)
            return f"Draw to make it the {self.plane} view, or press {keys}." if free else f"Press {keys}."
        if canvas.marks.hint:
            return canvas.marks.hint
        if not canvas.mm_scale.regions and (canvas.box or canvas.tool is Tool.CALIPERS):
            return f"No millimetres: {canvas.mm_scale.why_unmeasured}."
        if canvas.tool is Tool.CALIPERS:
            return f"Drag across the {thing}, or down it."
        if not canvas.box:
            return f"Drag a box around the {thing}."
        return "" if canvas.mm_scale.measure(canvas.box) else f"No millimetres: {canvas.mm_scale.why_unmeasured}."

    def _click(self, point: Point) -> None:
        """In a proposal, it takes that. Elsewhere, it asks for one."""
        if self.canvas.box:
            return
        x, y = map(round, point)
        hit = next((each.box for each in self.canvas.marks.proposals if each.box.holds(Box(x, y, x, y))), None)
        self._marker.clicked = None if hit else point
        if hit and (source := self._navigator.adopt(self.plane)):
            self._measurer.set_box(self.plane_shown, FindingView(*source, hit))
        self.refresh()

    def _drag_box(self, box: Box | None) -> None:
        source = self._navigator.adopt(self.plane) if box else None
        if source and not self._would_replace(source):  # until the reader says what it is, it is not this finding's
            self._session.drag(self.plane_shown, FindingView(*source, box))
        elif self._session.is_dragging:
            self._session.refresh()

    def _drop_box(self, box: Box) -> None:
        if source := self._navigator.adopt(self.plane):
            self._measurer.set_box(self.plane_shown, FindingView(*source, box))
            self.canvas.keep_dropped(bool(self._session.question))

    def _drop_caliper(self, start: Point, end: Point, moved: Measurement | None) -> None:
        if source := self._navigator.adopt(self.plane):
            self._measurer.set_caliper(Caliper(*source, start, end, self.plane_shown), moved)
            self.canvas.keep_dropped(bool(self._session.question))

    def _follow_question(self) -> None:
        if not self._session.question:
            self.canvas.keep_dropped(False)

    def _ask_length(self, start: Point, end: Point) -> None:
        if not (source := self._navigator.adopt(self.plane)):
            return
        shown, length = self._shown, QLineEdit(placeholderText="such as 30 mm or 3 cm")

        def calibrate() -> bool:
            if shown != self._shown:
                return True
            if taken := self._measurer.calibrate(source, start, end, length.text()):
                self.calibrated.emit()
            return taken

        question = label("How long is the part of the ruler that you dragged along?")
        Sheet(self.window(), "Calibrate", question, length, action="Calibrate", run=calibrate).open()
        length.setFocus()
