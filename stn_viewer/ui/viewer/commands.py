"""The commands that concern images, boxes and calipers. None acts on something that is out of sight."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from engine.imaging.geometry import Plane
from stn_viewer.reading.box_editing import Grip
from stn_viewer.reading.sessions.measurer import Measurer
from stn_viewer.ui.kit.answer_keys import GIVE_KEYS
from stn_viewer.ui.kit.commands import Command
from stn_viewer.ui.viewer.gestures import Tool
from stn_viewer.viewing.navigator import PRIOR, Layout

if TYPE_CHECKING:
    from stn_viewer.ui.viewer.viewer import Viewer

TOOL_KEYS = {Tool.BOX: "F3", Tool.CALIPERS: "F4", Tool.RULER: "Shift+F4", Tool.CALIBRATE: "F5"}
LAYOUT_KEYS = {Layout.ONE: "Alt+1", Layout.TWO: "Alt+2", Layout.GRID: "Alt+3"}
_LAYOUT_NAMES = {Layout.ONE: "One image", Layout.TWO: "Two images", Layout.GRID: "Grid"}
_DIRECTIONS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}
_RESIZES = {"Left": "Narrower", "Right": "Wider", "Up": "Shorter", "Down": "Taller"}
_STEP = 12  # grey levels


class ViewerCommands:
    def __init__(self, viewer: "Viewer") -> None:
        self._viewer, self._session, self._navigator = viewer, viewer.session, viewer.navigator
        self._measurer = Measurer(viewer.session)

    def __iter__(self) -> Iterator[Command]:
        for group in (self._drawing, self._paging, self._views, self._display):
            yield from group()

    def _drawing(self) -> Iterator[Command]:
        for tool, key in TOOL_KEYS.items():
            rule = self._why_no_study if tool in (Tool.RULER, Tool.BOX) else self._why_not_editable
            yield Command(
                f"tool.{tool.name.lower()}", "Edit", f"{tool} tool", key, partial(self._viewer.use_tool, tool), rule
            )
        text = "Take the proposed boxes or calipers"
        yield Command("drawing.take", "Edit", text, "Return Enter", self._take, self._why_nothing_proposed, edits=True)
        text = "Remove the box, calipers or rulers"
        yield Command("drawing.remove", "Edit", text, "Del", self._remove, self._why_nothing_to_remove, edits=True)
        nudge = partial(Command, why_not=self._why_no_box, edits=True, repeats=True)
        move, resize = partial(self._nudge, Grip.WHOLE), partial(self._nudge, Grip.RIGHT | Grip.BOTTOM)
        for key, (dx, dy) in _DIRECTIONS.items():
            name = key.lower()
            yield nudge(f"box.move.{name}", "Edit/Move the box", key, key, partial(move, dx, dy))
            yield nudge(
                f"box.jump.{name}", "Edit/Move the box by ten", key, f"Shift+{key}", partial(move, 10 * dx, 10 * dy)
            )
            yield nudge(
                f"box.resize.{name}", "Edit/Resize the box", _RESIZES[key], f"Ctrl+{key}", partial(resize, dx, dy)
            )

    def _paging(self) -> Iterator[Command]:
        navigator = self._navigator
        image = partial(Command, why_not=self._why_no_study, repeats=True)
        yield image("image.previous", "Images", "Previous image", ",", partial(navigator.step_image, -1))
        yield image("image.next", "Images", "Next image", ".", partial(navigator.step_image, 1))
        yield Command(
            "image.unviewed", "Images", "Next not looked at", "Ctrl+.", self._show_unviewed, self._why_all_viewed
        )
        frame = partial(Command, why_not=self._why_no_loop, repeats=True)
        yield frame("frame.previous", "Images", "Previous frame", ";", partial(navigator.step_frame, -1))
        yield frame("frame.next", "Images", "Next frame", "'", partial(navigator.step_frame, 1))
        yield frame("frame.play", "Images", "Play or pause", "/", navigator.toggle_playing, repeats=False)
        yield Command(
            "prior.next",
            "Images",
            "Beside each other study in turn",
            "Ctrl+Shift+B",
            self._next_prior,
            self._why_no_prior,
        )

    def _views(self) -> Iterator[Command]:
        measurer, edit = self._measurer, partial(Command, why_not=self._why_no_image, edits=True)
        for plane, key in GIVE_KEYS.items():
            yield edit(f"view.use.{plane}", "Images", f"Use as {plane}", key, partial(self._navigator.give, plane))
        edit = partial(edit, why_not=self._why_no_view)
        yield edit("view.share", "Images", "Use in both panes", "I", lambda: measurer.share_image(self._plane.other))
        yield edit("view.swap", "Images", "Swap views", "P", measurer.swap_views, why_not=self._why_no_views)
        yield edit("view.close", "Images", "Close this view", "", lambda: measurer.close_view(self._plane))
        for plane, pane in self._viewer.panes.items():
            yield Command(
                f"view.open.{plane}", "File", f"Open the {plane} view…", "", pane.choose_file, self._why_not_editable
            )

    def _display(self) -> Iterator[Command]:
        viewer, navigator, session = self._viewer, self._navigator, self._session
        view = partial(Command, why_not=self._why_no_study)
        yield view("pane.other", "View", "Other pane", "Space", lambda: navigator.activate(session.active_plane.other))
        for layout, key in LAYOUT_KEYS.items():
            yield view(
                f"layout.{layout.name.lower()}",
                "View",
                _LAYOUT_NAMES[layout],
                key,
                partial(navigator.use_layout, layout),
            )
        yield view("zoom.scan_area", "View", "Zoom to the scan area", "End", viewer.toggle_scan_area)
        held = partial(view, repeats=True)
        yield held("zoom.in", "View", "Zoom in", "+ =", lambda: viewer.canvas.zoom(1))
        yield held("zoom.out", "View", "Zoom out", "-", lambda: viewer.canvas.zoom(-1))
        yield held("display.brighter", "View", "Brighter", "Alt+Up", lambda: viewer.canvas.adjust(_STEP, 0))
        yield held("display.darker", "View", "Darker", "Alt+Down", lambda: viewer.canvas.adjust(-_STEP, 0))
        yield held("display.harder", "View", "More contrast", "Alt+Right", lambda: viewer.canvas.adjust(0, 2 * _STEP))
        yield held("display.softer", "View", "Less contrast", "Alt+Left", lambda: viewer.canvas.adjust(0, -2 * _STEP))
        yield view("display.reset", "View", "Reset the display", "Home", lambda: viewer.canvas.reset())
        yield view("display.overlays", "View", "Overlays", "O", viewer.toggle_overlays)
        yield Command("display.detach", "View", "Images in their own window", "F12", viewer.toggle_image_window)

    @property
    def _plane(self) -> Plane:
        return self._navigator.plane_shown(self._session.active_plane)

    def _nudge(self, grip: Grip, dx: int, dy: int) -> None:
        self._measurer.nudge_box(self._plane, grip, dx, dy)

    def _take(self) -> None:
        navigator, panes = self._navigator, self._viewer.stage.open_panes
        if calipers := [each for pane in panes for each in pane.proposed_calipers()]:
            self._measurer.take_calipers(calipers)
        elif views := {pane.plane_shown: view for pane in panes if (view := pane.proposed_view())}:
            self._measurer.take_boxes(views)
            other = self._session.active_plane.other
            has_more = navigator.source(other) or len(navigator.images(other)) > 1
            if has_more and navigator.layout is Layout.TWO and not self._session.finding.has_work_on(other):
                navigator.activate(other)

    def _remove(self) -> None:
        if self._viewer.tool is Tool.RULER and (source := self._navigator.source()):
            self._navigator.set_rulers(source, [])
        elif self._viewer.tool is Tool.CALIPERS:
            self._measurer.remove_calipers(self._plane)
        else:
            self._measurer.remove_box(self._plane)

    def _show_unviewed(self) -> None:
        self._navigator.reveal(self._navigator.unviewed()[0])

    def _next_prior(self) -> None:
        """The latest first, and after the oldest none."""
        assert self._session.study
        turns = [None, *(each.study_id for each in reversed(self._session.study.other_studies))]
        shown = self._navigator.prior.summary.study_id if self._navigator.prior else None
        if study_id := turns[(turns.index(shown) + 1) % len(turns)]:
            self._navigator.compare(study_id)
        else:
            self._navigator.close_prior()

    def _why_no_study(self) -> str:
        return "" if self._session.study else "No study is open."

    def _why_not_editable(self) -> str:
        return self._session.why_not_editable

    def _why_no_prior(self) -> str:
        study = self._session.study
        return "This patient has no other study here." if study and not study.other_studies else self._why_no_study()

    def _why_all_viewed(self) -> str:
        return self._why_no_study() or ("" if self._navigator.unviewed() else "Every image has been looked at.")

    def _why_no_loop(self) -> str:
        entry = self._navigator.entry()
        return self._why_no_study() or ("" if entry and entry.frames > 1 else "This image is not a cine loop.")

    def _why_no_image(self) -> str:
        """Why the active pane does not show an image of this study that can be worked on."""
        if reason := self._why_not_editable():
            return reason
        if self._navigator.layout is Layout.GRID:
            return "Click an image of the grid to work on it."
        if self._navigator.slot == PRIOR:
            return "That image is of another study. Click one of this study's."
        if not self._navigator.source():
            return "This pane has no image."
        return "Finish the drag first." if self._viewer.canvas.is_drawing else ""

    def _why_no_view(self) -> str:
        view = self._session.finding.views.get(self._plane)
        is_own = view and view.source == self._navigator.source()
        return self._why_no_image() or ("" if is_own else "This image is not a view yet. Press [ or ] to make it one.")

    def _why_no_views(self) -> str:
        if self._navigator.layout is Layout.GRID:
            return self._why_no_image()
        return self._why_not_editable() or ("" if self._session.finding.views else "There is no view to swap.")

    def _why_hidden(self) -> str:
        return "" if self._viewer.overlays else "Overlays are hidden. O shows them."

    def _why_no_box(self) -> str:
        return (
            self._why_no_image() or self._why_hidden() or ("" if self._viewer.canvas.box else "This image has no box.")
        )

    def _why_nothing_proposed(self) -> str:
        marks = [pane.canvas.marks for pane in self._viewer.stage.open_panes]
        proposed = any(each.proposals or each.calipers for each in marks)
        return self._why_not_editable() or ("" if proposed else "No box or calipers are proposed here.")

    def _why_nothing_to_remove(self) -> str:
        canvas = self._viewer.canvas
        if self._viewer.tool is Tool.RULER:
            return self._why_hidden() or ("" if canvas.rulers else "This image has no rulers.")
        if self._viewer.tool is Tool.CALIPERS:
            return (
                self._why_no_image() or self._why_hidden() or ("" if canvas.calipers else "This image has no calipers.")
            )
        return self._why_no_box() if self._viewer.tool is Tool.BOX else "Choose the box or the calipers tool first."
